// Groups a service's ports into the bindings that its events report. A range of ports is one
// binding.
#pragma once

#include <cstdint>
#include <vector>

#include "uc/v1/spec.pb.h"

namespace uc {

// The limit on the bindings of a service that has a range of ports.
inline constexpr size_t kMaxPortBindings = 100;

// A run of `count` consecutive ports that starts with `first`.
struct PortBinding {
  v1::PortSpec first;
  uint32_t count = 1;
};

// Joins the ports of each range that share a protocol and an address. The order of `ports` does not
// matter.
std::vector<PortBinding> PortBindings(
    const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports);

}  // namespace uc
