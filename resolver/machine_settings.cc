#include "resolver/machine_settings.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "resolver/names.h"
#include "resolver/quote.h"

namespace uc {

absl::Status ValidateMachineName(absl::string_view name) {
  if (IsDnsLabel(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      QuoteInput(name),
      " cannot name a machine: use up to 63 lower-case letters, digits and inner dashes"));
}

absl::StatusOr<Ipv4Prefix> ParseClusterNetwork(absl::string_view text) {
  UC_ASSIGN_OR_RETURN(
      const Ipv4Prefix network,
      Annotate(Ipv4Prefix::Parse(text.empty() ? "10.210.0.0/16" : text), "--network"));
  if (network.length < 8 || network.length > 23) {
    return absl::InvalidArgumentError(
        "--network: each machine takes a /24, so it must be from /8 to /23");
  }
  return network;
}

}  // namespace uc
