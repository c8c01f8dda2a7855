#pragma once

#include <memory>

#include "absl/status/statusor.h"

namespace uc::firewall {

// Receives the HTTP responses that the rules divert from flows with kDivertMark, and sends each on
// with "Connection: close". The caller then opens a new connection for its next request. A network
// namespace can have one closer, which works until it is destroyed.
class KeepAliveCloser {
 public:
  static absl::StatusOr<std::unique_ptr<KeepAliveCloser>> Start();

  virtual ~KeepAliveCloser() = default;
};

}  // namespace uc::firewall
