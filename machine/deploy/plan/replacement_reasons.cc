#include "machine/deploy/plan/replacement_reasons.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "google/protobuf/util/message_differencer.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/plan/relocation.h"
#include "machine/deploy/plan/suspension.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

using Ports = google::protobuf::RepeatedPtrField<v1::PortSpec>;
using Names = google::protobuf::RepeatedPtrField<std::string>;

constexpr char kRestartReason[] = "it is stopped; starting it again";

std::set<std::string> PortSet(const Ports& ports, bool host) {
  std::set<std::string> set;
  for (const v1::PortSpec& port : ports) {
    if (IsHostPort(port) == host) set.insert(FormatPort(port));
  }
  return set;
}

bool SameNames(const Names& a, const Names& b) {
  return std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
}

bool SameAttachments(const v1::Replica& replica, const v1::ServiceSpec& spec) {
  return replica.attachments().size() == spec.attachments().size() &&
         std::all_of(spec.attachments().begin(), spec.attachments().end(), [&](const auto& entry) {
           const auto had = replica.attachments().find(entry.first);
           return had != replica.attachments().end() &&
                  had->second.ipv4_address() == entry.second.ipv4_address() &&
                  SameNames(had->second.aliases(), entry.second.aliases());
         });
}

std::string WhyNotServing(const ObservedReplica& replica, const v1::ServiceSpec& spec) {
  switch (replica.state) {
    case v1::ReplicaStatus::STATE_UNHEALTHY:
      return "it is unhealthy";
    case v1::ReplicaStatus::STATE_RESTARTING:
    case v1::ReplicaStatus::STATE_STOPPING:
    case v1::ReplicaStatus::STATE_STOPPED:
    case v1::ReplicaStatus::STATE_MISSING:
      return "it is not running";
    case v1::ReplicaStatus::STATE_COMPLETED:
      return replica.replica.ports().empty() && !spec.always_restart() ? "" : "it is not running";
    default:
      return "";
  }
}

}  // namespace

bool ReplacementReasons::IsStageTarget(const ObservedReplica& replica) const {
  if (replica.replica.role() != v1::Replica::ROLE_SERVER) return false;
  if (desired_.kind == DesiredState::kUndo) return replica.committed;
  return desired_.kind == DesiredState::kResume && replica.replica.revision() == desired_.revision;
}

std::string ReplacementReasons::WhyReplace(const ObservedReplica& replica,
                                           const ObservedMachine& machine) {
  if (desired_.kind == DesiredState::kUndo) return IsStageTarget(replica) ? "" : "undoing";
  // A stopped replica with data on an unavailable machine stays stopped. Its data is worth waiting
  // for, and must not block a deploy of the project's other services.
  const bool out_of_reach =
      !machine.available() && !AffinityOf(*replica.container, replica.writable_volumes).empty();
  const bool restarts = replica.suspended && !StaysStopped(desired_, service_) && !out_of_reach;
  if (IsStageTarget(replica) && restarts) return kRestartReason;
  if (IsStageTarget(replica)) return machine.available() ? "" : "it could not be watched";
  if (std::string changed = ChangedSettings(replica); !changed.empty()) return changed;
  if (!service_.recreate_reason.empty()) return service_.recreate_reason;
  if (desired_.outgoing.contains(replica.replica.name())) return "as planned";
  // An uncommitted replica may be the one that failed, and be between two crashes just now.
  if (!replica.committed) return "its rollout was not committed";
  // A later stage makes no change that the plan did not show.
  if (desired_.kind != DesiredState::kUpdate) return "";
  if (replica.suspended) return restarts ? kRestartReason : "";
  return WhyNotServing(replica, *service_.spec);
}

bool ReplacementReasons::RoutesDiffer(const ObservedReplica& replica) const {
  const v1::ServiceSpec& spec = *service_.spec;
  return PortSet(replica.replica.ports(), false) != PortSet(spec.ports(), false) ||
         !SameNames(replica.replica.aliases(), spec.aliases()) ||
         !SameNames(replica.replica.networks(), spec.networks()) ||
         replica.replica.container_name() != spec.container_name() ||
         !SameAttachments(replica.replica, spec) || replica.replica.internal() != spec.internal() ||
         replica.caddyfile != spec.caddyfile() || replica.endpoint_mode != spec.endpoint_mode() ||
         !google::protobuf::util::MessageDifferencer::Equals(replica.http, spec.http());
}

std::string ReplacementReasons::ChangedSettings(const ObservedReplica& replica) {
  const v1::ServiceSpec& spec = *service_.spec;
  const auto [known, added] = differences_.try_emplace(replica.container.get());
  if (added) {
    for (const v1::FieldChange& change : Diff(*replica.container, spec.container())) {
      known->second.insert(change.field().substr(0, change.field().find('.')));
    }
  }
  std::set<std::string> fields = known->second;
  const Ports& had = replica.replica.ports();
  if (PortSet(had, true) != PortSet(spec.ports(), true)) fields.insert("host ports");
  // A new container port needs a new container, because only a start checks that anything listens
  // on the port.
  for (const v1::PortSpec& port : spec.ports()) {
    const auto same = [&](const v1::PortSpec& old) {
      return old.container_port() == port.container_port();
    };
    if ((!IsHostPort(port) && port.container_port() != 0 && std::ranges::none_of(had, same)) ||
        (IsHttp(port) && replica.idle_ports.contains(port.container_port()))) {
      fields.insert("container ports");
    }
  }
  return fields.empty() ? "" : absl::StrJoin(fields, ", ") + " changed";
}

}  // namespace uc::plan
