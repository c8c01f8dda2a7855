#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "machine/network/dns/message.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// Answers containers' questions for service names. NAME[.PROJECT.svc.internal] gives the service's
// address, while tasks.NAME and [rr.|nearest.|MACHINE.m.]NAME[.PROJECT].internal give its ready
// replicas. A name without a project is looked up in the client's own project, and a plain NAME
// then on the client's networks. Not thread-safe.
class ServiceZone {
 public:
  // `machine_id` is the id of this machine, whose replicas "nearest." lists first.
  ServiceZone(std::shared_ptr<const routes::RoutingTable> routes, std::string machine_id);

  // Returns the answer, or nothing if the question should be forwarded to the host's resolvers.
  std::optional<Answer> Resolve(const Question& question, Ipv4Address client);

 private:
  using Members = std::vector<routes::RoutingTable::Member>;

  // Handles a name outside the cluster. Returns nothing to have the query forwarded, or a refusal,
  // which makes Docker ask the container's next name server.
  std::optional<Answer> ResolveExternal(Ipv4Address client) const;

  // Answers for a name as a client of `project` writes it: the project's own name, or else the name
  // that one other project has on the client's networks. Returns nothing if there is neither.
  std::optional<Answer> ResolveShort(const std::string& project, const std::string& name,
                                     RecordType type, Ipv4Address client) const;
  // Answers for NAME.NETWORK, as Docker does.
  std::optional<Answer> ResolveWithNetwork(const std::string& project, const std::string& name,
                                           RecordType type, Ipv4Address client) const;

  // Answers for NAME or tasks.NAME. Returns nothing if the project has no such name.
  std::optional<Answer> ResolvePlain(const std::string& project, absl::string_view name,
                                     RecordType type, Ipv4Address client) const;

  // Like Select, in the project `home` or else in the project that the last label of `name` names.
  std::optional<Members> SelectFrom(const std::string& home, absl::string_view name,
                                    RecordType type);

  // Returns the replicas that `name` selects, in the order that its prefix asks for. Returns
  // nothing if the project has no such name.
  std::optional<Members> Select(const std::string& project, absl::string_view name,
                                RecordType type);

  std::shared_ptr<const routes::RoutingTable> routes_;
  std::string machine_id_;
  // How often each list of members has been asked for with "rr.", which decides its rotation.
  std::map<const Members*, size_t> rotations_;
};

}  // namespace uc::dns
