// Turns an HTTP/1.1 response into the last one on its connection, as a proxy would, but inside the
// packet that carries its head. No length changes, so TCP's sequence numbers stay right.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::firewall {

// Returns the start of a response with "Connection: close" in the place of its header Connection,
// or else of Keep-Alive, Date or Server. An interim response, a malformed one, or one that has no
// room, is unchanged.
std::string WithConnectionClose(absl::string_view response);

// Applies WithConnectionClose to the payload of an IPv4 packet of TCP, which may have been cut
// short. Returns a whole packet with its TCP checksum, or nothing if the headers are damaged.
std::optional<std::string> PacketWithConnectionClose(absl::string_view packet);

}  // namespace uc::firewall
