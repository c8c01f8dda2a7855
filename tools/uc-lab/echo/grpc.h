// The echo server's gRPC support.
#pragma once

#include <string_view>

#include "tools/uc-lab/echo/connection.h"

namespace uc::echo {

// Speaks just enough HTTP/2 to answer each call, whatever its method, with one gRPC message that
// holds `text`. The caller must already have read the first line of the client's preface.
void ServeGrpc(Connection& connection, std::string_view text, int stop_fd);

}  // namespace uc::echo
