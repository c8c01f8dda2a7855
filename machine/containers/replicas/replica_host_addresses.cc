// The part of ReplicaHost that gives containers their addresses.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/replicas/address_pool.h"
#include "machine/containers/replicas/replica_host.h"
#include "proto/convert.h"
#include "resolver/joins.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kAddressRetryDelay = absl::Seconds(1);
// A start may be the last of hundreds that take turns with a few addresses.
constexpr absl::Duration kAddressTimeout = absl::Minutes(30);

}  // namespace

absl::StatusOr<Ipv4Address> ReplicaHost::TakeAddress() {
  // A joiner has the address of its owner.
  std::map<Ipv4Address, std::vector<Controller*>> holders;
  for (const auto& [name, controller] : controllers_) {
    if (const auto address = Ipv4Address::Parse(controller->address()); address.ok())
      holders[*address].push_back(controller.get());
  }
  std::set<Ipv4Address> used;
  std::map<Ipv4Address, absl::Time> idle;
  for (const auto& [address, controllers] : holders) {
    used.insert(address);
    absl::Time since = absl::InfinitePast();
    for (const Controller* controller : controllers)
      since = std::max(since, controller->address_idle_since());
    if (since != absl::InfiniteFuture() && address != options_.network.subnet.At(1))
      idle[address] = since;
  }
  UC_ASSIGN_OR_RETURN(
      const Ipv4Address address,
      PickAddress(options_.network.subnet, used, released_addresses_, idle, options_.now()));
  // The owner goes first. If it has just been started again, its joiners must keep the address.
  std::vector<Controller*>& losers = holders[address];
  std::partition(losers.begin(), losers.end(), [](const Controller* one) {
    return std::ranges::none_of(one->joins(), &v1::Join::network);
  });
  for (Controller* loser : losers) UC_RETURN_IF_ERROR(loser->ReleaseAddress());
  return address;
}

absl::Status ReplicaHost::RenewAddress(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  Controller& controller = *controllers_.at(name);
  v1::LocalReplica record = controller.record();
  if (JoinsNetwork(record.replica())) {
    UC_RETURN_IF_ERROR(BindToOwners(record));
    return controller.SetAddress(record.address());
  }
  UC_ASSIGN_OR_RETURN(const Ipv4Address address, TakeAddress());
  return controller.SetAddress(address.ToString());
}

Controller::Result ReplicaHost::PendingIfNoAddress(Controller::Result result,
                                                   const Cancellation& cancellation) {
  if (!IsAddressShortage(result.status()) || !cancellation.Sleep(kAddressRetryDelay)) return result;
  v1::CommandResult waiting;
  waiting.set_detail("waiting for a free address");
  waiting.set_failure(absl::StrCat("could not start: ", result.status().message()));
  *waiting.mutable_pending()->mutable_allowance() = ToProto(kAddressTimeout);
  return waiting;
}

}  // namespace uc::replicas
