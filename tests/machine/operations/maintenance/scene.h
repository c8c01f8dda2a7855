#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/plan.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/repair_policy.h"

namespace uc::testing {

using Lines = std::vector<std::string>;

// A cluster view for tests to edit, with helpers that plan against it. It holds the project "shop"
// at revision 1, on machines whose names are their ids.
struct Scene {
  explicit Scene(int machines) {
    view.connected = true;
    for (int n = 1; n <= machines; ++n) {
      const std::string name = absl::StrCat("m", n);
      Machine(name).set_id(name);
      Machine(name).set_name(name);
      Machine(name).set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
      view.live.rows[name];
    }
  }

  v1::Machine& Machine(const std::string& name) { return view.machines.rows[name].value; }

  void Run(const v1::ServiceSpec& spec, const Lines& machines) {
    view.projects.rows["shop"].value.set_revision(1);
    (*view.projects.rows["shop"].value.mutable_services())[spec.name()] = 1;
    view.specs.rows[store::keys::SpecId("shop", 1, spec.name())].value = spec;
    for (size_t slot = 1; slot <= machines.size(); ++slot) {
      const std::string name = absl::StrCat("shop.", spec.name(), ".", slot, ".r1");
      v1::Replica& replica = view.replicas.rows[name].value;
      replica.set_name(name);
      replica.set_project("shop");
      replica.set_service(spec.name());
      replica.set_slot(slot);
      replica.set_revision(1);
      replica.set_machine_id(machines[slot - 1]);
      replica.set_phase(v1::Replica::PHASE_ROUTED);
      *replica.mutable_ports() = spec.ports();
      StatusOf(name).set_name(name);
      StatusOf(name).set_state(v1::ReplicaStatus::STATE_RUNNING);
    }
  }

  v1::ReplicaStatus& StatusOf(const std::string& replica) {
    return view.statuses.rows[store::keys::StatusId(view.replicas.Get(replica))].value;
  }

  v1::RolloutRecord& Rollout() {
    v1::RolloutRecord& record = view.rollouts.rows[store::keys::RevisionId("shop", 2)].value;
    record.set_project("shop");
    record.set_revision(2);
    return record;
  }

  void Pause() {
    Rollout().set_finished(true);
    Rollout().mutable_outcome()->set_result(v1::Outcome::RESULT_PAUSED);
  }

  rollout::ClusterSnapshot TakeSnapshot() const {
    rollout::ClusterSnapshot snapshot;
    for (const auto& [id, live] : view.live.rows) {
      v1::MachineReply reply;
      reply.set_machine_id(id);
      auto& report = *reply.mutable_payload()->mutable_inspect_replicas();
      for (const auto& [key, status] : view.statuses.Under(id + "/"))
        *report.add_replicas() = status.value;
      for (const auto& [key, location] : view.volume_locations.rows) {
        if (location.value.machine_id() == id) report.add_volumes(location.value.volume());
      }
      snapshot.Add(reply);
    }
    return snapshot;
  }

  plan::ClusterState Observed() const { return rollout::Observe(view, TakeSnapshot(), "shop"); }

  void AddVolumeLocation(const std::string& volume, const std::string& machine) {
    v1::VolumeLocation& location =
        view.volume_locations.rows[store::keys::VolumeLocationId(volume, machine)].value;
    location.set_volume(volume);
    location.set_machine_id(machine);
  }

  // Plans the deployment, and returns each move as "~web/1 m2", or the error.
  std::string Moves(v1::Deployment deployment) const {
    for (const std::string& name : deployment.restore())
      *deployment.add_services() = view.specs.Get(store::keys::SpecId("shop", 1, name));
    deployment.clear_restore();
    const absl::StatusOr<v1::Plan> plan = plan::MakePlan(deployment, Observed());
    if (!plan.ok()) return std::string(plan.status().message());
    Lines lines;
    for (const v1::ServiceChange& service : plan->services()) {
      for (const v1::ReplicaChange& change : service.replica_changes()) {
        lines.push_back(absl::StrCat(std::string(1, "?+~->!"[change.action()]), service.service(),
                                     "/", change.slot(), " ", change.machine()));
      }
    }
    return absl::StrJoin(lines, ", ");
  }

  // Returns the moves of the repair that is proposed that many seconds from the beginning, or
  // "none".
  std::string RepairAt(int seconds) {
    decision = repair_policy.Evaluate(view, absl::FromUnixSeconds(seconds));
    return decision.repair ? Moves(*decision.repair) : "none";
  }

  store::ClusterView view;
  maintenance::RepairPolicy repair_policy{"m1"};
  maintenance::RepairPolicy::Decision decision;
};

}  // namespace uc::testing
