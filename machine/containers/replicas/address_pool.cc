#include "machine/containers/replicas/address_pool.h"

#include <algorithm>
#include <optional>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace uc::replicas {
namespace {

constexpr char kAddressShortagePayload[] = "uc/address-shortage";

// Returns the address that has been out of use for longest, if that is long enough.
std::optional<Ipv4Address> LongestUnused(const std::map<Ipv4Address, absl::Time>& since,
                                         absl::Time now) {
  const auto oldest =
      std::ranges::min_element(since, {}, [](const auto& entry) { return entry.second; });
  // After the clock has been set back, a release seems to lie in the future.
  if (oldest == since.end() || absl::AbsDuration(now - oldest->second) < kAddressReuseDelay)
    return std::nullopt;
  return oldest->first;
}

}  // namespace

bool IsAddressShortage(const absl::Status& status) {
  return status.GetPayload(kAddressShortagePayload).has_value();
}

absl::StatusOr<Ipv4Address> PickAddress(const Ipv4Prefix& subnet, const std::set<Ipv4Address>& used,
                                        const std::map<Ipv4Address, absl::Time>& released,
                                        const std::map<Ipv4Address, absl::Time>& idle,
                                        absl::Time now) {
  std::map<Ipv4Address, absl::Time> free;
  for (uint32_t index = 2; index + 1 < subnet.size(); ++index) {
    const Ipv4Address address = subnet.At(index);
    if (used.contains(address)) continue;
    const auto release = released.find(address);
    if (release == released.end()) return address;
    free.insert(*release);
  }
  if (const auto address = LongestUnused(free, now)) return *address;
  if (const auto address = LongestUnused(idle, now)) return *address;
  absl::Status shortage =
      free.empty() && idle.empty()
          ? absl::ResourceExhaustedError(
                absl::StrCat("every address of ", subnet.ToString(), " is in use"))
          : absl::UnavailableError(absl::StrCat("every free address of ", subnet.ToString(),
                                                " was in use moments ago"));
  shortage.SetPayload(kAddressShortagePayload, absl::Cord());
  return shortage;
}

}  // namespace uc::replicas
