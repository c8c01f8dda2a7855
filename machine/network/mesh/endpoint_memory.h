#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace uc {

// Where each peer was last heard from, kept in a file. After a reboot it is the only way to call a
// peer behind NAT, and the quickest to call any other.
class EndpointMemory {
 public:
  // A file that cannot be used is reported and starts empty: the endpoints are learnt again.
  explicit EndpointMemory(std::string path);

  // Empty if unknown.
  std::string Of(const std::string& public_key) const;

  // Replaces all of them, by public key. Writes only if they differ.
  absl::Status Save(const std::map<std::string, std::string>& endpoints);

 private:
  std::string path_;
  std::map<std::string, std::string> endpoints_;
};

}  // namespace uc
