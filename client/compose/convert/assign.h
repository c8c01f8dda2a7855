#pragma once

#include <string>

#include "client/compose/text/field.h"
#include "google/protobuf/message.h"

namespace uc::compose {

// Stores a canonical value in the message's field at `path`, such as container.user. The field's
// type must suit the value. A list is appended to the field, and a word selects the enum value of
// that name.
void Assign(const Field& value, const std::string& path, google::protobuf::Message& message);

}  // namespace uc::compose
