// Value types for IPv4 addresses and networks.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

struct Ipv4Address {
  static absl::StatusOr<Ipv4Address> Parse(absl::string_view text);
  std::string ToString() const;
  auto operator<=>(const Ipv4Address&) const = default;

  // The address in host byte order.
  uint32_t bits = 0;
};

// A network such as 10.210.3.0/24.
struct Ipv4Prefix {
  // Clears any host bits: 10.0.0.7/24 reads as 10.0.0.0/24.
  static absl::StatusOr<Ipv4Prefix> Parse(absl::string_view text);
  std::string ToString() const;
  auto operator<=>(const Ipv4Prefix&) const = default;

  uint64_t size() const { return uint64_t{1} << (32 - length); }
  Ipv4Address At(uint32_t index) const { return {first.bits + index}; }
  bool Contains(Ipv4Address address) const { return address.bits - first.bits < size(); }
  bool Overlaps(const Ipv4Prefix& other) const {
    return Contains(other.first) || other.Contains(first);
  }

  Ipv4Address first;
  int length = 32;
};

}  // namespace uc
