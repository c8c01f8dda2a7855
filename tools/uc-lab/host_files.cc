#include "tools/uc-lab/host_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/current_docker.h"

namespace uc::lab {
namespace {

struct File {
  std::string path;
  std::string content;
  mode_t mode = 0644;
};

struct User {
  const char* name;
  const char* home;
  uid_t id;
};

constexpr std::array<User, 3> kUsers = {
    {{"root", "/root", 0}, {"admin", "/home/admin", 61001}, {"guest", "/home/guest", 61002}}};

// The paths that the real host may have but a fresh server does not. They are removed from each
// host's copy.
constexpr std::array kPathsToRemove = {"/etc/docker",
                                       "/etc/init.d/ucd",
                                       "/etc/ssh/ssh_config.d",
                                       "/etc/uc",
                                       "/home/admin",
                                       "/home/guest",
                                       "/root/.bash_profile",
                                       "/root/.bashrc",
                                       "/root/.config/uc",
                                       "/root/.docker",
                                       "/root/.profile",
                                       "/root/.ssh",
                                       "/usr/local/bin/ucd",
                                       "/usr/local/bin/uc",
                                       "/var/log/uc"};

constexpr char kSshdConfig[] = R"(HostKey /etc/ssh/ssh_host_ed25519_key
KexAlgorithms curve25519-sha256
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
UsePAM no
PrintMotd no
MaxStartups 100
Subsystem sftp internal-sftp
)";

constexpr char kSshConfig[] =
    R"(# `uc-lab run` from /root shows the caller's real /root, which lacks the lab's keys.
Match exec "test ! -e /root/.ssh/uc-lab"
  IdentityFile /etc/uc-lab/id_ed25519
  UserKnownHostsFile /etc/uc-lab/known_hosts
)";

constexpr char kRegistryConfig[] = R"(version: 0.1
log: {level: warn}
storage:
  filesystem: {rootdirectory: /var/lib/docker-registry}
  delete: {enabled: true}
http: {addr: ":5000"}
)";

// Returns an init script that can only start its service, because the lab ends processes by their
// ids.
File ServiceFile(absl::string_view name, absl::string_view program, absl::string_view arguments,
                 absl::string_view preparation = ":") {
  constexpr char kScript[] = R"(#!/bin/sh
[ "$$1" = start ] || { echo "usage: $$0 start" >&2; exit 2; }
$3
exec setsid --fork $1 $2 </dev/null >>/var/log/$0.log 2>&1
)";
  return {absl::StrCat("/etc/init.d/", name),
          absl::Substitute(kScript, name, program, arguments, preparation), 0755};
}

std::vector<File> ServiceFiles(const Host& host, const SshKeys& keys) {
  return {ServiceFile("docker", "dockerd",
                      absl::StrCat("--exec-opt native.cgroupdriver=cgroupfs --cgroup-parent ",
                                   host.cgroup, " --insecure-registry 198.18.0.0/24")),
          ServiceFile("ssh", "/usr/sbin/sshd", "-D -e", "mkdir -p /run/sshd"),
          ServiceFile("docker-registry", "docker-registry", "serve /etc/uc-lab/registry.yml"),
          {"/etc/uc-lab/registry.yml", kRegistryConfig},
          {"/etc/ssh/sshd_config", kSshdConfig},
          {"/etc/ssh/ssh_host_ed25519_key", keys.server_private, 0600},
          {"/etc/ssh/ssh_host_ed25519_key.pub", keys.server_public}};
}

std::vector<File> NameFiles(const Lab& lab, const Host& host) {
  std::string hosts = "127.0.0.1 localhost\n::1 localhost\n";
  for (const Host& other : lab.hosts()) {
    absl::StrAppend(&hosts, other.Address(), " ", other.name, "\n");
  }
  // No DNS server listens on the gateway, so look-ups fail at once. Given a loopback address,
  // Docker would hand its containers a public resolver instead.
  return {{"/etc/resolv.conf", absl::StrCat("nameserver ", kGatewayAddress, "\n")},
          {"/etc/hosts", hosts},
          {"/etc/hostname", host.name + "\n"},
          {"/etc/machine-id", RandomId() + "\n"}};
}

std::vector<File> SshClientFiles(const Lab& lab, const SshKeys& keys) {
  std::string known_hosts;
  for (const Host& host : lab.hosts()) {
    absl::StrAppend(&known_hosts, host.name, ",", host.Address(), " ", keys.server_public);
  }
  return {{"/root/.ssh/id_ed25519", keys.user_private, 0600},
          {"/root/.ssh/id_ed25519.pub", keys.user_public},
          {"/root/.ssh/known_hosts", known_hosts},
          {"/root/.ssh/uc-lab", ""},
          {"/etc/uc-lab/id_ed25519", keys.user_private, 0600},
          {"/etc/uc-lab/known_hosts", known_hosts},
          {"/etc/ssh/ssh_config.d/uc-lab.conf", kSshConfig}};
}

