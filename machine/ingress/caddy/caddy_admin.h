#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace uc::caddy {

// A client for Caddy's admin API on a unix socket. Calls return Unavailable while Caddy is not
// listening, and DeadlineExceeded within seconds if it hangs. Thread-safe.
class CaddyAdmin {
 public:
  explicit CaddyAdmin(std::string socket) : socket_(std::move(socket)) {}

  // Returns whether Caddy responds.
  absl::Status Ping() const;

  // Returns the configuration in force, formatted like CaddyConfig's.
  absl::StatusOr<std::string> Config() const;

  // Replaces the configuration, which fails some requests and closes every stream. If the load
  // fails, the old configuration stays in force.
  absl::Status Load(const std::string& config) const;

  // Returns the number of open requests, including streams, by the upstream's host without a port.
  absl::StatusOr<std::map<std::string, int>> RequestsInFlight() const;

 private:
  std::string socket_;
};

}  // namespace uc::caddy
