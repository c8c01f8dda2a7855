#include "tools/uc-lab/echo/grpc.h"

#include <cstdint>

#include "tools/uc-lab/echo/bytes.h"

namespace uc::echo {
namespace {

enum Type : uint8_t {
  kData = 0,
  kHeaders = 1,
  kSettings = 4,
  kHttp2Ping = 6,
  kGoAway = 7,
  kWindow = 8
};
constexpr uint8_t kEndStream = 1;
constexpr uint8_t kAck = 1;
constexpr uint8_t kEndHeaders = 4;

std::string Http2Frame(Type type, uint8_t flags, uint64_t stream, const std::string& payload) {
  return ToBigEndian(payload.size(), 3) + ToBigEndian(type, 1) + ToBigEndian(flags, 1) +
         ToBigEndian(stream, 4) + payload;
}

// Encodes a header as an HPACK literal.
std::string Header(const std::string& name, const std::string& value) {
  return ToBigEndian(name.size(), 2) + name + ToBigEndian(value.size(), 1) + value;
}

std::string Reply(uint64_t stream, std::string_view text) {
  return Http2Frame(kHeaders, kEndHeaders, stream,
                    Header(":status", "200") + Header("content-type", "application/grpc")) +
         Http2Frame(kData, 0, stream, ToBigEndian(text.size(), 5) + std::string(text)) +
         Http2Frame(kHeaders, kEndHeaders | kEndStream, stream, Header("grpc-status", "0"));
}

}  // namespace

void ServeGrpc(Connection& connection, std::string_view text, int stop_fd) {
  if (connection.Read(6) != "SM\r\n\r\n") return;
  connection.Write(Http2Frame(kSettings, 0, 0, ""));
  uint64_t answered = 0;
  while (connection.AwaitInput(stop_fd)) {
    const std::optional<std::string> head = connection.Read(9);
    if (!head) return;
    const std::optional<std::string> payload = connection.Read(FromBigEndian(head->substr(0, 3)));
    if (!payload) return;
    const char type = (*head)[3];
    const bool flagged = ((*head)[4] & 1) != 0;
    std::string out;
    if (type == kSettings && !flagged) out = Http2Frame(kSettings, kAck, 0, "");
    if (type == kHttp2Ping && !flagged) out = Http2Frame(kHttp2Ping, kAck, 0, *payload);
    if (type == kData && !payload->empty()) {
      out = Http2Frame(kWindow, 0, 0, ToBigEndian(payload->size(), 4));
    }
    if ((type == kData || type == kHeaders) && flagged) {
      answered = FromBigEndian(head->substr(5));
      out += Reply(answered, text);
    }
    if (!connection.Write(out)) return;
  }
  connection.Write(Http2Frame(kGoAway, 0, 0, ToBigEndian(answered, 4) + ToBigEndian(0, 4)));
}

}  // namespace uc::echo
