#include "machine/network/dns/message_channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "machine/host/process/await_ready.h"

namespace uc::dns {
namespace {

// Over TCP, each message is preceded by its length.
constexpr size_t kLengthBytes = 2;

size_t LengthAtStartOf(const std::string& stream) {
  return static_cast<size_t>(static_cast<uint8_t>(stream[0])) << 8 |
         static_cast<uint8_t>(stream[1]);
}

}  // namespace

bool MessageChannel::Send(absl::string_view message, absl::Time deadline) {
  std::string bytes;
  if (transport_ == Transport::kTcp) {
    bytes = {static_cast<char>(message.size() >> 8), static_cast<char>(message.size())};
  }
  bytes.append(message.data(), message.size());
  while (!bytes.empty()) {
    const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.erase(0, sent);
    } else if (errno != EAGAIN ||
               !process::AwaitReady(socket_.get(), POLLOUT, stop_event_, deadline)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> MessageChannel::Receive(absl::Time deadline) {
  if (transport_ == Transport::kUdp) {
    if (!ReadMore(deadline)) return std::nullopt;
    return std::exchange(received_, "");
  }
  while (received_.size() < kLengthBytes ||
         received_.size() < kLengthBytes + LengthAtStartOf(received_)) {
    if (!ReadMore(deadline)) return std::nullopt;
  }
  std::string message = received_.substr(kLengthBytes, LengthAtStartOf(received_));
  received_.erase(0, kLengthBytes + message.size());
  return message;
}

bool MessageChannel::ReadMore(absl::Time deadline) {
  std::array<char, UINT16_MAX> buffer;
  while (process::AwaitReady(socket_.get(), POLLIN, stop_event_, deadline)) {
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return false;
    received_.append(buffer.data(), count);
    return true;
  }
  return false;
}

}  // namespace uc::dns
