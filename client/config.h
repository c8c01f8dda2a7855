// The user's config file, which lists their clusters and the connections to each.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection.h"

namespace uc {

struct Config {
  bool operator==(const Config&) const = default;

  std::string current_context;
  // Each context's connections, in the order in which they are tried.
  std::map<std::string, std::vector<Connection>> contexts;
};

// A missing file reads as an empty config. An unknown key or a newer format is an error that names
// the line.
absl::StatusOr<Config> LoadConfig(const std::string& path);

// Loads the file, applies `change`, and replaces the file atomically. A lock keeps other processes
// from updating the file at the same time.
absl::Status UpdateConfig(const std::string& path,
                          const std::function<absl::Status(Config&)>& change);

absl::Status ValidateContextName(absl::string_view name);

// Returns the context's connections. A NotFound error lists the contexts that exist.
absl::StatusOr<std::vector<Connection>> FindContext(const Config& config, const std::string& name);

}  // namespace uc
