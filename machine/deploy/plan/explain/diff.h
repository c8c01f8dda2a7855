// Compares specs field by field.
#pragma once

#include <vector>

#include "machine/deploy/plan/explain/known_secrets.h"
#include "uc/v1/plan.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc::plan {

// Returns every field that differs between two specs, or between two spec parts of one type, sorted
// by name. An empty result means that the two have the same effect: the order of ports, aliases,
// networks and machines does not count, and nor do the files that first fill a volume. Values that
// may be secret are hidden.
std::vector<v1::FieldChange> Diff(const google::protobuf::Message& before,
                                  const google::protobuf::Message& after);

// Writes into the fields of `change` the commands, snippets, variables and labels that differ
// between the two specs, in place of "(hidden)". A secret stays hidden. A field that `change` lacks
// is added.
void ShowValues(const v1::ServiceSpec& before, const v1::ServiceSpec& after,
                const KnownSecrets& secrets, v1::ServiceChange& change);

}  // namespace uc::plan