// Returns the lines of a file like /etc/passwd, without the lines of the lab's own users.
std::string OtherAccounts(const std::string& path) {
  const std::string content = ReadFile(path).value_or("");
  std::string kept;
  for (const absl::string_view line : absl::StrSplit(content, '\n', absl::SkipEmpty())) {
    bool ours = false;
    for (const User& user : kUsers) ours |= line.substr(0, line.find(':')) == user.name;
    if (!ours) absl::StrAppend(&kept, line, "\n");
  }
  return kept;
}

std::vector<File> AccountFiles() {
  std::string passwd;
  std::string group;
  std::string shadow;
  for (const User& user : kUsers) {
    absl::SubstituteAndAppend(&passwd, "$0:x:$1:$1::$2:/bin/bash\n", user.name, user.id, user.home);
    absl::SubstituteAndAppend(&group, "$0:x:$1:\n", user.name, user.id);
    absl::SubstituteAndAppend(&shadow, "$0:*:::::::\n", user.name);
  }
  return {{"/etc/passwd", passwd + OtherAccounts("/etc/passwd")},
          {"/etc/group", group + OtherAccounts("/etc/group")},
          {"/etc/shadow", shadow + OtherAccounts("/etc/shadow"), 0600},
          {"/etc/sudoers",
           absl::StrCat("Defaults secure_path=\"", kSystemPath,
                        "\"\nroot ALL=(ALL:ALL) ALL\nadmin ALL=(ALL:ALL) NOPASSWD: ALL\n"),
           0440}};
}

// Writes the files without the flush of an atomic write, because no lab outlives a power loss of
// the real host.
absl::Status Write(const std::vector<File>& files) {
  for (const File& file : files) {
    UC_RETURN_IF_ERROR(MakeFolders(std::filesystem::path(file.path).parent_path(), 0755));
    UC_RETURN_IF_ERROR(RemoveAll(file.path));
    const Fd fd(open(file.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.mode));
    if (!fd.valid()) return ErrnoError(file.path);
    UC_RETURN_IF_ERROR(Annotate(WriteAll(fd.get(), file.content), file.path));
  }
  return absl::OkStatus();
}

absl::Status MakeHome(const User& user, const SshKeys& keys) {
  const std::string folder = absl::StrCat(user.home, "/.ssh");
  const std::string authorized = folder + "/authorized_keys";
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  UC_RETURN_IF_ERROR(Write({{authorized, keys.user_public, 0600}}));
  for (const char* path : {user.home, folder.c_str(), authorized.c_str()}) {
    if (chown(path, user.id, user.id) != 0) return ErrnoError(path);
  }
  return absl::OkStatus();
}

absl::Status LinkProgram(absl::string_view name) {
  for (const char* folder : {kProgramLinksFolder, "/usr/local/bin"}) {
    UC_RETURN_IF_ERROR(MakeFolders(folder, 0755));
    const std::string link = absl::StrCat(folder, "/", name);
    if (symlink(absl::StrCat(kBuildFolder, "/", name).c_str(), link.c_str()) != 0) {
      return ErrnoError(link);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status GenerateSshKeys(const Lab& lab) {
  for (const char* name : {"/user_key", "/server_key"}) {
    UC_RETURN_IF_ERROR(RunChecked({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "uc-lab",
                                   "-f", lab.Folder() + name})
                           .status());
  }
  return absl::OkStatus();
}

absl::StatusOr<SshKeys> ReadSshKeys(const Lab& lab) {
  SshKeys keys;
  UC_ASSIGN_OR_RETURN(keys.user_private, ReadFile(lab.Folder() + "/user_key"));
  UC_ASSIGN_OR_RETURN(keys.user_public, ReadFile(lab.Folder() + "/user_key.pub"));
  UC_ASSIGN_OR_RETURN(keys.server_private, ReadFile(lab.Folder() + "/server_key"));
  UC_ASSIGN_OR_RETURN(keys.server_public, ReadFile(lab.Folder() + "/server_key.pub"));
  return keys;
}

absl::Status WriteHostFiles(const Lab& lab, const Host& host, const SshKeys& keys) {
  UC_CHECK(getpid() == 1 && !PathExists(host.folder));
  for (const char* path : kPathsToRemove) UC_RETURN_IF_ERROR(RemoveAll(path));
  UC_RETURN_IF_ERROR(Write(NameFiles(lab, host)));
  UC_RETURN_IF_ERROR(Write(ServiceFiles(host, keys)));
  UC_RETURN_IF_ERROR(Write(AccountFiles()));
  for (const User& user : kUsers) UC_RETURN_IF_ERROR(MakeHome(user, keys));
  if (host.current_docker) UC_RETURN_IF_ERROR(InstallCurrentDocker());
  UC_RETURN_IF_ERROR(LinkProgram("uc"));
  UC_RETURN_IF_ERROR(LinkProgram("uc-aws"));
  if (host.role != Role::kClient) return absl::OkStatus();
  UC_RETURN_IF_ERROR(LinkProgram("ucd"));
  return Write(SshClientFiles(lab, keys));
}

}  // namespace uc::lab
