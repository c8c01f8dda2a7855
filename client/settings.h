// Which cluster a program means, from its flags, its environment and the config file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection.h"

namespace uc {

using Environment = std::map<std::string, std::string>;

// Empty means not chosen.
struct Settings {
  std::string connect;
  std::string context;
  std::string config_path;
  // If set and there, the daemon to use when the config file has no context at all.
  std::string local_socket;
};

struct Target {
  // What people call it: the context, or else the connection.
  std::string Name() const { return context.empty() ? connections.front().ToString() : context; }

  // Empty if a connection was given directly.
  std::string context;
  std::vector<Connection> connections;
};

// The variable UC_`name`, else UNCLOUD_`name`, else nothing.
std::string SettingFromEnvironment(const Environment& environment, const std::string& name);

// Fills what is not chosen from UC_CONNECT, UC_CONTEXT and UC_CONFIG. The config file's default
// place is $XDG_CONFIG_HOME/uc/config.yaml, or under ~/.config.
Settings WithEnvironment(Settings settings, const Environment& environment);

// `connect` beats `context`, which beats a Compose file's `x-context`, which beats the config
// file's current context.
absl::StatusOr<Target> ChooseTarget(const Settings& settings,
                                    const std::string& compose_context = "");

}  // namespace uc
