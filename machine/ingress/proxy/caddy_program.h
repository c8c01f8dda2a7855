#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// No site can have this name. Adapt gives it a site on ports 80 and 443, so that the global
// snippet's options for servers reach both.
inline constexpr char kProbeHostname[] = "uc-probe.invalid";

// Caddy's command line: $UC_CADDY, or else caddy. Thread-safe.
class CaddyProgram {
 public:
  // Caddy keeps its state in `home`, and gets its input through files in `scratch`.
  CaddyProgram(std::string home, std::string scratch)
      : home_(std::move(home)), scratch_(std::move(scratch)) {}

  static std::string Path();
  std::map<std::string, std::string> Environment() const;

  absl::StatusOr<std::string> Version() const;

  // The JSON that Caddy makes of the snippets as one Caddyfile, the global one first. For these
  // two, InvalidArgument is Caddy's verdict.
  absl::StatusOr<std::string> Adapt(const std::vector<RoutingTable::Snippet>& snippets) const;
  absl::Status Validate(const std::string& config) const;

 private:
  // Writes the files, by name, and runs `caddy COMMAND --config FIRST`.
  absl::StatusOr<std::string> Run(const std::string& command, const std::string& first,
                                  const std::map<std::string, std::string>& files) const;

  std::string home_;
  std::string scratch_;
};

}  // namespace uc
