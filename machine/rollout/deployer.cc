#include "machine/rollout/deployer.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "machine/plan/plan.h"
#include "machine/rollout/journal.h"
#include "machine/rollout/leader.h"
#include "machine/rollout/observe.h"
#include "resolver/validate.h"

namespace uc {
namespace {

// How often a waiting call checks that its client is still there.
constexpr absl::Duration kHeartbeat = absl::Seconds(1);
constexpr absl::Duration kStorePatience = absl::Seconds(15);
constexpr int kMaxAdmissionAttempts = 10;
constexpr size_t kMaxIdempotencyKeyBytes = 128;

// Fields by number, and maps by key. Two releases may differ, which only costs a second plan.
void AppendInOrder(const google::protobuf::Message& message, std::string& bytes) {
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

// Puts the committed spec of each service that is to be restored among the others.
absl::StatusOr<v1::Deployment> WithRestored(const ClusterView& view, v1::Deployment deployment) {
  const std::string& project = deployment.project();
  const auto specs = SpecsOf(view, project, view.projects.Get(project));
  for (const std::string& name : deployment.restore()) {
    const auto spec = specs.find(name);
    if (spec == specs.end()) {
      return absl::NotFoundError(absl::StrCat("the project ", project, " has no service ", name));
    }
    *deployment.add_services() = *spec->second;
  }
  deployment.clear_restore();
  return deployment;
}

std::optional<uint64_t> FindByKey(const ClusterView& view, const v1::DeployRequest& request) {
  for (const auto& [id, row] : view.rollouts.Under(request.deployment().project() + "/")) {
    if (row.value.idempotency_key() == request.idempotency_key()) return row.value.revision();
  }
  return std::nullopt;
}

// The revision of the project's unfinished rollout, or zero.
uint64_t OpenRollout(const ClusterView& view, const std::string& project) {
  const v1::RolloutRecord* last = view.LastRollout(project);
  return last == nullptr || last->finished() ? 0 : last->revision();
}

// Waits for any change to the mirror after `revision`, while the client and the store are there.
absl::Status AwaitChange(const Mirror& mirror, int64_t revision,
                         const Deployer::Listener& listener) {
  absl::Time connected_at = absl::Now();
  while (!listener.gone()) {
    absl::Status status = mirror.Await(
        [&](const ClusterView& view) { return view.revision != revision; }, kHeartbeat);
    if (!absl::IsDeadlineExceeded(status)) return status;
    if (mirror.Read([](const ClusterView& view) { return view.connected; }))
      connected_at = absl::Now();
    if (absl::Now() - connected_at > kStorePatience) {
      return absl::UnavailableError("this machine has lost touch with the cluster's store");
    }
  }
  return absl::CancelledError("the client has gone");
}

}  // namespace

Deployer::Deployer(Mirror& mirror, Session& session, Peers& peers)
    : mirror_(mirror),
      session_(session),
      peers_(peers),
      adopter_([this](const Cancellation&) {
        const absl::Status status = AdoptOrphans();
        LogIfError("taking over a rollout", status);
        return status.ok() ? absl::InfiniteDuration() : absl::Seconds(1);
      }),
      subscription_(mirror, {keys::kLocks}, [this] { adopter_.Wake(); }) {}

absl::StatusOr<v1::Plan> Deployer::MakePlan(const v1::Deployment& deployment) const {
  UC_ASSIGN_OR_RETURN(const v1::Deployment complete, Complete(deployment));
  return PlanComplete(complete);
}

absl::StatusOr<v1::Deployment> Deployer::Complete(const v1::Deployment& deployment) const {
  UC_ASSIGN_OR_RETURN(v1::Deployment complete, mirror_.Read([&](const ClusterView& view) {
    return WithRestored(view, deployment);
  }));
  UC_RETURN_IF_ERROR(RefuseUnknownFields(complete));
  UC_RETURN_IF_ERROR(ValidateResolved(complete));
  return complete;
}

absl::StatusOr<v1::Plan> Deployer::PlanComplete(const v1::Deployment& deployment) const {
  const Census census = TakeCensus(mirror_, peers_, deployment.project());
  uint64_t open = 0;
  const ClusterState observed = mirror_.Read([&](const ClusterView& view) {
    open = OpenRollout(view, deployment.project());
    return Observe(view, census, deployment.project());
  });
  UC_ASSIGN_OR_RETURN(v1::Plan plan, uc::MakePlan(deployment, observed));
  plan.set_open_rollout(open);
  if (open != 0) return plan;
  std::string bytes;
  AppendInOrder(deployment, bytes);
  for (const v1::ServiceChange& service : plan.services()) AppendInOrder(service, bytes);
  for (const v1::Step& step : plan.steps()) AppendInOrder(step, bytes);
  plan.set_hash(mirror_.codec().Fingerprint(bytes));
  return plan;
}

absl::Status Deployer::Deploy(const v1::DeployRequest& request, const Listener& listener) {
  const std::string& project = request.deployment().project();
  UC_RETURN_IF_ERROR(ValidateProjectName(project));
  if (request.idempotency_key().empty() ||
      request.idempotency_key().size() > kMaxIdempotencyKeyBytes) {
    return absl::InvalidArgumentError("idempotency_key must have 1 to 128 bytes");
  }
  UC_ASSIGN_OR_RETURN(const std::optional<uint64_t> revision, Begin(request, listener));
  v1::DeployEvent event;
  if (revision) {
    event.mutable_started()->set_revision(*revision);
    listener.send(event);
    return Follow(project, *revision, listener);
  }
  event.mutable_outcome()->set_result(v1::Outcome::RESULT_UNCHANGED);
  event.mutable_outcome()->set_revision(
      mirror_.Read([&](const ClusterView& view) { return view.projects.Get(project).revision(); }));
  listener.send(event);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<uint64_t>> Deployer::Begin(const v1::DeployRequest& request,
                                                        const Listener& listener) {
  const std::string& project = request.deployment().project();
  struct Look {
    int64_t store_revision;
    std::optional<uint64_t> own;
    uint64_t open;
    bool locked;
  };
  const auto look = [&](const ClusterView& view) {
    return Look{view.revision, FindByKey(view, request), OpenRollout(view, project),
                view.locks.rows.contains(project)};
  };
  std::shared_ptr<Session::Lock> lock;
  for (uint64_t announced = 0;;) {
    const Look seen = mirror_.Read(look);
    if (seen.own) return seen.own;
    if (seen.open == 0 && lock != nullptr) break;
    if (seen.open == 0 && !seen.locked) {
      auto taken = session_.TryLock(project);
      if (!taken.ok() && !absl::IsAlreadyExists(taken.status())) return taken.status();
      if (taken.ok()) lock = *std::move(taken);
      continue;  // Another rollout may have come between the look and the lock.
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
  if (revision) Lead(project, std::move(lock));
  return revision;
}

absl::StatusOr<std::optional<uint64_t>> Deployer::Admit(const v1::DeployRequest& request,
                                                        const Session::Lock& lock) {
  const Codec& codec = mirror_.codec();
  UC_ASSIGN_OR_RETURN(const v1::Deployment deployment, Complete(request.deployment()));
  for (int attempt = 0; attempt < kMaxAdmissionAttempts; ++attempt) {
    const int64_t last_admission =
        mirror_.Read([](const ClusterView& view) { return view.admission.ModRevision(""); });
    if (request.plan_hash().empty()) break;
    UC_ASSIGN_OR_RETURN(const v1::Plan plan, PlanComplete(deployment));
    if (plan.hash() != request.plan_hash()) break;
    if (plan.steps().empty()) return std::nullopt;

    auto [staged, record] = mirror_.Read([&](const ClusterView& view) {
      return std::pair(Stage(view, codec, deployment, plan),
                       MakeRecord(view, plan, request.idempotency_key(), absl::Now()));
    });
    staged.guards = {lock.guard()};
    UC_RETURN_IF_ERROR(CommitInBatches(mirror_.store(), std::move(staged)));
    const absl::Status admitted = mirror_.Commit(
        {.guards = {lock.guard(),
                    {keys::kAdmission, Transaction::Guard::kChangedAt, last_admission}},
         .puts = {
             codec.Put(keys::kRollouts + keys::RevisionId(plan.project(), plan.revision()), record),
             codec.Put(keys::kAdmission, v1::LeaseHolder())}});
    if (!absl::IsAborted(admitted)) UC_RETURN_IF_ERROR(admitted);
    if (!admitted.ok()) UC_RETURN_IF_ERROR(mirror_.Sync());
    // Aborted can also mean that the reply to an earlier try was lost.
    if (auto own = mirror_.Read([&](const ClusterView& view) { return FindByKey(view, request); }))
      return own;
  }
  return absl::AbortedError("the cluster has changed since the plan was made; nothing was done");
}

absl::Status Deployer::Follow(const std::string& project, uint64_t revision,
                              const Listener& listener) const {
  const std::string id = keys::RevisionId(project, revision);
  std::map<uint32_t, v1::StepProgress::State> told;
  while (true) {
    // In the order in which they happened.
    std::multimap<int64_t, v1::DeployEvent> news;
    const auto [store_revision, record] = mirror_.Read([&](const ClusterView& view) {
      for (const auto& [step_id, row] : view.progress.Under(id + "/")) {
        if (std::exchange(told[row.value.step()], row.value.state()) == row.value.state()) continue;
        *news.emplace(row.mod_revision, v1::DeployEvent())->second.mutable_progress() = row.value;
      }
      return std::pair(view.revision, view.rollouts.Get(id));
    });
    for (const auto& [at, event] : news) listener.send(event);
    if (record.revision() != revision) {
      return absl::NotFoundError(absl::StrCat("revision ", revision, " is no longer kept"));
    }
    if (record.finished()) {
      v1::DeployEvent event;
      *event.mutable_outcome() = record.outcome();
      listener.send(event);
      return absl::OkStatus();
    }
    UC_RETURN_IF_ERROR(AwaitChange(mirror_, store_revision, listener));
  }
}

void Deployer::Lead(const std::string& project, std::shared_ptr<Session::Lock> lock) {
  leaders_.Run([this, project, lock = std::move(lock)](const Cancellation& stopping) {
    const absl::Status status = LeadRollout(project, lock->guard(), mirror_, peers_, stopping);
    LogIfError("leading the rollout of " + project, status);
    // Releasing the lock hands the rollout on; a fault that lasts must not make that a busy loop.
    if (!status.ok()) stopping.Sleep(absl::Seconds(1));
  });
}

absl::Status Deployer::AdoptOrphans() {
  const std::vector<std::string> orphans = mirror_.Read([](const ClusterView& view) {
    std::vector<std::string> projects;
    for (const auto& [id, row] : view.rollouts.rows) {
      const std::string& project = row.value.project();
      if (view.connected && !row.value.finished() && !view.locks.rows.contains(project)) {
        projects.push_back(project);
      }
    }
    return projects;
  });
  for (const std::string& project : orphans) {
    auto lock = session_.TryLock(project);
    if (absl::IsAlreadyExists(lock.status())) continue;
    UC_RETURN_IF_ERROR(lock.status());
    Lead(project, *std::move(lock));
  }
  return absl::OkStatus();
}

}  // namespace uc
