// Ports as `x-ports` and `uc run -p` write them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// InvalidArgument quotes the text and says which part is wrong.
absl::StatusOr<v1::PortSpec> ParsePort(absl::string_view text);

// ParsePort reads the result back as `port`.
std::string FormatPort(const v1::PortSpec& port);

bool IsHttp(const v1::PortSpec& port);

// `published_port`, or what zero stands for.
uint16_t PublishedPort(const v1::PortSpec& port);

}  // namespace uc
