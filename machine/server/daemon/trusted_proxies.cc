#include "machine/server/daemon/trusted_proxies.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::daemon {
namespace {

constexpr int kMaxTrustedRanges = 1000;
constexpr size_t kMaxRealIpHeaderBytes = 64;

bool IsEveryAddress(const std::string& range) {
  const size_t slash = range.find('/');
  return slash != std::string::npos && range.find_first_not_of('0', slash + 1) == std::string::npos;
}

}  // namespace

absl::Status ValidateTrustedProxies(const v1::TrustedProxies& proxies) {
  if (proxies.ranges_size() > kMaxTrustedRanges) {
    return absl::InvalidArgumentError(
        absl::StrCat("--trusted-proxy: the limit is ", kMaxTrustedRanges, " ranges"));
  }
  for (const std::string& range : proxies.ranges()) {
    if (!IsAddressRange(range)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--trusted-proxy: ", QuoteInput(range),
                       " is not an IP address, a CIDR such as 192.0.2.0/24, or private"));
    }
    if (IsEveryAddress(range)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--trusted-proxy: with ", range,
                       ", any visitor could claim any address; list your proxies' own ranges"));
    }
  }
  const std::string& header = proxies.header();
  if (header.size() > kMaxRealIpHeaderBytes || !std::ranges::all_of(header, [&](char c) {
        return absl::ascii_isalnum(c) || ((c == '-' || c == '_') && c != header.front());
      })) {
    return absl::InvalidArgumentError(
        absl::StrCat("--real-ip-header: ", QuoteInput(header),
                     " is not a header's name of up to 64 letters, digits, - and _"));
  }
  if (proxies.ranges().empty() && (proxies.proxy_protocol() || !header.empty())) {
    return absl::InvalidArgumentError(
        absl::StrCat(proxies.proxy_protocol() ? "--proxy-protocol" : "--real-ip-header",
                     " needs the proxies' addresses; add --trusted-proxy CIDR"));
  }
  return absl::OkStatus();
}

}  // namespace uc::daemon
