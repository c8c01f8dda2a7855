// Finds the services of a project that need each other on one machine, as Docker Compose has them.
// A join says so outright, and is always kept. A host tie is only likely, so it yields to data and
// to placement rules, and never moves a replica that runs.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// The specs of a project, by service.
using SpecMap = std::map<std::string, const v1::ServiceSpec*>;

// Returns the specs that the project has once the desired state is reached.
SpecMap SpecsAfter(const DesiredState& desired, const ClusterState& observed);

bool UsesDockerSocket(const v1::ContainerSpec& container);

// Says that the service `user` may look for the service `used` on its own machine.
struct HostTie {
  enum Kind : uint8_t {
    // The user has Docker's socket, and so sees the containers of its machine.
    kSocket,
    // The user reaches its machine's own addresses, where the other service has ports.
    kHostPort,
  };
  bool operator==(const HostTie&) const = default;

  Kind kind;
  std::string user;
  std::string used;
};

// A global service is on every machine, and so has no host ties.
std::vector<HostTie> ListHostTies(const SpecMap& specs);

// Links between replicas, or between services, by their names. Each is held in both directions.
using Links = std::map<std::string, std::set<std::string>>;

void LinkBothWays(const std::string& one, const std::string& other, Links& links);
// Links the replica to each of its owners, apart from jobs.
void LinkToOwners(const v1::Replica& joiner, Links& links);

// Answers questions about the ties of one project. The specs must outlive it.
class Ties {
 public:
  using Specs = std::vector<const v1::ServiceSpec*>;

  // `replicas` tell which of the joins have been made already.
  explicit Ties(SpecMap specs,
                const std::map<std::string, std::vector<ObservedReplica>>& replicas = {});

  const SpecMap& specs() const { return specs_; }
  // Returns whether the service has any join or host tie, on either side.
  bool IsTied(const std::string& service) const { return all_.contains(service); }

  // Each of these returns the other services that the service is linked to, directly or through
  // others: by joins, by joins that replicas have made already, and by joins or host ties.
  Specs Partners(const std::string& service) const { return Linked(service, joins_); }
  Specs JoinedPartners(const std::string& service) const { return Linked(service, joined_); }
  Specs Group(const std::string& service) const { return Linked(service, all_); }

  // Returns the services that share a namespace of the service, directly or through others.
  Specs NamespaceJoiners(const std::string& service) const { return Linked(service, joiners_); }
  // Returns the services whose namespaces the service shares, directly or through others.
  Specs NamespaceOwners(const std::string& service) const { return Linked(service, owners_); }

  const std::vector<HostTie>& host_ties() const { return host_ties_; }

 private:
  Specs Linked(const std::string& service, const Links& links) const;

  const SpecMap specs_;
  const std::vector<HostTie> host_ties_;
  // The first three hold each link in both directions.
  Links joins_;
  Links joined_;
  Links all_;
  Links joiners_;
  Links owners_;
};

}  // namespace uc::plan
