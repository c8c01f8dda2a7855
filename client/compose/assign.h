#pragma once

#include <string>

#include "client/compose/field.h"
#include "google/protobuf/message.h"

namespace uc::compose {

// Puts a canonical value into the field at `path`, such as container.user, whose type must suit it.
// A list adds to the field, and a word picks the enum's value of that name.
void Assign(const Field& value, const std::string& path, google::protobuf::Message& message);

}  // namespace uc::compose
