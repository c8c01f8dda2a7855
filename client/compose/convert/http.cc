#include "client/compose/convert/http.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/compose/text/scalars.h"
#include "proto/convert.h"
#include "resolver/http_options.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::compose {

void ReadRedirects(const Field& field, ServiceDraft& service) {
  if (field->IsEmpty()) return;
  if (!service.spec.caddyfile().empty())
    return field.Error("cannot go with x-caddy; use redir in the snippet");
  const auto& ports = service.spec.ports();
  const auto site = std::ranges::find_if(ports, [](const v1::PortSpec& port) {
    return IsProxiedSite(port) && !port.hostname().empty();
  });
  if (site == ports.end()) {
    return field.Error("needs a hostname to lead to; publish one, as in x-ports: ",
                       "[app.example.com:8080/https]");
  }
  v1::PortSpec redirect;
  redirect.set_mode(v1::PortSpec::MODE_REDIRECT);
  redirect.set_protocol(site->protocol());
  redirect.set_published_port(site->published_port());
  redirect.set_redirect_to(site->hostname());
  for (const Field& item : field.Items()) {
    redirect.set_hostname(absl::AsciiStrToLower(item->text));
    if (item->text.find_first_of(":/") != std::string::npos ||
        !absl::StrContains(item->text, '.')) {
      item.Error("expected only a hostname, such as www.example.com, not ", QuoteInput(item->text));
    } else if (const absl::Status valid = ValidateHostname(redirect.hostname()); !valid.ok()) {
      item.Error(valid.message());
    } else if (redirect.hostname() == redirect.redirect_to()) {
      item.Error(redirect.hostname(), " is where the redirects lead; list the other hostnames");
    } else {
      *service.spec.add_ports() = redirect;
    }
  }
}

void ReadAllowedAddresses(const Field& field, ServiceDraft& service) {
  // In the spec, an empty list lets everyone in, which is not what an empty list looks like.
  if (field->IsEmpty())
    return field.Error("names no address; to serve everyone, leave the key out");
  for (const Field& item : field.Items()) {
    if (!IsAddressRange(item->text))
      item.Error("expected an IP address, or a CIDR such as 203.0.113.0/24, not ",
                 QuoteInput(item->text));
    service.spec.mutable_http()->add_allow(item->text);
  }
}

void ReadRateLimit(const Field& field, ServiceDraft& service) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(field->text, absl::MaxSplits('/', 1));
  const std::optional<int64_t> requests = ParseInteger(absl::StripAsciiWhitespace(parts.first));
  const std::string unit(absl::StripAsciiWhitespace(parts.second));
  const bool bare = !unit.empty() && absl::ascii_isalpha(unit.front());
  const std::optional<absl::Duration> period = ParseDuration(bare ? "1" + unit : unit);
  if (!requests || !period) {
    return field.Error("expected a number of requests and a period, such as 100/1m or 10/s, not ",
                       QuoteInput(field->text));
  }
  v1::HttpOptions::RateLimit& limit = *service.spec.mutable_http()->mutable_rate_limit();
  limit.set_requests(std::clamp<int64_t>(*requests, 0, UINT32_MAX));
  *limit.mutable_period() = ToProto(*period);
}

void ReadMaxBody(const Field& field, ServiceDraft& service) {
  if (field->Integer() != 0) service.spec.mutable_http()->set_max_body_bytes(field->Integer());
}

void ReadResponseHeaders(const Field& field, ServiceDraft& service) {
  for (const auto& [name, node] : field->entries) {
    // A long value is often written as a folded block, which ends with a line break.
    const std::string value(absl::StripAsciiWhitespace(node.text));
    if (const absl::Status valid = ValidateResponseHeader(name, value); !valid.ok())
      field.diagnostics().Error(node.key_position, field.name(), ": ", valid.message());
    (*service.spec.mutable_http()->mutable_headers())[name] = value;
  }
}

}  // namespace uc::compose
