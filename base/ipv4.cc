#include "base/ipv4.h"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace uc {

absl::StatusOr<Ipv4Address> Ipv4Address::Parse(absl::string_view text) {
  in_addr address = {};
  if (absl::StrContains(text, '\0') ||
      inet_pton(AF_INET, std::string(text).c_str(), &address) != 1) {
    return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is not an IPv4 address"));
  }
  return Ipv4Address{ntohl(address.s_addr)};
}

std::string Ipv4Address::ToString() const {
  return absl::StrCat(bits >> 24, ".", (bits >> 16) & 255, ".", (bits >> 8) & 255, ".", bits & 255);
}

absl::StatusOr<Ipv4Prefix> Ipv4Prefix::Parse(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(parts.first);
  Ipv4Prefix prefix;
  if (!address.ok() ||
      !std::all_of(parts.second.begin(), parts.second.end(), absl::ascii_isdigit) ||
      !absl::SimpleAtoi(parts.second, &prefix.length) || prefix.length > 32) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not an IPv4 network such as 10.210.0.0/16"));
  }
  prefix.first.bits = address->bits & ~static_cast<uint32_t>(prefix.size() - 1);
  return prefix;
}

std::string Ipv4Prefix::ToString() const { return absl::StrCat(first.ToString(), "/", length); }

}  // namespace uc
