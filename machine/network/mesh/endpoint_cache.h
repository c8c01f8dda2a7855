#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace uc::mesh {

// Remembers in a file the endpoint that each peer was last heard from. After a reboot, that
// endpoint is the only way to reach a peer behind NAT, and the quickest way to reach any other. Not
// thread-safe.
class EndpointCache {
 public:
  // Loads the file. If the file is damaged, logs a warning and starts empty, and the endpoints are
  // learnt again.
  explicit EndpointCache(std::string path);

  // Returns the peer's endpoint, or an empty string if it is unknown.
  std::string Lookup(const std::string& public_key) const;

  // Replaces all endpoints, which are keyed by public key. Writes the file only if they have
  // changed.
  absl::Status Save(const std::map<std::string, std::string>& endpoints);

 private:
  std::string path_;
  std::map<std::string, std::string> endpoints_;
};

}  // namespace uc::mesh
