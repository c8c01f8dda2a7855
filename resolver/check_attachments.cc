// Checks the names and addresses that a service has on its networks.
#include <algorithm>

#include "base/ipv4.h"
#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::checks {
namespace {

absl::Status CheckFixedAddress(const std::string& text) {
  const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(text);
  // The other ranges mean this host, its loopback interface, multicast, and uc's own addresses.
  const uint32_t first_byte = address.ok() ? address->bits >> 24 : 0;
  if (first_byte != 0 && first_byte != 127 && first_byte < 224) return absl::OkStatus();
  return Invalid("ipv4_address: no container can be called at ", QuoteInput(text),
                 "; write a private address, such as `ipv4_address: 172.30.0.2`");
}

}  // namespace

absl::Status CheckAttachments(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(CheckCount("networks", spec.attachments().size(), 100));
  for (const auto& [network, attachment] : spec.attachments()) {
    if (!attachment.ipv4_address().empty())
      UC_RETURN_IF_ERROR(CheckFixedAddress(attachment.ipv4_address()));
    for (const std::string& alias : attachment.aliases()) {
      if (std::ranges::count(spec.aliases(), alias) == 0)
        return Invalid("attachments: ", QuoteInput(alias), " is not among the service's aliases");
    }
  }
  UC_RETURN_IF_ERROR(CheckCount("external_links", spec.external_links().size()));
  for (const auto& [alias, target] : spec.external_links()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateServiceName(alias), "external_links"));
    if (target.empty()) return Invalid("external_links: ", alias, " stands for no name");
    UC_RETURN_IF_ERROR(CheckPattern("external_links", target, "[[:graph:]]{1,255}", "a name"));
  }
  return absl::OkStatus();
}

}  // namespace uc::checks
