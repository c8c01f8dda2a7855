#include "machine/network/firewall/last_response.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace uc::firewall {
namespace {

constexpr absl::string_view kConnectionName = "Connection:";
constexpr absl::string_view kCloseValue = "close";

// Returns whether the text begins with the status line of a final response.
bool BeginsFinalResponse(absl::string_view text) {
  return absl::ConsumePrefix(&text, "HTTP/1.1 ") && text.size() > 3 && text[0] >= '2' &&
         text[0] <= '5' && absl::ascii_isdigit(text[1]) && absl::ascii_isdigit(text[2]) &&
         (text[3] == ' ' || text[3] == '\r');
}

// Returns the whole header lines without their line breaks, or none if any is not a plain header.
std::vector<absl::string_view> HeaderLines(absl::string_view response) {
  std::vector<absl::string_view> lines = absl::StrSplit(response, "\r\n");
  lines.pop_back();
  lines.erase(std::ranges::find(lines, ""), lines.end());
  // Some callers take a bare line feed for a line break, so the body may begin after one.
  const auto has_line_feed = [](absl::string_view line) { return absl::StrContains(line, '\n'); };
  if (lines.empty() || std::ranges::any_of(lines, has_line_feed)) return {};
  lines.erase(lines.begin());
  const auto is_header = [](absl::string_view line) {
    const size_t name_end = line.find_first_of(": \t");
    return name_end != 0 && name_end != absl::string_view::npos && line[name_end] == ':';
  };
  if (!std::ranges::all_of(lines, is_header)) return {};
  return lines;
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
  if (!BeginsFinalResponse(response)) return result;
  const std::vector<absl::string_view> lines = HeaderLines(response);
  for (const char* name : {"Connection:", "Keep-Alive:", "Date:", "Server:"}) {
    const auto found = std::ranges::find_if(lines, [&](absl::string_view line) {
      return absl::StartsWithIgnoreCase(line, name) &&
             line.size() >= kConnectionName.size() + kCloseValue.size();
    });
    if (found == lines.end()) continue;
    const absl::string_view line = *found;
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
