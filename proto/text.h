// Makes arbitrary bytes safe for a Protobuf string field.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace uc {

// Replaces each byte that is not valid UTF-8 with a question mark. Text from outside needs this
// before it goes into a string field, because one bad byte makes the whole message unreadable.
std::string ValidUtf8(absl::string_view text);

}  // namespace uc
