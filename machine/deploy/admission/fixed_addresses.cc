#include "machine/deploy/admission/fixed_addresses.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/ipv4.h"
#include "base/status.h"
#include "machine/deploy/admission/network_members.h"

namespace uc::admission {
namespace {

struct AddressUse {
  const NetworkMember* member;
  std::string network;
};
using AddressUses = std::multimap<Ipv4Address, AddressUse>;

void AddUses(const std::vector<NetworkMember>& members, AddressUses& uses) {
  for (const NetworkMember& member : members) {
    const auto& attachments = member.spec->attachments();
    for (const std::string& network : member.networks) {
      if (!attachments.contains(network)) continue;
      const auto address = Ipv4Address::Parse(attachments.at(network).ipv4_address());
      if (address.ok()) uses.emplace(*address, AddressUse{&member, network});
    }
  }
}

// Returns the line that gives a service the first unused address from `address` on.
std::string LineFrom(Ipv4Address address, const AddressUses& uses) {
  while (uses.contains(address) || address.bits % 256 <= 1 || address.bits % 256 == 255)
    ++address.bits;
  return absl::StrCat("`ipv4_address: ", address.ToString(), "`");
}

absl::Status CheckOutside(const Ipv4Prefix& cluster, Ipv4Address address, const AddressUses& uses) {
  if (!cluster.Contains(address)) return absl::OkStatus();
  // The advice keeps the address's last byte, in 172.30.0.0/24 or else in 192.168.30.0/24.
  Ipv4Address other = {0xac1e0000 | (address.bits & 0xff)};
  if (cluster.Contains(other)) other = {0xc0a81e00 | (address.bits & 0xff)};
  return absl::FailedPreconditionError(
      absl::StrCat("its ipv4_address ", address.ToString(), " lies in the cluster's own network, ",
                   cluster.ToString(), "\nWrite one outside it, such as ", LineFrom(other, uses),
                   ", and give that to its callers"));
}

absl::Status CheckUnused(Ipv4Address address, const AddressUse& own, const AddressUses& uses) {
  for (auto [entry, end] = uses.equal_range(address); entry != end; ++entry) {
    const NetworkMember& other = *entry->second.member;
    const bool same_project = other.project == own.member->project;
    if (&other == own.member || (!same_project && entry->second.network != own.network)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("its ipv4_address ", address.ToString(), " is also that of ", other.Name(),
                     " on the network ", entry->second.network, "\nWrite another, such as ",
                     LineFrom(address, uses),
                     same_project && !other.deployed
                         ? absl::StrCat(", or remove that service: uc rm ", other.Name())
                         : ""));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckFixedAddresses(const store::ClusterView& view, const v1::Deployment& deployment) {
  const std::vector<NetworkMember> own = MembersAfter(view, deployment);
  AddressUses uses;
  AddUses(own, uses);
  if (uses.empty()) return absl::OkStatus();
  const std::vector<NetworkMember> others = MembersOfOtherProjects(view, deployment.project());
  AddUses(others, uses);
  const absl::StatusOr<Ipv4Prefix> cluster = Ipv4Prefix::Parse(view.settings.Get("").network());
  for (const auto& [address, use] : uses) {
    if (!use.member->deployed) continue;
    absl::Status status = cluster.ok() ? CheckOutside(*cluster, address, uses) : absl::OkStatus();
    status.Update(CheckUnused(address, use, uses));
    UC_RETURN_IF_ERROR(Annotate(status, "service " + use.member->spec->name()));
  }
  return absl::OkStatus();
}

}  // namespace uc::admission
