// The echo server's WebSocket support.
#pragma once

#include "tools/uc-lab/echo/connection.h"

namespace uc::echo {

// Accepts the upgrade, then sends each message back until the peer closes or `stop_fd` is readable.
void EchoWebSocket(Connection& connection, const Request& request, int stop_fd);

}  // namespace uc::echo
