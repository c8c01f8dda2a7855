#include "resolver/machine_settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/utf8.h"
#include "resolver/checks.h"
#include "resolver/names.h"
#include "resolver/quote.h"

namespace uc {

using checks::Invalid;

absl::Status ValidateMachineName(absl::string_view name) {
  if (IsDnsLabel(name)) return absl::OkStatus();
  return Invalid(
      QuoteInput(name),
      " cannot name a machine: use up to 63 lower-case letters, digits and inner dashes");
}

absl::Status ValidateMachineLabel(absl::string_view key, absl::string_view value) {
  constexpr size_t kMaxBytes = 128;
  if (key.empty() || key.size() > kMaxBytes ||
      !checks::IsMadeOf(key, absl::ascii_isalpha, "._-/")) {
    return Invalid(QuoteInput(key),
                   " cannot be a label's key: use up to 128 letters, digits and . _ - /");
  }
  if (value.size() > kMaxBytes || !IsValidUtf8(value) ||
      std::ranges::any_of(value, absl::ascii_iscntrl)) {
    return Invalid("the value of the label ", key, " must be one line of text, of up to 128 bytes");
  }
  return absl::OkStatus();
}

absl::StatusOr<Ipv4Prefix> ParseClusterNetwork(absl::string_view text) {
  UC_ASSIGN_OR_RETURN(
      const Ipv4Prefix network,
      Annotate(Ipv4Prefix::Parse(text.empty() ? "10.210.0.0/16" : text), "--network"));
  if (network.length < 8 || network.length > 23) {
    return Invalid("--network: each machine takes a /24, so it must be from /8 to /23");
  }
  return network;
}

}  // namespace uc
