#include "machine/deploy/plan/replica_records.h"

#include <utility>

#include "resolver/http_options.h"

namespace uc::plan {

v1::Replica NewReplica(const ServicePlan& service, const ReplicaOp& op, const Scheduler& scheduler,
                       std::string label) {
  const DesiredService& desired = *service.desired;
  v1::Replica replica;
  replica.set_name(
      NewReplicaName(scheduler.desired(), desired, op, scheduler.state(), std::move(label)));
  replica.set_project(scheduler.desired().project);
  replica.set_service(desired.name);
  replica.set_slot(op.slot);
  replica.set_revision(desired.revision);
  replica.set_machine_id(op.machine->id);
  replica.set_image(desired.spec->container().image());
  replica.mutable_joins()->Add(op.joins.begin(), op.joins.end());
  replica.set_container_name(desired.spec->container_name());
  replica.set_compose_labels(true);
  return replica;
}

void SetRoutes(const DesiredService& service, v1::Replica& replica) {
  const v1::ServiceSpec& spec = *service.spec;
  *replica.mutable_ports() = spec.ports();
  *replica.mutable_aliases() = spec.aliases();
  *replica.mutable_attachments() = spec.attachments();
  *replica.mutable_networks() = spec.networks();
  replica.set_internal(spec.internal());
  replica.set_container_name(spec.container_name());
  replica.set_snippet_revision(HasRouteSettings(spec) ? service.revision : 0);
}

}  // namespace uc::plan
