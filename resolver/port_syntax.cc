#include "resolver/port_syntax.h"

#include <arpa/inet.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "re2/re2.h"
#include "resolver/checks.h"
#include "resolver/quote.h"
#include "resolver/site_path.h"
#include "resolver/validate.h"

namespace uc {
namespace {

using checks::Invalid;
using v1::PortSpec;

constexpr uint32_t kMaxPort = 65535;
constexpr uint32_t kMaxRange = 1000;
constexpr auto kNone = absl::string_view::npos;
constexpr char kWherePathGoes[] =
    "a path goes right after the hostname, as in app.example.com/api:8080/https";

std::string ProtocolName(PortSpec::Protocol protocol) {
  return absl::AsciiStrToLower(absl::StripPrefix(PortSpec::Protocol_Name(protocol), "PROTOCOL_"));
}

bool IsNumber(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

absl::StatusOr<uint32_t> ParseNumber(absl::string_view text) {
  uint32_t number = 0;
  if (IsNumber(text) && absl::SimpleAtoi(text, &number) && number >= 1 && number <= kMaxPort) {
    return number;
  }
  return Invalid(QuoteInput(text), " is not a port number from 1 to ", kMaxPort);
}

// Returns whether `text` is an IP address or a CIDR, of either family, without brackets.
bool IsHostAddress(absl::string_view text) {
  const size_t slash = text.find('/');
  const std::string address(text.substr(0, slash));
  const bool v6 = absl::StrContains(address, ':');
  in6_addr bytes = {};
  if (absl::StrContains(address, '\0') ||
      inet_pton(v6 ? AF_INET6 : AF_INET, address.c_str(), &bytes) != 1) {
    return false;
  }
  if (slash == kNone) return true;
  const absl::string_view digits = text.substr(slash + 1);
  int length = 0;
  return IsNumber(digits) && absl::SimpleAtoi(digits, &length) && length <= (v6 ? 128 : 32);
}

// Removes the text after the last colon from `rest`, and returns it. `rest` becomes nullopt once it
// is used up.
absl::string_view TakeLastField(std::optional<absl::string_view>& rest) {
  const absl::string_view text = rest.value_or("");
  const size_t colon = text.rfind(':');
  rest = colon == kNone ? std::nullopt : std::optional(text.substr(0, colon));
  return colon == kNone ? text : text.substr(colon + 1);
}

// Reads CONTAINER_PORT[/PROTOCOL].
absl::Status ReadTarget(absl::string_view text, PortSpec& port) {
  const size_t slash = text.find('/');
  UC_ASSIGN_OR_RETURN(const uint32_t number, ParseNumber(text.substr(0, slash)));
  port.set_container_port(number);
  if (slash == kNone) return absl::OkStatus();
  const absl::string_view name = text.substr(slash + 1);
  PortSpec::Protocol protocol = PortSpec::PROTOCOL_UNSPECIFIED;
  if (!PortSpec::Protocol_Parse("PROTOCOL_" + absl::AsciiStrToUpper(name), &protocol) ||
      protocol == PortSpec::PROTOCOL_UNSPECIFIED) {
    return Invalid("the protocol ", QuoteInput(name), " is not http, https, tcp or udp; ",
                   kWherePathGoes);
  }
  port.set_protocol(protocol);
  return absl::OkStatus();
}

// Parses an address and removes the brackets of `[::1]`, `[fd00::]/64` and `[fd00::/64]`.
absl::StatusOr<std::string> ParseHostAddress(absl::string_view text) {
  if (text.empty()) return Invalid("the address before the colon is empty");
  const size_t close = text.find(']');
  if (text.front() == '[' && close != kNone && absl::StrContains(text.substr(0, close), ':') &&
      (close + 1 == text.size() || text[close + 1] == '/')) {
    return absl::StrCat(text.substr(1, close - 1), text.substr(close + 1));
  }
  if (absl::StrContains(text, ':')) {
    return Invalid("too many colons; an IPv6 address goes in brackets");
  }
  return std::string(text);
}

// Reads [IP|CIDR:]HOST_PORT.
absl::Status ReadHostSide(std::optional<absl::string_view> rest, PortSpec& port) {
  if (!rest) return Invalid("write HOST_PORT:CONTAINER_PORT before @host");
  UC_ASSIGN_OR_RETURN(const uint32_t number, ParseNumber(TakeLastField(rest)));
  port.set_published_port(number);
  if (rest) {
    UC_ASSIGN_OR_RETURN(*port.mutable_host_address(), ParseHostAddress(*rest));
  }
  return absl::OkStatus();
}

// Reads [[HOSTNAME][/PATH]:][LB_PORT].
absl::Status ReadIngressSide(std::optional<absl::string_view> rest, PortSpec& port) {
  if (rest && absl::StrContains(*rest, "://"))
    return Invalid("the scheme goes at the end, as in app.example.com:8080/https");
  if (rest && (IsNumber(*rest) || absl::StrContains(*rest, ':'))) {
    const absl::string_view field = TakeLastField(rest);
    if (absl::StrContains(field, '/')) return Invalid(kWherePathGoes, ", and before any port");
    UC_ASSIGN_OR_RETURN(const uint32_t number, ParseNumber(field));
    port.set_published_port(number);
  }
  if (!rest) return absl::OkStatus();
  if (rest->empty()) return Invalid("the hostname before the colon is empty");
  if (IsHostAddress(*rest) || rest->front() == '[') {
    return Invalid("an IP address needs host mode: IP:HOST_PORT:CONTAINER_PORT@host");
  }
  if (port.protocol() == PortSpec::PROTOCOL_UNSPECIFIED)
    port.set_protocol(PortSpec::PROTOCOL_HTTPS);
  const size_t slash = rest->find('/');
  port.set_hostname(absl::AsciiStrToLower(rest->substr(0, slash)));
  if (slash == kNone) return absl::OkStatus();
  if (!IsHttp(port)) return Invalid("only an http or https port can have a path");
  UC_ASSIGN_OR_RETURN(*port.mutable_path(), ParseSitePath(rest->substr(slash)));
  return absl::OkStatus();
}

absl::StatusOr<PortSpec> ParseFields(absl::string_view text) {
  PortSpec port;
  // An @ before the last colon is part of a path.
  if (const size_t at = text.find('@', text.rfind(':') + 1); at != kNone) {
    if (!absl::EqualsIgnoreCase(text.substr(at), "@host")) {
      return Invalid("only `host` may follow the @");
    }
    port.set_mode(PortSpec::MODE_HOST);
    text = text.substr(0, at);
  }
  std::optional<absl::string_view> rest = text;
  UC_RETURN_IF_ERROR(ReadTarget(TakeLastField(rest), port));
  UC_RETURN_IF_ERROR(port.mode() == PortSpec::MODE_HOST ? ReadHostSide(rest, port)
                                                        : ReadIngressSide(rest, port));
  if (port.protocol() == PortSpec::PROTOCOL_UNSPECIFIED) port.set_protocol(PortSpec::PROTOCOL_TCP);
  UC_RETURN_IF_ERROR(ValidatePort(port));
  return port;
}

absl::StatusOr<std::vector<PortSpec>> ParseRange(absl::string_view text) {
  static const RE2 pattern(R"((?:(.*:)?(\d+)(?:-(\d+))?:)?(\d+)(?:-(\d+))?([/@].*)?)");
  std::string address;
  std::string outer;
  std::string outer_end;
  std::string inner;
  std::string inner_end;
  std::string rest;
  if (!RE2::FullMatch(std::string(text), pattern, &address, &outer, &outer_end, &inner, &inner_end,
                      &rest) ||
      (outer_end.empty() && inner_end.empty())) {
    UC_ASSIGN_OR_RETURN(const PortSpec port, ParseFields(text));
    return std::vector{port};
  }
  UC_ASSIGN_OR_RETURN(PortSpec port, ParseFields(absl::StrCat(
                                         address, outer, outer.empty() ? "" : ":", inner, rest)));
  if (IsHttp(port)) return Invalid("only tcp and udp ports can be a range");
  const uint32_t first = port.container_port();
  UC_ASSIGN_OR_RETURN(const uint32_t last, ParseNumber(inner_end.empty() ? inner : inner_end));
  if (last < first) return Invalid("the range ends before it starts");
  if (!outer.empty()) {
    UC_ASSIGN_OR_RETURN(const uint32_t end, ParseNumber(outer_end.empty() ? outer : outer_end));
    if (end != port.published_port() + (last - first))
      return Invalid("the two ranges differ in length");
  }
  if (last - first >= kMaxRange) return Invalid("a range has at most ", kMaxRange, " ports");
  if (last > first) port.set_range_start(first);
  std::vector<PortSpec> ports(last - first + 1, port);
  for (uint32_t i = 0; i < ports.size(); ++i) {
    ports[i].set_container_port(first + i);
    if (!outer.empty()) ports[i].set_published_port(port.published_port() + i);
  }
  return ports;
}

std::string FormatHostAddress(absl::string_view address) {
  if (!absl::StrContains(address, ':')) return std::string(address);
  const size_t slash = std::min(address.find('/'), address.size());
  return absl::StrCat("[", address.substr(0, slash), "]", address.substr(slash));
}

absl::Status ValidatePortPath(const PortSpec& port) {
  if (port.path().empty()) return absl::OkStatus();
  if (!IsProxiedSite(port)) return Invalid("only an http or https port can have a path");
  UC_ASSIGN_OR_RETURN(const std::string normal, ParseSitePath(port.path()));
  if (normal == port.path()) return absl::OkStatus();
  return Invalid("write the path ", QuoteInput(port.path()), " as ", QuoteInput(normal));
}

absl::Status ValidateRedirect(const PortSpec& port) {
  if (!IsRedirect(port)) {
    return port.redirect_to().empty() ? absl::OkStatus()
                                      : Invalid("only a redirect can have redirect_to");
  }
  if (port.hostname().empty() || port.container_port() != 0)
    return Invalid("a redirect has a hostname, and no container port");
  if (port.hostname() == port.redirect_to()) return Invalid("it redirects to itself");
  return ValidateHostname(port.redirect_to());
}

}  // namespace

absl::StatusOr<PortSpec> ParsePort(absl::string_view text) {
  return Annotate(ParseFields(text), absl::StrCat("invalid port ", QuoteInput(text)));
}

absl::StatusOr<std::vector<PortSpec>> ParsePorts(absl::string_view text) {
  return Annotate(ParseRange(text), absl::StrCat("invalid port ", QuoteInput(text)));
}

absl::Status ValidatePort(const PortSpec& port) {
  const bool host = port.mode() == PortSpec::MODE_HOST;
  const bool snippet = port.mode() == PortSpec::MODE_SNIPPET;
  if (port.protocol() == PortSpec::PROTOCOL_UNSPECIFIED ||
      !PortSpec::Protocol_IsValid(port.protocol())) {
    return Invalid("the protocol must be http, https, tcp or udp");
  }
  if (!PortSpec::Mode_IsValid(port.mode())) return Invalid("the mode must be ingress or host");
  if ((port.container_port() == 0 && !snippet && !IsRedirect(port)) ||
      port.container_port() > kMaxPort || port.published_port() > kMaxPort) {
    return Invalid("port numbers go from 1 to ", kMaxPort);
  }
  if (port.range_start() != 0 && (IsHttp(port) || port.range_start() > port.container_port()))
    return Invalid("it cannot be part of a range that starts at ", port.range_start());
  if (const PortSpec::Range& range = port.free_range();
      port.has_free_range() && (IsHttp(port) || range.first() == 0 ||
                                range.first() > range.last() || range.last() > kMaxPort)) {
    return Invalid("free_range is for tcp and udp, and lies within 1 to ", kMaxPort);
  }
  if (host && IsHttp(port)) return Invalid("a host port is tcp or udp");
  if (!port.host_address().empty()) {
    if (!host) return Invalid("only a host port can have an address");
    if (!IsHostAddress(port.host_address())) {
      return Invalid(QuoteInput(port.host_address()), " is not an IP address or a CIDR");
    }
  }
  UC_RETURN_IF_ERROR(ValidatePortPath(port));
  UC_RETURN_IF_ERROR(ValidateRedirect(port));
  if (port.hostname().empty()) return absl::OkStatus();
  if (!IsHttp(port)) return Invalid("only an http or https port can have a hostname");
  if (snippet) {
    // Caddy also serves wildcards, addresses and names such as localhost.
    return checks::CheckPattern("hostname", port.hostname(), R"([a-z0-9_.:*-]{1,253})",
                                "a site's name");
  }
  UC_RETURN_IF_ERROR(ValidateHostname(port.hostname()));
  if (!absl::StrContains(port.hostname(), '.')) {
    return Invalid(QuoteInput(port.hostname()),
                   " is neither a port number nor a full hostname such as app.example.com");
  }
  return absl::OkStatus();
}

std::string FormatPort(const PortSpec& port) {
  const bool host = port.mode() == PortSpec::MODE_HOST;
  std::string text = host ? FormatHostAddress(port.host_address()) : port.hostname() + port.path();
  if (IsRedirect(port)) {
    if (port.published_port() != 0) absl::StrAppend(&text, ":", port.published_port());
    return absl::StrCat(text, "/", ProtocolName(port.protocol()), " -> ", port.redirect_to());
  }
  if (!text.empty()) text += ':';
  if (port.published_port() != 0) {
    absl::StrAppend(&text, port.published_port(), ":");
  } else if (host) {
    absl::StrAppend(&text, port.container_port(), ":");
  }
  return absl::StrCat(text, port.container_port(), "/", ProtocolName(port.protocol()),
                      host ? "@host" : "");
}

bool IsIpAddress(absl::string_view text) {
  return !absl::StrContains(text, '/') && IsHostAddress(text);
}

bool IsAddressRange(absl::string_view text) { return IsHostAddress(text); }

bool IsHttp(const PortSpec& port) {
  return port.protocol() == PortSpec::PROTOCOL_HTTP || port.protocol() == PortSpec::PROTOCOL_HTTPS;
}

bool IsProxiedSite(const PortSpec& port) {
  return port.mode() == PortSpec::MODE_INGRESS && IsHttp(port);
}

bool IsRedirect(const PortSpec& port) { return port.mode() == PortSpec::MODE_REDIRECT; }

bool CanShareSite(const PortSpec& a, const PortSpec& b) {
  return IsProxiedSite(a) && IsProxiedSite(b) && a.protocol() == b.protocol() &&
         a.path() != b.path();
}

bool IsForwarded(const PortSpec& port) {
  return port.mode() == PortSpec::MODE_INGRESS && !IsHttp(port);
}

bool AwaitsFreePort(const PortSpec& port) {
  return port.has_free_range() && port.published_port() == 0;
}

uint16_t PublishedPort(const PortSpec& port) {
  if (port.published_port() != 0) return static_cast<uint16_t>(port.published_port());
  if (port.protocol() == PortSpec::PROTOCOL_HTTP) return 80;
  if (port.protocol() == PortSpec::PROTOCOL_HTTPS) return 443;
  return static_cast<uint16_t>(port.container_port());
}

}  // namespace uc
