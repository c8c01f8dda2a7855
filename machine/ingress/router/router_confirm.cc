// The part of Router that tells a rollout when a change of routes has taken effect here.

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/ingress/router/router.h"
#include "machine/ingress/router/sliced_wait.h"
#include "resolver/port_syntax.h"

namespace uc::router {
namespace {

// This timeout is longer than it takes to notice that the store is gone.
constexpr absl::Duration kObservationTimeout = absl::Seconds(15);
constexpr char kStillRouted[] = "it still routed to a replica";

bool ServesSite(const v1::Replica& replica) { return std::ranges::any_of(replica.ports(), IsHttp); }

bool IsRoutedTo(const routes::RoutingTable& routes, const v1::Replica& replica,
                const std::string& address) {
  const auto* members = routes.Find(replica.project(), absl::AsciiStrToLower(replica.service()));
  return members != nullptr &&
         std::ranges::any_of(*members, [&](const routes::RoutingTable::Member& member) {
           return member.address.ToString() == address;
         });
}

}  // namespace

absl::StatusOr<std::string> Router::Confirm(const Confirmation& confirmation) {
  Refresh();
  std::vector<v1::Replica> routed;
  std::map<std::string, Ipv4Address> draining;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const std::string& name : confirmation.routed) routed.push_back(view.replicas.Get(name));
    for (const std::string& name : confirmation.drain) {
      const auto address = Ipv4Address::Parse(
          view.statuses.Get(store::keys::StatusId(view.replicas.Get(name))).address());
      if (address.ok()) draining[name] = *address;
    }
  });
  std::shared_ptr<proxy::Ingress> ingress;
  {
    const absl::MutexLock lock(&mutex_);
    // An ingress that never started routes nothing, and must not block every deploy in the cluster.
    ingress = ingress_;
  }
  for (const v1::Replica& replica : routed) UC_RETURN_IF_ERROR(CheckRouted(replica, ingress.get()));
  if (!confirmation.await_drain) return "";
  const absl::Time deadline = absl::Now() + confirmation.timeout;
  // A replica that an undo or `uc start` has given its routes back would never drain.
  bool routed_again = false;
  const auto addresses = [&] {
    std::vector<Ipv4Address> left;
    for (const auto& entry : draining) {
      const v1::Replica replica = mirror_.Read(
          [&](const store::ClusterView& view) { return view.replicas.Get(entry.first); });
      const absl::MutexLock lock(&mutex_);
      if (replica.phase() == v1::Replica::PHASE_ROUTED &&
          IsRoutedTo(*routes_, replica, entry.second.ToString())) {
        routed_again = true;
      } else {
        left.push_back(entry.second);
      }
    }
    return left;
  };
  absl::Status drain_status =
      WaitInSlices(deadline, *confirmation.cancellation,
                   [&](absl::Time until) { return packets_.AwaitDrain(addresses(), until); });
  // A snippet can lead to any replica, so only the ingress knows which addresses it has served.
  if (ingress != nullptr && (!draining.empty() || std::ranges::any_of(routed, ServesSite))) {
    drain_status.Update(WaitInSlices(deadline, *confirmation.cancellation, [&](absl::Time until) {
      return ingress->AwaitDrain(addresses(), until);
    }));
  }
  if (absl::IsDeadlineExceeded(drain_status)) {
    if (confirmation.timeout == absl::ZeroDuration()) return "requests were still open";
    return "requests were still open after " + absl::FormatDuration(confirmation.timeout);
  }
  UC_RETURN_IF_ERROR(drain_status);
  return routed_again ? kStillRouted : "";
}

absl::Status Router::CheckRouted(const v1::Replica& replica, proxy::Ingress* ingress) const {
  std::vector<routes::RoutingTable::Port> forwarded;
  for (const v1::PortSpec& port : replica.ports()) {
    if (IsForwarded(port)) forwarded.push_back(PortOf(port));
    if (IsHttp(port) && ingress != nullptr && !ingress->Listens(PublishedPort(port))) {
      return absl::UnavailableError(absl::StrCat(
          "the ingress cannot open port ", PublishedPort(port), ": ", IngressStatus().message()));
    }
  }
  if (ingress != nullptr)
    UC_RETURN_IF_ERROR(ingress->ServiceStatus(replica.project(), replica.service()));
  return Annotate(packets_.Check(forwarded), "its ports or networks cannot be set up");
}

absl::StatusOr<std::string> Router::ConfirmOnceObserved(const std::vector<std::string>& replicas,
                                                        bool routed, absl::Duration drain_time) {
  std::vector<std::pair<v1::Replica, std::string>> addressed;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const std::string& name : replicas) {
      const v1::Replica& replica = view.replicas.Get(name);
      addressed.emplace_back(replica, view.statuses.Get(store::keys::StatusId(replica)).address());
    }
  });
  // A replica with no network has no address, and is never routed.
  std::erase_if(addressed, [](const auto& one) { return one.second.empty(); });
  const auto change_observed = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return std::ranges::all_of(addressed, [&](const auto& one) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return IsRoutedTo(*routes_, one.first, one.second) == routed;
    });
  };
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [replica, address] : addressed) awaited_machines_.insert(replica.machine_id());
  }
  prober_->Wake();
  const bool in_time =
      mutex_.LockWhenWithTimeout(absl::Condition(&change_observed), kObservationTimeout);
  mutex_.Unlock();
  if (!in_time) return routed ? "it has no route to a replica yet" : kStillRouted;
  if (routed) return Confirm({.routed = replicas});
  return Confirm({.drain = replicas, .timeout = drain_time});
}

}  // namespace uc::router
