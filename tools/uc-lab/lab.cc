#include "tools/uc-lab/lab.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::lab {
namespace {

constexpr char kDefaultName[] = "default";
constexpr char kRecordPrefix[] = "version 1\nmachines ";

bool IsLabName(absl::string_view name) {
  return name.size() <= 64 && absl::ascii_isalnum(name.front()) &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

absl::StatusOr<Host> FindAmong(const std::vector<Host>& hosts, absl::string_view kind,
                               absl::string_view name) {
  std::vector<std::string> names;
  for (const Host& host : hosts) {
    if (host.name == name) return host;
    names.push_back(host.name);
  }
  return absl::NotFoundError(absl::StrCat("the lab has no ", kind, " \"", name, "\"; it has ",
                                          absl::StrJoin(names, ", ")));
}

}  // namespace

std::string Host::Address() const { return absl::StrCat("198.18.0.", number); }

absl::StatusOr<Lab> Lab::FromEnvironment() {
  const char* name = std::getenv("UC_LAB");
  if (name == nullptr || *name == '\0') return Lab(kDefaultName);
  if (!IsLabName(name)) {
    return absl::InvalidArgumentError(
        "UC_LAB must be at most 64 letters, digits, '-', '_' and '.', the first a letter or digit");
  }
  return Lab(name);
}

absl::Status Lab::Create(int machines, DockerKind docker) {
  UC_RETURN_IF_ERROR(MakeFolders(kLabsFolder));
  if (mkdir(Folder().c_str(), 0700) != 0) {
    if (errno != EEXIST) return ErrnoError(Folder());
    return absl::AlreadyExistsError(absl::StrCat("the lab \"", name_, "\" exists. Remove it with `",
                                                 CommandLine("down"),
                                                 "`, or name another with UC_LAB"));
  }
  DefineHosts(machines);
  for (Host& host : hosts_) {
    host.current_docker =
        docker == DockerKind::kCurrent ||
        (docker == DockerKind::kMixed && (host.role == Role::kClient || host.number % 2 == 1));
    UC_RETURN_IF_ERROR(MakeFolders(host.DataFolder()));
  }
  return WriteFileAtomically(Folder() + "/lab", absl::StrCat(kRecordPrefix, machines, "\n"));
}

absl::Status Lab::Load() {
  if (!PathExists(Folder())) {
    return absl::NotFoundError(
        absl::StrCat("there is no lab \"", name_, "\". Start it with `", CommandLine("up"), "`"));
  }
  const std::string record = ReadFile(Folder() + "/lab").value_or("");
  absl::string_view count = record;
  int machines = 0;
  if (!absl::ConsumePrefix(&count, kRecordPrefix) || !absl::SimpleAtoi(count, &machines)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the lab \"", name_, "\" is damaged, or a newer uc-lab made it. Remove it with `",
        CommandLine("down"), "`"));
  }
  DefineHosts(machines);
  return absl::OkStatus();
}

void Lab::DefineHosts(int machines) {
  const auto add = [this](const std::string& name, Role role, int number) {
    hosts_.push_back({.name = name,
                      .role = role,
                      .number = number,
                      .folder = absl::StrCat(Folder(), "/", name),
                      .cgroup = absl::StrCat(Cgroup(), "/", name)});
  };
  hosts_.clear();
  add("registry", Role::kRegistry, 1);
  add("client", Role::kClient, 2);
  for (int i = 1; i <= machines; ++i) add(absl::StrCat("m", i), Role::kMachine, 10 + i);
}

std::string Lab::Folder() const { return absl::StrCat(kLabsFolder, "/", name_); }

std::string Lab::Cgroup() const { return "/uc-lab-" + name_; }

absl::StatusOr<Host> Lab::FindHost(absl::string_view name) const {
  return FindAmong(hosts_, "host", name);
}

absl::StatusOr<Host> Lab::FindMachine(absl::string_view name) const {
  return FindAmong(Machines(), "machine", name);
}

std::string Lab::CommandLine(absl::string_view arguments) const {
  return absl::StrCat(name_ == kDefaultName ? "" : "UC_LAB=" + name_ + " ", "uc-lab ", arguments);
}

std::string ProgramFolder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

}  // namespace uc::lab
