// Chooses the cluster to talk to, from a program's flags, its environment and the config file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection.h"

namespace uc {

using Environment = std::map<std::string, std::string>;

// The user's choices. An empty field means that the user has not chosen.
struct Settings {
  std::string connect;
  std::string context;
  std::string config_path;
  // The socket to use, if it exists, when the config file has no context at all.
  std::string local_socket;
};

// The chosen cluster.
struct Target {
  // Returns the name to show to people: the context, or else the connection.
  std::string Name() const { return context.empty() ? connections.front().ToString() : context; }

  // The context is empty if a connection was given directly.
  std::string context;
  std::vector<Connection> connections;
};

// Returns the variable UC_`name`, or else UNCLOUD_`name`, or else "".
std::string SettingFromEnvironment(const Environment& environment, const std::string& name);

// Fills the empty fields from UC_CONNECT, UC_CONTEXT and UC_CONFIG. By default the config file is
// uc/config.yaml in $XDG_CONFIG_HOME, or else in ~/.config.
Settings WithEnvironment(Settings settings, const Environment& environment);

// The order of precedence is `connect`, `context`, the Compose file's `x-context`, and the config
// file's current context.
absl::StatusOr<Target> ChooseTarget(const Settings& settings,
                                    const std::string& compose_context = "");

}  // namespace uc
