#include "client/compose/ports.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "client/compose/scalars.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::PortSpec;

constexpr int kMaxPort = 65535;
constexpr int kMaxPortsOfService = 1000;

// One entry of `ports`, in whichever syntax it was written.
struct Mapping {
  std::string host_ip;
  std::string published;
  std::string target;
  std::string protocol;
  bool host_mode = false;
};

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

absl::StatusOr<Range> ParseRange(const std::string& text) {
  const size_t dash = text.find('-');
  const int64_t first = ParseInteger(text.substr(0, dash)).value_or(0);
  const int64_t last =
      dash == std::string::npos ? first : ParseInteger(text.substr(dash + 1)).value_or(0);
  if (first < 1 || last < first || last > kMaxPort) {
    return absl::InvalidArgumentError(absl::StrCat(QuoteInput(text), " is not a port from 1 to ",
                                                   kMaxPort, ", or a range of them"));
  }
  return Range{first, last - first + 1};
}

// [[HOST_IP:]PUBLISHED:]TARGET[/PROTOCOL]
Mapping SplitShortSyntax(std::string text) {
  const auto take_after_last = [&text](char separator, bool or_all) {
    const size_t at = text.rfind(separator);
    if (at == std::string::npos) return or_all ? std::exchange(text, "") : "";
    std::string tail = text.substr(at + 1);
    text.resize(at);
    return tail;
  };
  Mapping mapping;
  mapping.protocol = take_after_last('/', false);
  mapping.target = take_after_last(':', true);
  mapping.published = take_after_last(':', true);
  mapping.host_ip = text;
  return mapping;
}

Mapping ReadLongSyntax(const Field& item) {
  // The name and the application's protocol only describe the port.
  item.ExpectKeys({"target", "published", "host_ip", "protocol", "mode", "name", "app_protocol"});
  const auto text = [&item](const std::string& key) {
    const std::optional<Field> field = item.Find(key);
    return field ? field->Text().value_or("") : "";
  };
  const std::optional<Field> mode = item.Find("mode");
  if (!item.Find("target")) item.Error("`target` is missing");
  return {.host_ip = text("host_ip"),
          .published = text("published"),
          .target = text("target"),
          .protocol = text("protocol"),
          .host_mode = mode && mode->OneOf({"ingress", "host"}) == "host"};
}

bool HasHostPort(const Mapping& mapping) {
  return !mapping.published.empty() && mapping.published != "0";
}

// All but the port numbers.
absl::StatusOr<PortSpec> BasePort(const Mapping& mapping) {
  const std::string protocol = absl::AsciiStrToLower(mapping.protocol);
  if (!protocol.empty() && protocol != "tcp" && protocol != "udp") {
    return absl::InvalidArgumentError(absl::StrCat(
        "the protocol is tcp or udp, not ", QuoteInput(protocol), "; HTTP(S) goes in x-ports"));
  }
  PortSpec port;
  port.set_protocol(protocol == "udp" ? PortSpec::PROTOCOL_UDP : PortSpec::PROTOCOL_TCP);
  if (mapping.host_mode || !mapping.host_ip.empty()) port.set_mode(PortSpec::MODE_HOST);
  port.set_host_address(
      std::string(absl::StripSuffix(absl::StripPrefix(mapping.host_ip, "["), "]")));
  return port;
}

absl::StatusOr<std::vector<PortSpec>> ExpandMapping(const Mapping& mapping) {
  UC_ASSIGN_OR_RETURN(PortSpec port, BasePort(mapping));
  UC_ASSIGN_OR_RETURN(const Range targets, ParseRange(mapping.target));
  UC_ASSIGN_OR_RETURN(const Range published,
                      ParseRange(HasHostPort(mapping) ? mapping.published : mapping.target));
  if (published.count != targets.count) {
    return absl::InvalidArgumentError(
        targets.count == 1 ? "picking a free port from a range is not supported yet; name one"
                           : "the two ranges differ in length");
  }
  std::vector<PortSpec> ports;
  for (int i = 0; i < targets.count; ++i) {
    port.set_container_port(targets.first + i);
    port.set_published_port(published.first + i);
    UC_RETURN_IF_ERROR(ValidatePort(port));
    ports.push_back(port);
  }
  return ports;
}

std::vector<PortSpec> ReadEntry(const Field& item, const Diagnostics& diagnostics) {
  const int errors_before = diagnostics.error_count();
  const Mapping mapping =
      item.Is(Node::Kind::kMap) ? ReadLongSyntax(item) : SplitShortSyntax(item.Text().value_or(""));
  if (diagnostics.error_count() > errors_before || item.node().HoldsFault()) return {};
  absl::StatusOr<std::vector<PortSpec>> ports = ExpandMapping(mapping);
  if (!ports.ok()) {
    item.Error(ports.status().message());
    return {};
  }
  if (!HasHostPort(mapping)) {
    item.Warn("published as ", mapping.target, ", where Docker Compose would pick a free port; ",
              "other services reach a port without it being published");
  }
  return *std::move(ports);
}

}  // namespace

void ReadPorts(const Field& field, ServiceDraft& service) {
  std::set<std::string> seen;  // Merged files may each have the same port, spelt differently.
  for (const Field& item : field.Items()) {
    for (const PortSpec& port : ReadEntry(item, service.diagnostics)) {
      if (seen.insert(FormatPort(port)).second) *service.spec.add_ports() = port;
      if (seen.size() > kMaxPortsOfService) {
        item.Error("more than the limit of ", kMaxPortsOfService, " ports");
        return;
      }
    }
  }
}

void ReadExtendedPorts(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    const std::optional<std::string> text = item.Text();
    if (!text) continue;
    if (const absl::StatusOr<PortSpec> port = ParsePort(*text); port.ok()) {
      *service.spec.add_ports() = *port;
    } else {
      item.Error(port.status().message());
    }
  }
}

void ReadCaddy(const Field& field, ServiceDraft& service) {
  std::string text = field.Text().value_or("");
  // A snippet has braces, or several lines.
  if (!text.empty() && text.find_first_of("{\n") == std::string::npos) {
    const Source* source =
        service.files.Read(ResolvePath(service.project.folder, text), field.node().position);
    text = source == nullptr ? "" : source->text;
  }
  service.spec.set_caddyfile(std::string(absl::StripAsciiWhitespace(text)));
}

}  // namespace uc::compose
