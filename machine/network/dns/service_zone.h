#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "machine/network/dns/zone.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// The names that containers use: NAME, and [rr.|nearest.|MACHINE.m.]NAME[.PROJECT].internal.
class ServiceZone final : public Zone {
 public:
  // `machine_id` is this machine's.
  ServiceZone(std::shared_ptr<const RoutingTable> routes, std::string machine_id);

  std::optional<DnsAnswer> Resolve(const DnsQuestion& question, Ipv4Address asker) override;

 private:
  using Members = std::vector<RoutingTable::Member>;

  // For a name that is not the cluster's. A refusal has Docker ask the container's next server.
  std::optional<DnsAnswer> Elsewhere(Ipv4Address asker) const;

  const Members* Find(const std::string& project, absl::string_view name) const;

  // Understands the prefixes. Returns nothing if the project has no such name.
  std::optional<Members> Select(const std::string& project, absl::string_view name, DnsType type);

  std::shared_ptr<const RoutingTable> routes_;
  std::string machine_id_;
  // How often each list has been asked for with "rr.".
  std::map<const Members*, size_t> turns_;
};

}  // namespace uc
