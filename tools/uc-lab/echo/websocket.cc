#include "tools/uc-lab/echo/websocket.h"

#include <array>
#include <bit>
#include <cstdint>

#include "tools/uc-lab/echo/bytes.h"

namespace uc::echo {
namespace {

constexpr uint8_t kFinal = 0x80;
constexpr uint8_t kClose = 0x8;
constexpr uint8_t kPing = 0x9;
constexpr uint8_t kPong = 0xA;

void MixSha1Block(std::string_view block, std::array<uint32_t, 5>& state) {
  std::array<uint32_t, 80> w{};
  for (size_t i = 0; i < w.size(); ++i) {
    w[i] = i < 16 ? FromBigEndian(block.substr(4 * i, 4))
                  : std::rotl(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
  }
  std::array<uint32_t, 5> round = state;
  for (size_t i = 0; i < w.size(); ++i) {
    const auto [a, b, c, d, e] = round;
    const std::array<uint32_t, 4> mixes = {
        ((b & c) | (~b & d)) + 0x5A827999, (b ^ c ^ d) + 0x6ED9EBA1,
        ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC, (b ^ c ^ d) + 0xCA62C1D6};
    round = {std::rotl(a, 5) + mixes[i / 20] + e + w[i], a, std::rotl(b, 30), c, d};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += round[i];
}

// Computes the handshake's SHA-1. It is implemented here to keep OpenSSL out of the images.
std::string Sha1(std::string message) {
  const uint64_t bits = message.size() * 8;
  message += '\x80';
  while (message.size() % 64 != 56) message += '\0';
  message += ToBigEndian(bits, 8);
  std::array<uint32_t, 5> state = {0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
  for (size_t at = 0; at < message.size(); at += 64) MixSha1Block(message.substr(at, 64), state);
  std::string digest;
  for (const uint32_t word : state) digest += ToBigEndian(word, 4);
  return digest;
}

std::string Base64(const std::string& bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string group = bytes.substr(at, 3);
    const uint64_t bits = FromBigEndian(group) << (8 * (3 - group.size()));
    for (size_t i = 0; i < 4; ++i) {
      text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text;
}

struct Frame {
  uint8_t kind = 0;  // The first byte: the "final" bit and the opcode.
  std::string payload;
};

std::optional<Frame> ReadFrame(Connection& connection) {
  const std::optional<std::string> head = connection.Read(2);
  if (!head) return std::nullopt;
  uint64_t length = (*head)[1] & 0x7F;
  if (length >= 126) length = FromBigEndian(connection.Read(length == 126 ? 2 : 8).value_or(""));
  // Every frame from a client has a mask.
  const std::optional<std::string> mask = connection.Read(4);
  std::optional<std::string> payload = connection.Read(length);
  if (!mask || !payload) return std::nullopt;
  for (size_t i = 0; i < length; ++i) {
    (*payload)[i] = static_cast<char>((*payload)[i] ^ (*mask)[i % 4]);
  }
  return Frame{static_cast<uint8_t>((*head)[0]), *std::move(payload)};
}

bool WriteFrame(const Connection& connection, const Frame& frame) {
  const size_t size = frame.payload.size();
  std::string head = ToBigEndian(frame.kind, 1);
  if (size < 126) {
    head += ToBigEndian(size, 1);
  } else {
    head += size <= 0xFFFF ? '\x7E' + ToBigEndian(size, 2) : '\x7F' + ToBigEndian(size, 8);
  }
  return connection.Write(head + frame.payload);
}

}  // namespace

void EchoWebSocket(Connection& connection, const Request& request, int stop_fd) {
  const std::string accept =
      Base64(Sha1(request.Header("sec-websocket-key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
  connection.Write(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Accept: " +
      accept + "\r\n\r\n");
  while (connection.AwaitInput(stop_fd)) {
    std::optional<Frame> frame = ReadFrame(connection);
    if (!frame) return;
    if (frame->kind == (kFinal | kPong)) continue;
    if (frame->kind == (kFinal | kPing)) frame->kind = kFinal | kPong;
    if (!WriteFrame(connection, *frame) || frame->kind == (kFinal | kClose)) return;
  }
  constexpr int kGoingAway = 1001;
  WriteFrame(connection, {kFinal | kClose, ToBigEndian(kGoingAway, 2)});
}

}  // namespace uc::echo
