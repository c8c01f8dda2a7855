#pragma once

#include <vector>

#include "uc/v1/plan.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// Every field that differs between two specs, or two like parts of specs, by name. None means that
// they are the same in effect: the order of ports, aliases, networks and machines has none, nor has
// a volume's seed. Values that may be secret are hidden.
std::vector<v1::FieldChange> Diff(const google::protobuf::Message& before,
                                  const google::protobuf::Message& after);

}  // namespace uc
