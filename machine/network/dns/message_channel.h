// Sends and receives DNS messages on non-blocking sockets, with deadlines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "machine/network/dns/message.h"

namespace uc::dns {

// Sends and receives whole DNS messages on one connected, non-blocking socket. A call fails on a
// socket error, at its deadline, or once `stop_event` is readable. `stop_event` must outlive the
// channel. Not thread-safe.
class MessageChannel {
 public:
  MessageChannel(Fd socket, Transport transport, const Fd& stop_event)
      : socket_(std::move(socket)), transport_(transport), stop_event_(stop_event) {}

  bool Send(absl::string_view message, absl::Time deadline);
  std::optional<std::string> Receive(absl::Time deadline);

 private:
  // Appends what arrives next to `received_`.
  bool ReadMore(absl::Time deadline);

  Fd socket_;
  Transport transport_;
  const Fd& stop_event_;
  std::string received_;
};

}  // namespace uc::dns
