// What a service's containers share with the containers of other services: namespaces and volumes.
// The service that asks for this is the joiner, and the other one is the owner.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "uc/v1/replica.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// In `network_mode`, `pid` and `ipc`, the owner's name follows this prefix.
inline constexpr char kServicePrefix[] = "service:";

// Returns the service that a `network_mode`, `pid` or `ipc` names, or an empty string.
std::string JoinedService(const std::string& mode);

// Returns one join for each of the service's owners, sorted by service. No join names a replica.
std::vector<v1::Join> JoinsOf(const v1::ServiceSpec& spec);

// Returns whether the joiner can run only while the owner does.
bool SharesNamespace(const v1::Join& join);

// Returns whether the replica has another replica's network, and so that replica's address.
bool JoinsNetwork(const v1::Replica& replica);

// Returns whether the service starts only once `other` has passed its health check.
bool AwaitsHealthOf(const v1::ServiceSpec& spec, const std::string& other);

// Returns what is shared, as a phrase such as "the network".
std::string DescribeShared(const v1::Join& join);

// Checks the names of the owners, and refuses the settings that only a network's owner can have.
absl::Status ValidateJoins(const v1::ServiceSpec& spec);

// Checks that Docker accepts the name, and that it cannot be the name of a replica.
absl::Status ValidateContainerName(const std::string& name);

}  // namespace uc
