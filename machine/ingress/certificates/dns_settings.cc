#include "machine/ingress/certificates/dns_settings.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::certificates {
namespace {

constexpr int kMaxWildcards = 100;
constexpr int kMaxResolvers = 8;
constexpr size_t kMaxVariables = 32;
constexpr size_t kMaxValueBytes = 16 << 10;
constexpr size_t kMaxNameBytes = 64;

// The loader, libc, Go and lego itself read variables that start so.
constexpr std::array kReservedPrefixes = {"BASH_",   "GLIBC_",   "GO_",  "GOOGLE_EXTERNAL_",
                                          "GRPC_",   "LC_",      "LD_",  "LEGO_",
                                          "MALLOC_", "OPENSSL_", "RES_", "SSL_",
                                          "XDG_"};
// Variables that end so name a program, a proxy, or a file of the machine. A cloud's file of
// credentials can name a program to run.
constexpr std::array kReservedSuffixes = {
    "_APPLICATION_CREDENTIALS", "_DIR", "_EDGERC", "_FILE", "_PATH", "_PROXY"};

bool IsMadeOf(const std::string& text, const char* characters) {
  return !text.empty() && text.size() <= kMaxNameBytes &&
         text.find_first_not_of(characters) == std::string::npos;
}

absl::Status CheckProvider(const std::string& provider) {
  if (provider == "exec" || provider == "manual") {
    return absl::InvalidArgumentError(
        absl::StrCat("--dns-provider: ", provider,
                     " needs a program or a person on the machine; use httpreq, "
                     "which calls a server of your own"));
  }
  if (IsMadeOf(provider, "abcdefghijklmnopqrstuvwxyz0123456789-")) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("--dns-provider: ", QuoteInput(provider),
                                                 " is not a provider's code; see: lego dnshelp"));
}

absl::Status CheckVariable(const std::string& name, const std::string& value) {
  // The name is not quoted here, because it may be a value that was given by mistake.
  if (!IsMadeOf(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")) {
    return absl::InvalidArgumentError(
        "--dns-env: a name has up to 64 capitals, digits and underscores, as in DO_AUTH_TOKEN");
  }
  // Every provider's variables have an underscore, unlike PATH, HOME, GODEBUG and their kind.
  if (!absl::StrContains(name, '_') ||
      std::ranges::any_of(kReservedPrefixes,
                          [&](const char* one) { return name.starts_with(one); }) ||
      std::ranges::any_of(kReservedSuffixes,
                          [&](const char* one) { return name.ends_with(one); })) {
    return absl::InvalidArgumentError(
        absl::StrCat("--dns-env: ", name,
                     " could change how lego runs, or name a file on the machine; give "
                     "only the provider's own variables, each with its value"));
  }
  if (value.empty() || value.size() > kMaxValueBytes || absl::StrContains(value, '\0')) {
    return absl::InvalidArgumentError(
        absl::StrCat("--dns-env: ", name, " needs a value of 1 byte to 16 KiB of text"));
  }
  return absl::OkStatus();
}

absl::Status CheckResolver(const std::string& resolver) {
  const size_t colon = resolver.rfind(':');
  absl::string_view host = absl::string_view(resolver).substr(0, colon);
  const bool bracketed = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  const std::string digits = colon == std::string::npos ? "" : resolver.substr(colon + 1);
  uint32_t port = 0;
  if (IsMadeOf(digits, "0123456789") && absl::SimpleAtoi(digits, &port) && port > 0 &&
      port <= 65535 && bracketed == resolver.starts_with('[') &&
      bracketed == absl::StrContains(host, ':') &&
      (IsIpAddress(host) || ValidateHostname(host).ok())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("--dns-resolver: ", QuoteInput(resolver),
                                                 " is not HOST:PORT, such as 192.0.2.53:53"));
}

}  // namespace

absl::StatusOr<v1::DnsChallenge> MergeDnsChallenge(const v1::DnsChallenge& stored,
                                                   v1::DnsChallenge wanted) {
  if (wanted.provider().empty()) {
    if (wanted.ByteSizeLong() == 0) return wanted;
    return absl::InvalidArgumentError(
        "--wildcard, --dns-env and --dns-resolver are for the DNS challenge; add --dns-provider "
        "NAME");
  }
  UC_RETURN_IF_ERROR(CheckProvider(wanted.provider()));
  if (wanted.domains_size() > kMaxWildcards || wanted.resolvers_size() > kMaxResolvers ||
      wanted.environment().size() > kMaxVariables) {
    return absl::InvalidArgumentError(
        absl::StrCat("the limits are ", kMaxWildcards, " of --wildcard, ", kMaxVariables,
                     " of --dns-env and ", kMaxResolvers, " of --dns-resolver"));
  }
  for (auto& [name, value] : *wanted.mutable_environment()) {
    if (value.empty() && stored.environment().contains(name)) value = stored.environment().at(name);
    UC_RETURN_IF_ERROR(CheckVariable(name, value));
  }
  for (const std::string& domain : wanted.domains()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateHostname(domain), "--wildcard"));
  }
  for (const std::string& resolver : wanted.resolvers())
    UC_RETURN_IF_ERROR(CheckResolver(resolver));
  return wanted;
}

absl::Status CheckAccountForLego(const v1::AcmeSettings& acme) {
  // lego makes the address a part of its files' paths.
  if (!acme.email().empty() && !absl::StrContains(acme.email(), '/')) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "lego, which answers the DNS challenge, needs an address with no slash; add --email ADDRESS");
}

v1::DnsChallenge WithoutValues(v1::DnsChallenge dns) {
  for (auto& [name, value] : *dns.mutable_environment()) value.clear();
  return dns;
}

}  // namespace uc::certificates
