// A service's ports as its events tell them: a range is one binding.
#pragma once

#include <cstdint>
#include <vector>

#include "uc/v1/spec.pb.h"

namespace uc {

// For a service that has a range.
inline constexpr size_t kMaxPortBindings = 100;

struct PortBinding {
  v1::PortSpec first;
  uint32_t count = 1;
};

// Joins the ports of each range that share a protocol and an address. The order of `ports` does not
// matter.
std::vector<PortBinding> PortBindings(
    const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports);

}  // namespace uc
