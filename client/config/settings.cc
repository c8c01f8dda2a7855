#include "client/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "client/config.h"

namespace uc {
namespace {

std::string Variable(const Environment& environment, const std::string& name) {
  const auto entry = environment.find(name);
  return entry == environment.end() ? "" : entry->second;
}

std::string HomeFolder(const Environment& environment) {
  if (std::string home = Variable(environment, "HOME"); !home.empty()) return home;
  passwd entry = {};
  passwd* found = nullptr;
  std::array<char, 16384> buffer = {};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

std::string DefaultConfigPath(const Environment& environment) {
  std::string folder = Variable(environment, "XDG_CONFIG_HOME");
  if (folder.empty()) folder = HomeFolder(environment) + "/.config";
  return folder + "/uc/config.yaml";
}

}  // namespace

std::string SettingFromEnvironment(const Environment& environment, const std::string& name) {
  const std::string value = Variable(environment, "UC_" + name);
  return value.empty() ? Variable(environment, "UNCLOUD_" + name) : value;
}

Settings WithEnvironment(Settings settings, const Environment& environment) {
  if (settings.connect.empty()) settings.connect = SettingFromEnvironment(environment, "CONNECT");
  if (settings.context.empty()) settings.context = SettingFromEnvironment(environment, "CONTEXT");
  std::string& path = settings.config_path;
  if (path.empty()) path = SettingFromEnvironment(environment, "CONFIG");
  if (path.empty()) path = DefaultConfigPath(environment);
  if (absl::StartsWith(path, "~/")) path = HomeFolder(environment) + path.substr(1);
  return settings;
}

absl::StatusOr<Target> ChooseTarget(const Settings& settings, const std::string& compose_context) {
  if (!settings.connect.empty()) {
    UC_ASSIGN_OR_RETURN(const Connection connection, Connection::Parse(settings.connect));
    return Target{.connections = {connection}};
  }
  UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(settings.config_path));
  Target target = {.context = settings.context};
  if (target.context.empty()) target.context = compose_context;
  if (target.context.empty()) target.context = config.current_context;
  if (target.context.empty() && config.contexts.empty() && PathExists(settings.local_socket)) {
    return Target{.connections = {{.unix_socket = settings.local_socket}}};
  }
  if (target.context.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("no cluster is chosen in ", settings.config_path, ": ",
                     config.contexts.empty() ? "make one with `uc machine init USER@HOST`"
                                             : "choose one with `uc ctx use NAME`",
                     ", or pass --connect USER@HOST"));
  }
  UC_ASSIGN_OR_RETURN(target.connections,
                      Annotate(FindContext(config, target.context), settings.config_path));
  if (target.connections.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(settings.config_path, ": the context ",
                                                      target.context, " has no connections"));
  }
  return target;
}

}  // namespace uc
