// Says which machines a change of the store concerns. A write announces itself on topics, such as a
// network, and a mirror sleeps through the writes that are on none of its machine's topics.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"

namespace uc::store {

// The start of the keys that stand for topics. They have no value and no table.
inline constexpr char kTopicPrefix[] = "topics/";

using Topics = std::set<std::string>;

// Returns the topics of the machines that can send traffic to the service, or get some from it.
Topics TopicsOfService(const ClusterView& view, const std::string& project,
                       const std::string& service);

// Adds those topics as far as one replica shows them.
void AddTopicsOfReplica(const v1::Replica& replica, Topics& topics);

// Returns the ids of the active machines, live or not, that route to a service with these topics.
std::set<std::string> AudienceOf(const ClusterView& view, const Topics& topics);

// Returns the ids of the machines with a replica that the machine routes to, or nullopt if it may
// route to any.
std::optional<std::set<std::string>> MachinesCalledBy(const ClusterView& view,
                                                      const std::string& machine_id);

// Returns whether so many machines lack a lease that the fault is rarely theirs. Their leases then
// come and go in bursts, and a reaction to each would keep the cluster from recovering.
bool HasLostManyLeases(const ClusterView& view);

// Adds to the transaction a write to the key of each topic that the transaction concerns.
void AnnounceOnTopics(const ClusterView& view, const Codec& codec, Transaction& transaction);

// Returns the prefixes of the keys whose changes the machine must learn of at once. The result is
// empty if that goes for all keys.
std::vector<std::string> WatchedPrefixes(const ClusterView& view, const std::string& machine_id);

}  // namespace uc::store
