#include "machine/network/firewall/last_response.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <cstdint>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace uc::firewall {
namespace {

constexpr absl::string_view kConnectionName = "Connection:";
constexpr absl::string_view kCloseValue = "close";

// Returns the first whole header line that starts with `name` and has room for the new header.
absl::string_view FindHeaderLine(absl::string_view response, absl::string_view name) {
  const absl::string_view whole_lines = response.substr(0, response.rfind("\r\n") + 1);
  for (const absl::string_view line : absl::StrSplit(whole_lines, '\n')) {
    if (line == "\r" || !absl::EndsWith(line, "\r")) break;
    if (absl::StartsWithIgnoreCase(line, name) &&
        line.size() > kConnectionName.size() + kCloseValue.size()) {
      return line.substr(0, line.size() - 1);
    }
  }
  return {};
}

// Returns the checksum of RFC 1071 over the segment and its pseudo-header, in network byte order.
uint16_t TcpChecksum(const iphdr& ip, absl::string_view segment) {
  uint64_t sum = uint64_t{ntohl(ip.saddr)} + ntohl(ip.daddr) + IPPROTO_TCP + segment.size();
  for (size_t at = 0; at < segment.size(); ++at)
    sum += static_cast<uint8_t>(segment[at]) << (at % 2 == 0 ? 8 : 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return htons(static_cast<uint16_t>(~sum));
}

}  // namespace

std::string WithConnectionClose(absl::string_view response) {
  std::string result(response);
  if (!absl::StartsWith(response, "HTTP/1.1 ") || absl::StartsWith(response, "HTTP/1.1 1"))
    return result;
  for (const char* name : {"Connection:", "Keep-Alive:", "Date:", "Server:"}) {
    const absl::string_view line = FindHeaderLine(response, name);
    if (line.empty()) continue;
    const std::string padding(line.size() - kConnectionName.size() - kCloseValue.size(), ' ');
    return result.replace(line.data() - response.data(), line.size(),
                          absl::StrCat(kConnectionName, padding, kCloseValue));
  }
  return result;
}

std::optional<std::string> PacketWithConnectionClose(absl::string_view packet) {
  iphdr ip = {};
  tcphdr tcp = {};
  if (packet.size() < sizeof(ip)) return std::nullopt;
  std::memcpy(&ip, packet.data(), sizeof(ip));
  const size_t tcp_at = size_t{ip.ihl} * 4;
  if (tcp_at < sizeof(ip) || packet.size() < tcp_at + sizeof(tcp)) return std::nullopt;
  std::memcpy(&tcp, packet.data() + tcp_at, sizeof(tcp));
  const size_t payload_at = tcp_at + size_t{tcp.doff} * 4;
  if (payload_at < tcp_at + sizeof(tcp) || packet.size() < payload_at) return std::nullopt;

  std::string result =
      absl::StrCat(packet.substr(0, payload_at), WithConnectionClose(packet.substr(payload_at)));
  // The replica retransmits what was cut off, and the end of the stream with it.
  if (ntohs(ip.tot_len) != packet.size()) tcp.fin = 0;
  ip.tot_len = htons(static_cast<uint16_t>(packet.size()));
  std::memcpy(result.data(), &ip, sizeof(ip));
  tcp.check = 0;
  std::memcpy(result.data() + tcp_at, &tcp, sizeof(tcp));
  tcp.check = TcpChecksum(ip, absl::string_view(result).substr(tcp_at));
  std::memcpy(result.data() + tcp_at, &tcp, sizeof(tcp));
  return result;
}

}  // namespace uc::firewall
