// The user's config file: the clusters that they know, and the ways to each.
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

// No file reads as an empty config. An unknown key or a newer format is an error with its line.
absl::StatusOr<Config> LoadConfig(const std::string& path);

// Loads, changes and atomically replaces the file. Other processes that do so wait their turn.
absl::Status UpdateConfig(const std::string& path,
                          const std::function<absl::Status(Config&)>& change);

absl::Status ValidateContextName(absl::string_view name);

// NotFound lists the contexts that there are.
absl::StatusOr<std::vector<Connection>> FindContext(const Config& config, const std::string& name);

}  // namespace uc
