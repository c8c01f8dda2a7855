#pragma once

#include <vector>

#include "uc/v1/plan.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// Every field that differs, by name. None means that the specs are the same in effect; the order
// of ports, aliases and machines has none. Environment values are hidden.
std::vector<v1::FieldChange> Diff(const v1::ServiceSpec& before, const v1::ServiceSpec& after);
std::vector<v1::FieldChange> Diff(const v1::ContainerSpec& before, const v1::ContainerSpec& after);

}  // namespace uc
