// An event as `uc events --format json` prints it, and as a webhook posts it.
#pragma once

#include <string>

#include "uc/v1/event.pb.h"

namespace uc {

// Such as "container" and "MANIFEST_PULLED". A value of a newer release is "unknown", "UNKNOWN".
std::string KindWord(v1::Event::Kind kind);
std::string StatusWord(v1::Event::Status status);

// One line of ASCII, with no line break.
std::string EventJson(const v1::Event& event);

}  // namespace uc
