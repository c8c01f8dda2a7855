#include "client/compose/convert/ports.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/compose/load/short_syntax.h"
#include "client/compose/text/scalars.h"
#include "resolver/joins.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::PortSpec;

constexpr size_t kMaxPortsOfService = 1000;

// Free ports are chosen below the range that Linux gives to outgoing connections.
constexpr uint32_t kFirstFreePort = 30000;
constexpr uint32_t kLastFreePort = 32767;

void ReadPublished(const Field& item, PortSpec& port) {
  const std::string& text = item->At("published").text;
  const std::optional<PortRange> range = ParsePortRange(text.empty() ? "0" : text);
  if (!range) {
    item.Error(QuoteInput(text), " is not a port from 1 to 65535, or a range of them");
  } else if (range->first == 0) {
    port.mutable_free_range()->set_first(kFirstFreePort);
    port.mutable_free_range()->set_last(kLastFreePort);
  } else if (range->count > 1) {
    port.mutable_free_range()->set_first(range->first);
    port.mutable_free_range()->set_last(range->first + range->count - 1);
  } else {
    port.set_published_port(range->first);
  }
}

PortSpec ReadPort(const Field& item) {
  const std::string protocol = absl::AsciiStrToLower(item->At("protocol").text);
  const std::string& mode = item->At("mode").text;
  if (protocol != "tcp" && protocol != "udp") {
    item.Error("the protocol is tcp or udp, not ", QuoteInput(protocol),
               "; HTTP(S) goes in x-ports");
  }
  if (mode != "ingress" && mode != "host") {
    item.At("mode").Error("expected ingress or host, not ", QuoteInput(mode));
  }
  PortSpec port;
  port.set_protocol(protocol == "udp" ? PortSpec::PROTOCOL_UDP : PortSpec::PROTOCOL_TCP);
  port.set_host_address(item->At("host_ip").text);
  if (mode == "host" || !port.host_address().empty()) port.set_mode(PortSpec::MODE_HOST);
  port.set_container_port(item->At("target").Integer());
  ReadPublished(item, port);
  return port;
}

// Returns the first port of the range that `port` was expanded from, or zero if there was no range.
// The ports of one range share a position.
uint32_t RangeStart(const Field& ports, const Field& port) {
  const int64_t own = port->At("target").Integer();
  int64_t first = own;
  bool ranged = false;
  for (const Node& other : ports->items) {
    const Position& place = other.position;
    if (place.source != port->position.source || place.line != port->position.line ||
        place.column != port->position.column)
      continue;
    first = std::min(first, other.At("target").Integer());
    ranged = ranged || other.At("target").Integer() != own;
  }
  return ranged ? first : 0;
}

}  // namespace

void ReadPorts(const Field& field, ServiceDraft& service) {
  const std::string& network = service.container().network_mode();
  if (const std::string owner = JoinedService(network); !owner.empty() && !field->IsEmpty())
    return field.Error("the network belongs to ", owner, "; move these to that service");
  if (!network.empty() && !field->IsEmpty()) {
    return field.Warn("as in Docker, these are ignored with `network_mode: ", network, "`");
  }
  if (field->items.size() > kMaxPortsOfService) {
    return field.Error("more than the limit of ", kMaxPortsOfService,
                       " ports; for wide ranges, write `network_mode: host`");
  }
  std::set<std::string> seen;
  for (const Field& item : field.Items()) {
    PortSpec port = ReadPort(item);
    if (!AwaitsFreePort(port)) port.set_range_start(RangeStart(field, item));
    if (seen.insert(FormatPort(port) + port.free_range().SerializeAsString()).second)
      *service.spec.add_ports() = port;
  }
}

void ReadExtendedPorts(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    if (const auto ports = ParsePorts(item->text); ports.ok()) {
      service.spec.mutable_ports()->Add(ports->begin(), ports->end());
    } else {
      item.Error(ports.status().message());
    }
    if (std::cmp_greater(service.spec.ports_size(), kMaxPortsOfService))
      return field.Error("more than the limit of ", kMaxPortsOfService, " ports");
  }
}

// Only tools can notice these ports, and they take the lowest. So a slip or a wide range is no
// reason to refuse the project.
void ReadExposedPorts(const Field& field, ServiceDraft& service) {
  std::set<std::pair<int, std::string>> ports;
  for (const Field& item : field.Items()) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(item->text, absl::MaxSplits('/', 1));
    const std::string protocol = parts.second.empty() ? "tcp" : absl::AsciiStrToLower(parts.second);
    const std::optional<PortRange> range = ParsePortRange(parts.first);
    if (!range || range->first == 0 ||
        (protocol != "tcp" && protocol != "udp" && protocol != "sctp")) {
      item.Warn(QuoteInput(item->text), " is ignored: write a port such as 80, 53/udp or 80-89");
      continue;
    }
    for (int index = 0; index < std::min<int>(range->count, kMaxPortsOfService); ++index)
      ports.emplace(range->first + index, protocol);
  }
  for (const auto& [number, protocol] : ports) {
    if (std::cmp_equal(service.spec.expose_size(), kMaxPortsOfService)) return;
    service.spec.add_expose(absl::StrCat(number, "/", protocol));
  }
}

void ReadCaddy(const Field& field, ServiceDraft& service) {
  std::string text = field->text;
  if (IsCaddyPath(text)) {
    const Source* source = service.project().files.Read(text, field->position);
    text = source == nullptr ? "" : source->text;
  }
  service.spec.set_caddyfile(std::string(absl::StripAsciiWhitespace(text)));
}

}  // namespace uc::compose
