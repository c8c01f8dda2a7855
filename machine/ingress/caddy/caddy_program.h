#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// A hostname that no real site can have. Adapt adds sites with this name on ports 80 and 443, after
// the snippets. If they are missing from the result, a snippet has swallowed them.
inline constexpr char kProbeHostname[] = "uc-probe.invalid";

// Runs the commands of Caddy's executable, which is $UC_CADDY or else `caddy`. Thread-safe.
class CaddyProgram {
 public:
  // Caddy keeps its state in `home`, and gets its input through files in `scratch`.
  CaddyProgram(std::string home, std::string scratch)
      : home_(std::move(home)), scratch_(std::move(scratch)) {}

  static std::string Path();
  std::map<std::string, std::string> Environment() const;

  // Each returns FailedPrecondition, with what to install, if there is no such program.
  absl::StatusOr<std::string> Version() const;
  absl::StatusOr<bool> HasModule(const std::string& name) const;

  // Returns the JSON that Caddy makes of the snippets as one Caddyfile. The global snippet must
  // come first. From Adapt and Validate, InvalidArgument means that Caddy rejected the input.
  absl::StatusOr<std::string> Adapt(
      const std::vector<routes::RoutingTable::Snippet>& snippets) const;
  absl::Status Validate(const std::string& config) const;

 private:
  // Writes `files`, which maps names to contents, and runs `caddy COMMAND --config FIRST`.
  absl::StatusOr<std::string> Run(const std::string& command, const std::string& first,
                                  const std::map<std::string, std::string>& files) const;

  std::string home_;
  std::string scratch_;
};

}  // namespace uc::caddy
