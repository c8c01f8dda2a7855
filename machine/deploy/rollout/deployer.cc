#include "machine/deploy/rollout/deployer.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "machine/cluster/secrets/fill.h"
#include "machine/cluster/secrets/secrets.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/damage.h"
#include "machine/cluster/store/migration.h"
#include "machine/deploy/admission/fixed_addresses.h"
#include "machine/deploy/admission/free_ports.h"
#include "machine/deploy/admission/missing_paths.h"
#include "machine/deploy/admission/ownership.h"
#include "machine/deploy/admission/service_addresses.h"
#include "machine/deploy/admission/shared_names.h"
#include "machine/deploy/admission/shared_networks.h"
#include "machine/deploy/plan/joiners.h"
#include "machine/deploy/plan/plan.h"
#include "machine/deploy/revisions/amendments.h"
#include "machine/deploy/revisions/revision_notices.h"
#include "machine/deploy/rollout/edit_preview.h"
#include "machine/deploy/rollout/journal.h"
#include "machine/deploy/rollout/leader_driver.h"
#include "machine/deploy/rollout/local_paths.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/deploy/rollout/targeted_plan.h"
#include "machine/ingress/snippets/checks.h"
#include "resolver/validate.h"

namespace uc::rollout {
namespace {

constexpr absl::Duration kSteeringTimeout = absl::Seconds(10);
constexpr absl::Duration kLeaderResponseTimeout = absl::Seconds(2);
constexpr int kMaxAdmissionAttempts = 10;
constexpr size_t kMaxIdempotencyKeyBytes = 128;

// Appends the message to `bytes`, with fields in order of number and maps in order of key. Two
// releases may serialize differently, which only costs a second plan.
void AppendDeterministic(const google::protobuf::Message& message, std::string& bytes) {
  google::protobuf::io::StringOutputStream sink(&bytes);
  google::protobuf::io::CodedOutputStream output(&sink);
  output.SetSerializationDeterministic(true);
  output.WriteVarint64(message.ByteSizeLong());
  message.SerializeWithCachedSizes(&output);
}

// A daemon that ignored a field would not run what the user asked for.
absl::Status RefuseUnknownFields(const v1::Deployment& deployment) {
  v1::Deployment known = deployment;
  known.DiscardUnknownFields();
  if (known.ByteSizeLong() == deployment.ByteSizeLong()) return absl::OkStatus();
  return absl::UnimplementedError(
      "the deployment has settings that this machine's daemon is too old for; run: uc machine "
      "upgrade");
}

absl::Status ValidateRelocation(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(RefuseUnknownFields(deployment));
  if (!deployment.services().empty() || !deployment.remove().empty() ||
      !deployment.patches().empty() || deployment.has_reversion() || deployment.skip_health()) {
    return absl::InvalidArgumentError("a relocation goes with `restore`, and with no other change");
  }
  return ValidateResolved(deployment);
}

plan::SpecMap CommittedSpecs(const store::ClusterView& view, const std::string& project) {
  return store::SpecsOf(view, project, view.projects.Get(project));
}

// Replaces the names in `restore` with the committed specs of those services.
absl::StatusOr<v1::Deployment> WithRestored(const store::ClusterView& view,
                                            v1::Deployment deployment) {
  const std::string& project = deployment.project();
  const plan::SpecMap specs = CommittedSpecs(view, project);
  for (const std::string& name : deployment.restore()) {
    const auto spec = specs.find(name);
    if (spec == specs.end()) {
      return absl::NotFoundError(absl::StrCat("the project ", project, " has no service ", name));
    }
    *deployment.add_services() = *spec->second;
    deployment.add_stay_stopped(name);
  }
  deployment.clear_restore();
  return deployment;
}

// Adds to a client's deployment what the store keeps for it, and validates the result.
absl::StatusOr<v1::Deployment> FillInFromStore(const store::ClusterView& view,
                                               const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(admission::CheckCheckout(view, deployment));
  UC_RETURN_IF_ERROR(admission::CheckDataOwners(view, deployment));
  UC_RETURN_IF_ERROR(admission::CheckMissingPaths(view, deployment));
  UC_ASSIGN_OR_RETURN(v1::Deployment filled, secrets::WithSecrets(view, deployment));
  UC_ASSIGN_OR_RETURN(filled, revisions::WithAmendments(view, std::move(filled)));
  UC_ASSIGN_OR_RETURN(filled, WithRestored(view, std::move(filled)));
  plan::AddJoiners(CommittedSpecs(view, filled.project()), filled);
  UC_RETURN_IF_ERROR(RefuseUnknownFields(filled));
  UC_RETURN_IF_ERROR(ValidateResolved(filled));
  UC_RETURN_IF_ERROR(admission::CheckFixedAddresses(view, filled));
  ResolveLocalPaths(view, filled);
  if (admission::AnyAwaitsFreePort(filled))
    UC_RETURN_IF_ERROR(admission::AssignFreePorts(view, ListClaims(view), filled));
  return filled;
}

// Returns the revision of the rollout that has the request's idempotency key, if there is one.
std::optional<uint64_t> FindByIdempotencyKey(const store::ClusterView& view,
                                             const v1::DeployRequest& request) {
  for (const auto& [id, row] : view.rollouts.Under(request.deployment().project() + "/")) {
    if (row.value.idempotency_key() == request.idempotency_key()) return row.value.revision();
  }
  return std::nullopt;
}

absl::StatusOr<v1::RolloutInfo> DescribeNamedRollout(const store::Mirror& mirror,
                                                     const v1::RolloutName& name) {
  return mirror.Read([&](const store::ClusterView& view) -> absl::StatusOr<v1::RolloutInfo> {
    UC_ASSIGN_OR_RETURN(const v1::RolloutRecord* record, FindRollout(view, name));
    return DescribeRollout(view, *record);
  });
}

// Returns the revision of the project's unfinished rollout, or zero if there is none.
uint64_t OpenRevision(const store::ClusterView& view, const std::string& project) {
  const v1::RolloutRecord* open = view.OpenRollout(project);
  return open == nullptr ? 0 : open->revision();
}

absl::Status CheckReadable(const store::Mirror& mirror, const std::string& project) {
  return mirror.Read(
      [&](const store::ClusterView& view) { return store::CheckProjectReadable(view, project); });
}

// Checks that the store has room for the writes. Removals and relocations add no specs, and go
// ahead however full the store is.
absl::Status CheckRoomFor(const store::ClusterView& view, const v1::Deployment& deployment,
                          const std::vector<store::Transaction>& prepared) {
  if (deployment.services().empty() || deployment.has_relocation()) return absl::OkStatus();
  int64_t growth = 0;
  for (const store::Transaction& writes : prepared) growth += store::GrowthOf(view, writes);
  return store::CheckCapacity(view, growth);
}

}  // namespace

Deployer::Deployer(store::Mirror& mirror, store::Session& session, peers::Peers& peers)
    : mirror_(mirror),
      session_(session),
      peers_(peers),
      takeover_worker_([this](const Cancellation&) {
        const absl::Status status = TakeOverLeaderless();
        LogIfError("taking over a rollout", status);
        return status.ok() ? absl::InfiniteDuration() : absl::Seconds(1);
      }),
      subscription_(mirror, {store::keys::kLocks, store::keys::kLive, store::keys::kEtcdMembers},
                    [this] { takeover_worker_.Wake(); }) {}

absl::StatusOr<v1::Plan> Deployer::MakePlan(const v1::Deployment& deployment,
                                            bool show_values) const {
  UC_ASSIGN_OR_RETURN(const v1::Deployment complete, CompleteDeployment(deployment));
  return PlanCompleted(complete, show_values);
}

absl::StatusOr<v1::Deployment> Deployer::CompleteDeployment(
    const v1::Deployment& deployment) const {
  UC_RETURN_IF_ERROR(mirror_.Read(store::CheckMachinesReadFormat));
  if (deployment.has_relocation()) {
    UC_RETURN_IF_ERROR(ValidateRelocation(deployment));
    return mirror_.Read(
        [&](const store::ClusterView& view) { return WithRestored(view, deployment); });
  }
  UC_ASSIGN_OR_RETURN(v1::Deployment complete, mirror_.Read([&](const store::ClusterView& view) {
    return FillInFromStore(view, deployment);
  }));
  UC_RETURN_IF_ERROR(snippets::AddSnippetSites(mirror_, peers_, complete));
  return complete;
}

absl::StatusOr<v1::Plan> Deployer::PlanCompleted(const v1::Deployment& deployment,
                                                 bool show_values) const {
  UC_RETURN_IF_ERROR(mirror_.Read([&](const store::ClusterView& view) {
    return store::CheckDeploymentReadable(view, deployment);
  }));
  plan::ClusterState observed;
  UC_ASSIGN_OR_RETURN(v1::Plan plan, MakeTargetedPlan(mirror_, peers_, deployment, observed));
  const uint64_t open = observed.rollout_open ? observed.next_revision - 1 : 0;
  if (!deployment.has_relocation()) {
    UC_RETURN_IF_ERROR(mirror_.Read([&](const store::ClusterView& view) {
      revisions::ExplainRevisions(view, deployment, plan);
      admission::AddLostNetworkNotice(view, deployment, plan);
      return admission::CheckSharedNames(view, deployment, plan);
    }));
  }
  plan.set_open_rollout(open);
  if (open == 0) {
    if (!deployment.has_relocation())
      UC_RETURN_IF_ERROR(PreviewLocalEdits(mirror_, peers_, deployment, plan));
    std::string bytes;
    AppendDeterministic(deployment, bytes);
    for (const v1::ServiceChange& service : plan.services()) AppendDeterministic(service, bytes);
    for (const v1::Step& step : plan.steps()) AppendDeterministic(step, bytes);
    if (plan.missing_listings().empty()) plan.set_hash(mirror_.codec().Fingerprint(bytes));
  }
  // The values go in last, so that the hash does not depend on them.
  if (show_values) uc::plan::ShowValues(deployment, observed, plan);
  return plan;
}

absl::Status Deployer::Deploy(const v1::DeployRequest& request, const Listener& listener) {
  const std::string& project = request.deployment().project();
  UC_RETURN_IF_ERROR(ValidateProjectName(project));
  if (request.idempotency_key().empty() ||
      request.idempotency_key().size() > kMaxIdempotencyKeyBytes) {
    return absl::InvalidArgumentError("idempotency_key must have 1 to 128 bytes");
  }
  UC_ASSIGN_OR_RETURN(const std::optional<uint64_t> revision,
                      StartOrFindRollout(request, listener));
  if (revision)
    return FollowRollout(mirror_, peers_, progress_board_, project, *revision, /*has_plan=*/true,
                         listener);
  v1::DeployEvent event;
  event.mutable_outcome()->set_result(v1::Outcome::RESULT_UNCHANGED);
  event.mutable_outcome()->set_revision(mirror_.Read(
      [&](const store::ClusterView& view) { return view.projects.Get(project).revision(); }));
  listener.send(event);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<uint64_t>> Deployer::StartOrFindRollout(
    const v1::DeployRequest& request, const Listener& listener) {
  const std::string& project = request.deployment().project();
  struct Observation {
    int64_t store_revision;
    std::optional<uint64_t> own;
    uint64_t open;
    bool locked;
  };
  const auto observe = [&](const store::ClusterView& view) {
    return Observation{view.revision, FindByIdempotencyKey(view, request),
                       OpenRevision(view, project), view.locks.rows.contains(project)};
  };
  std::shared_ptr<store::Session::Lock> lock;
  for (uint64_t announced = 0;;) {
    const Observation seen = mirror_.Read(observe);
    if (seen.own) return seen.own;
    UC_RETURN_IF_ERROR(CheckReadable(mirror_, project));
    if (seen.open == 0 && lock != nullptr) break;
    if (seen.open == 0 && !seen.locked) {
      auto taken = session_.TryLock(project);
      if (!taken.ok() && !absl::IsAlreadyExists(taken.status())) return taken.status();
      if (taken.ok()) lock = *std::move(taken);
      // Another rollout may have begun between the observation and the lock.
      continue;
    }
    lock = nullptr;
    if (seen.open != 0 && std::exchange(announced, seen.open) != seen.open) {
      v1::DeployEvent event;
      event.mutable_waiting()->set_revision(seen.open);
      listener.send(event);
    }
    UC_RETURN_IF_ERROR(AwaitChange(mirror_, seen.store_revision, listener));
  }
  UC_ASSIGN_OR_RETURN(const std::optional<uint64_t> revision, Admit(request, *lock));
  if (revision) StartLeading(project, std::move(lock));
  return revision;
}

absl::StatusOr<std::optional<uint64_t>> Deployer::Admit(const v1::DeployRequest& request,
                                                        const store::Session::Lock& lock) {
  const store::Codec& codec = mirror_.codec();
  for (int attempt = 0; attempt < kMaxAdmissionAttempts; ++attempt) {
    const int64_t last_admission =
        mirror_.Read([](const store::ClusterView& view) { return view.admission.ModRevision(""); });
    UC_ASSIGN_OR_RETURN(const v1::Deployment deployment, CompleteDeployment(request.deployment()));
    if (request.plan_hash().empty()) break;
    UC_ASSIGN_OR_RETURN(const v1::Plan plan, PlanCompleted(deployment));
    if (plan.hash() != request.plan_hash()) break;
    if (plan.steps().empty()) return std::nullopt;
    UC_RETURN_IF_ERROR(secrets::ClaimSecrets(mirror_, request.deployment()));

    auto [prepared, record] = mirror_.Read([&](const store::ClusterView& view) {
      return std::pair(PrepareAdmission(view, codec, deployment, plan),
                       MakeRecord(view, deployment, plan, request.idempotency_key(), absl::Now()));
    });
    UC_RETURN_IF_ERROR(mirror_.Read([&, &writes = prepared](const store::ClusterView& view) {
      return CheckRoomFor(view, deployment, writes);
    }));
    absl::StatusOr<int64_t> written = 0;
    for (store::Transaction& writes : prepared) {
      writes.guards.push_back(lock.guard());
      if (written.ok()) written = store::CommitInBatches(mirror_.store(), std::move(writes));
    }
    // The topics of the record depend on the specs.
    absl::Status admitted = written.ok() ? mirror_.AwaitRevision(*written) : written.status();
    if (admitted.ok()) {
      const store::Key key =
          store::keys::kRollouts + store::keys::RevisionId(plan.project(), plan.revision());
      store::Transaction admit = {
          .guards = {lock.guard(),
                     {store::keys::kAdmission, store::Transaction::Guard::kChangedAt,
                      last_admission}},
          .puts = mirror_.Read([&, &rollout = record](const store::ClusterView& view) {
            return admission::AllocateAddresses(view, codec, rollout);
          })};
      admit.puts.push_back(codec.Put(key, record));
      admit.puts.push_back(codec.Put(store::keys::kAdmission, v1::LeaseHolder()));
      admit.puts.push_back(BumpJournalVersion(codec, plan.project()));
      admitted = mirror_.Commit(std::move(admit));
    }
    if (!absl::IsAborted(admitted)) UC_RETURN_IF_ERROR(admitted);
    if (!admitted.ok()) UC_RETURN_IF_ERROR(mirror_.Sync());
    // Aborted can also mean that the reply to an earlier try was lost.
    if (auto own = mirror_.Read(
            [&](const store::ClusterView& view) { return FindByIdempotencyKey(view, request); }))
      return own;
  }
  return absl::AbortedError("the cluster has changed since the plan was made; nothing was done");
}

absl::Status Deployer::AttachRollout(const v1::RolloutName& name, const Listener& listener) const {
  UC_ASSIGN_OR_RETURN(const v1::RolloutInfo info, DescribeNamedRollout(mirror_, name));
  return FollowRollout(mirror_, peers_, progress_board_, info.project(), info.revision(),
                       /*has_plan=*/false, listener);
}

absl::StatusOr<v1::RolloutInfo> Deployer::SteerRollout(SteerAction action,
                                                       v1::SteerRolloutRequest request) {
  UC_ASSIGN_OR_RETURN(const v1::RolloutInfo found,
                      DescribeNamedRollout(mirror_, request.rollout()));
  request.mutable_rollout()->set_revision(found.revision());
  const absl::Time deadline = absl::Now() + kSteeringTimeout;
  for (bool done = false; !done;) {
    UC_ASSIGN_OR_RETURN(
        const SteerMethod method,
        mirror_.Read([&](const store::ClusterView& view) -> absl::StatusOr<SteerMethod> {
          UC_ASSIGN_OR_RETURN(const auto* kept, FindRollout(view, request.rollout()));
          return ChooseSteerMethod(view, *kept, action);
        }));
    if (method == SteerMethod::kNothing) break;
    if (absl::Now() > deadline) return absl::UnavailableError("the project's lock stays taken");
    UC_ASSIGN_OR_RETURN(done, method == SteerMethod::kReopen ? Reopen(action, request)
                                                             : RequestCancel(request.rollout()));
  }
  return DescribeNamedRollout(mirror_, request.rollout());
}

absl::StatusOr<bool> Deployer::RequestCancel(const v1::RolloutName& name) {
  UC_RETURN_IF_ERROR(mirror_.Update([&](const store::ClusterView& view, store::Transaction& write) {
    UC_ASSIGN_OR_RETURN(const v1::RolloutRecord* record, FindRollout(view, name));
    UC_ASSIGN_OR_RETURN(const SteerMethod method,
                        ChooseSteerMethod(view, *record, SteerAction::kCancel));
    if (method == SteerMethod::kRequestCancel) write = CancelWrite(view, mirror_.codec(), *record);
    return absl::OkStatus();
  }));
  // Waits for the leader to react, because a leader that is pausing just now would never see the
  // request. If the leader has died, the next leader finds the request.
  const std::string id = store::keys::RevisionId(name.project(), name.revision());
  const auto answered = [&](const store::ClusterView& view) {
    const v1::RolloutRecord& now = view.rollouts.Get(id);
    return now.undo() || now.has_outcome();
  };
  mirror_.Await(answered, kLeaderResponseTimeout).IgnoreError();
  return mirror_.Read([&](const store::ClusterView& view) {
    return view.rollouts.Get(id).undo() || !view.rollouts.Get(id).has_outcome();
  });
}

absl::StatusOr<bool> Deployer::Reopen(SteerAction action, const v1::SteerRolloutRequest& request) {
  const std::string& project = request.rollout().project();
  UC_RETURN_IF_ERROR(mirror_.Read(store::CheckMachinesReadFormat));
  UC_RETURN_IF_ERROR(CheckReadable(mirror_, project));
  auto lock = session_.TryLock(project);
  if (absl::IsAlreadyExists(lock.status())) {
    const auto unlocked = [&](const store::ClusterView& view) {
      return !view.locks.rows.contains(project);
    };
    mirror_.Await(unlocked, kLeaderResponseTimeout).IgnoreError();
    return false;
  }
  UC_RETURN_IF_ERROR(lock.status());
  const ClusterSnapshot snapshot =
      TakeSnapshot(mirror_, peers_, project, ClusterSnapshot::kForPlanning);
  UC_ASSIGN_OR_RETURN(
      store::Transaction write,
      mirror_.Read([&](const store::ClusterView& view) -> absl::StatusOr<store::Transaction> {
        UC_ASSIGN_OR_RETURN(const auto* record, FindRollout(view, request.rollout()));
        UC_ASSIGN_OR_RETURN(const SteerMethod method, ChooseSteerMethod(view, *record, action));
        if (method != SteerMethod::kReopen) return store::Transaction();
        return ReopenWrite(view, snapshot, mirror_.codec(), *record, action, request, absl::Now());
      }));
  if (write.puts.empty()) return false;
  write.guards.push_back((*lock)->guard());
  const absl::Status written = mirror_.Commit(write);
  UC_RETURN_IF_ERROR(absl::IsAborted(written) ? mirror_.Sync() : written);
  if (written.ok()) StartLeading(project, *std::move(lock));
  return written.ok();
}

void Deployer::StartLeading(const std::string& project,
                            std::shared_ptr<store::Session::Lock> lock) {
  leaders_.Run([this, project, lock = std::move(lock)](const Cancellation& stopping) {
    const absl::Status status =
        LeadRollout(project, lock->guard(), mirror_, peers_, progress_board_, stopping);
    LogIfError("leading the rollout of " + project, status);
    // Releasing the lock hands the rollout to the next leader. The delay keeps a lasting fault from
    // making that a busy loop.
    if (!status.ok()) stopping.Sleep(absl::Seconds(1));
  });
}

absl::Status Deployer::TakeOverLeaderless() {
  const std::vector<std::string> leaderless = mirror_.Read([this](const store::ClusterView& view) {
    std::vector<std::string> projects;
    if (!view.MayCoordinate(session_.machine_id())) return projects;
    // While a daemon that reads only an earlier store format is live, that daemon must take over.
    if (!store::CheckMachinesReadFormat(view).ok()) return projects;
    for (const auto& [id, row] : view.rollouts.rows) {
      const std::string& project = row.value.project();
      if (view.connected && !row.value.finished() && !view.locks.rows.contains(project)) {
        projects.push_back(project);
      }
    }
    return projects;
  });
  absl::Status unreadable;
  for (const std::string& project : leaderless) {
    if (const absl::Status status = CheckReadable(mirror_, project); !status.ok()) {
      unreadable = status;
      continue;
    }
    auto lock = session_.TryLock(project);
    if (absl::IsAlreadyExists(lock.status())) continue;
    UC_RETURN_IF_ERROR(lock.status());
    StartLeading(project, *std::move(lock));
  }
  return unreadable;
}

}  // namespace uc::rollout
