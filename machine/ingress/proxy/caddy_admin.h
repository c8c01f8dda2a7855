#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace uc {

// Caddy's admin API. Calls are Unavailable while Caddy does not listen.
class CaddyAdmin {
 public:
  explicit CaddyAdmin(std::string socket) : socket_(std::move(socket)) {}

  // The configuration in force, laid out as CaddyConfig does it. Waits for a load under way.
  absl::StatusOr<std::string> Config() const;

  // This fails some requests and closes every stream. If it fails, the old one stays in force.
  absl::Status Load(const std::string& config) const;

  // By the upstream's host, without a port or a final dot. Streams count.
  absl::StatusOr<std::map<std::string, int>> RequestsInFlight() const;

 private:
  std::string socket_;
};

}  // namespace uc
