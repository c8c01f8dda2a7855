#include "tools/uc-lab/lifecycle.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/cluster.h"
#include "tools/uc-lab/current_docker.h"
#include "tools/uc-lab/host_files.h"
#include "tools/uc-lab/images.h"
#include "tools/uc-lab/processes.h"
#include "tools/uc-lab/services.h"

namespace uc::lab {
namespace {

namespace fs = std::filesystem;

absl::Status CheckPrograms(const UpOptions& options) {
  constexpr std::array<std::pair<const char*, const char*>, 9> kPackages = {{
      {"busybox", "busybox-static"},
      {"docker", "docker.io"},
      {"dockerd", "docker.io"},
      {kRegistryProgram, "docker-registry"},
      {"ip", "iproute2"},
      {"nft", "nftables"},
      {"nsenter", "util-linux"},
      {"ssh-keygen", "openssh-client"},
      {"sshd", "openssh-server"},
  }};
  for (const auto& [program, package] : kPackages) {
    if (FindProgram(program).ok()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the lab needs ", program, ", from the package ", package));
  }
  for (const char* program : {"/uc", "/ucd"}) {
    if (options.bare || PathExists(ProgramFolder() + program)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(ProgramFolder(), program, " is missing: build it, or use --bare"));
  }
  return absl::OkStatus();
}

absl::Status MakeDataImage(const Host& machine, uint64_t bytes) {
  return RunChecked({"mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init=1,nodiscard",
                     machine.DataImage(), absl::StrCat(bytes / 1024, "k")})
      .status();
}

absl::Status Build(const Lab& lab, const UpOptions& options) {
  UC_RETURN_IF_ERROR(GenerateSshKeys(lab));
  for (const Host& machine : lab.Machines()) {
    if (options.disk_bytes > 0) UC_RETURN_IF_ERROR(MakeDataImage(machine, options.disk_bytes));
  }
  UC_RETURN_IF_ERROR(StartHosts(lab, lab.hosts()));
  UC_RETURN_IF_ERROR(FillRegistry(lab));
  return options.bare ? absl::OkStatus() : FormCluster(lab);
}

std::vector<std::string> FoldersIn(const std::string& parent) {
  std::vector<std::string> folders;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, error)) {
    if (!entry.is_symlink(error) && entry.is_directory(error)) folders.push_back(entry.path());
  }
  return folders;
}

// Removes a cgroup and its children. A cgroup's files cannot be removed; they go with its folder.
absl::Status RemoveCgroup(const std::string& folder) {
  for (const std::string& child : FoldersIn(folder)) UC_RETURN_IF_ERROR(RemoveCgroup(child));
  return rmdir(folder.c_str()) == 0 || errno == ENOENT ? absl::OkStatus() : ErrnoError(folder);
}

absl::Status RemoveCgroups(const Lab& lab) {
  // Cgroups version 2 has one hierarchy, and version 1 has one for each controller.
  constexpr char kRoot[] = "/sys/fs/cgroup";
  if (PathExists(absl::StrCat(kRoot, "/cgroup.controllers"))) {
    return RemoveCgroup(kRoot + lab.Cgroup());
  }
  for (const std::string& hierarchy : FoldersIn(kRoot)) {
    const std::string folder = hierarchy + lab.Cgroup();
    if (PathExists(folder)) UC_RETURN_IF_ERROR(RemoveCgroup(folder));
  }
  return absl::OkStatus();
}

const char* StateOf(const Host& host) { return FindInit(host).ok() ? "running" : "down"; }

}  // namespace

absl::Status Up(Lab& lab, const UpOptions& options) {
  UC_RETURN_IF_ERROR(CheckPrograms(options));
  if (options.docker != DockerKind::kSystem) UC_RETURN_IF_ERROR(FetchCurrentDocker());
  UC_RETURN_IF_ERROR(lab.Create(options.machines, options.docker));
  absl::Status status = Build(lab, options);
  if (status.ok()) return status;
  const bool removed = !options.keep_on_failure && Down(lab).ok();
  return {status.code(),
          absl::StrCat(status.message(), "\n",
                       removed ? "The lab was removed. To look into it, add --keep-on-failure."
                               : "Remove the lab with `" + lab.CommandLine("down") + "`.")};
}

absl::Status Down(const Lab& lab) {
  // Mounts, links and loop devices live in the hosts' namespaces, and go with their inits.
  for (const std::string& folder : FoldersIn(lab.Folder())) {
    UC_RETURN_IF_ERROR(KillInit({.name = fs::path(folder).filename(), .folder = folder}));
  }
  UC_RETURN_IF_ERROR(WaitUntil(absl::Seconds(10), [&] { return RemoveCgroups(lab); }));
  return RemoveAll(lab.Folder());
}

std::string StatusTable(const Lab& lab) {
  std::string table = absl::StrFormat("%-10s%-17s%s\n", "HOST", "ADDRESS", "STATE");
  for (const Host& host : lab.hosts()) {
    const bool registry = host.role == Role::kRegistry;
    absl::StrAppendFormat(
        &table, "%-10s%-17s%s\n", host.name, registry ? kRegistryAddress : host.Address(),
        registry && !IsRunning(host, {kRegistryProgram}) ? "down" : StateOf(host));
  }
  return table;
}

std::string StatusJson(const Lab& lab) {
  std::vector<std::string> machines;
  for (const Host& machine : lab.Machines()) {
    machines.push_back(absl::StrFormat(R"({"name": "%s", "address": "%s", "state": "%s"})",
                                       machine.name, machine.Address(), StateOf(machine)));
  }
  return absl::StrFormat(R"({"registry": "%s", "machines": [%s]})"
                         "\n",
                         kRegistryAddress, absl::StrJoin(machines, ", "));
}

}  // namespace uc::lab
