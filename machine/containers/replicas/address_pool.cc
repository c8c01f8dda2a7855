#include "machine/containers/replicas/address_pool.h"

#include <optional>

#include "absl/strings/str_cat.h"

namespace uc::replicas {

absl::StatusOr<Ipv4Address> PickAddress(const Ipv4Prefix& subnet, const std::set<Ipv4Address>& used,
                                        const std::map<Ipv4Address, absl::Time>& released,
                                        absl::Time now) {
  std::optional<Ipv4Address> oldest;
  for (uint32_t index = 2; index + 1 < subnet.size(); ++index) {
    const Ipv4Address address = subnet.At(index);
    if (used.contains(address)) continue;
    const auto release = released.find(address);
    if (release == released.end()) return address;
    if (!oldest || release->second < released.at(*oldest)) oldest = address;
  }
  if (!oldest) {
    return absl::ResourceExhaustedError(
        absl::StrCat("every address of ", subnet.ToString(), " is in use"));
  }
  // After the clock has been set back, a release seems to lie in the future.
  if (absl::AbsDuration(now - released.at(*oldest)) < kAddressReuseDelay) {
    return absl::UnavailableError(
        absl::StrCat("every free address of ", subnet.ToString(), " was in use moments ago"));
  }
  return *oldest;
}

}  // namespace uc::replicas
