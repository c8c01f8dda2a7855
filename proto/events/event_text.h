// Formats an event as `uc events --format json` prints it, and as a webhook posts it.
#pragma once

#include <string>

#include "uc/v1/event.pb.h"

namespace uc {

// Returns the kind in lower case, such as "container". A kind from a newer release is "unknown".
std::string KindWord(v1::Event::Kind kind);
// Returns the status in upper case, such as "MANIFEST_PULLED". A status from a newer release is
// "UNKNOWN".
std::string StatusWord(v1::Event::Status status);

// Returns the event as one line of ASCII JSON, with no line break.
std::string EventJson(const v1::Event& event);

}  // namespace uc
