#include "client/revisions.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/threads.h"
#include "client/deploy/cluster_images.h"
#include "client/deploy/local_user.h"
#include "client/deploy/retry.h"
#include "client/transport/calls.h"
#include "proto/convert.h"
#include "resolver/pinning.h"
#include "uc/v1/cluster.grpc.pb.h"
#include "uc/v1/revision.grpc.pb.h"

namespace uc {
namespace {

constexpr absl::Duration kFirstPollPause = absl::Milliseconds(100);
constexpr absl::Duration kLongestPollPause = absl::Seconds(1);

bool HasIngress(const v1::ServiceChange& service) {
  return std::ranges::any_of(service.ports(), [](const v1::PortSpec& port) {
    return port.mode() != v1::PortSpec::MODE_HOST;
  });
}

// Tracks how far a rollout has come, from its events.
class RolloutTracker {
 public:
  explicit RolloutTracker(const v1::Plan& plan) { NoteSteps(0, plan.steps()); }

  void Note(const v1::DeployEvent& event) {
    if (event.has_started()) revision = event.started().revision();
    if (event.has_outcome()) outcome = event.outcome();
    if (event.has_leg()) {
      undoing = event.leg().undo();
      if (!undoing) NoteSteps(event.leg().first_step(), event.leg().steps());
    }
    if (!event.has_progress() || !unroutes_.contains(event.progress().step())) return;
    draining = draining || event.progress().state() == v1::StepProgress::STATE_RUNNING;
    drained = drained || event.progress().state() == v1::StepProgress::STATE_DONE;
  }

  // The revision is zero until the rollout has started.
  uint64_t revision = 0;
  bool draining = false;
  std::atomic<bool> drained = false;
  std::atomic<bool> undoing = false;
  std::optional<v1::Outcome> outcome;

 private:
  void NoteSteps(uint32_t index, const google::protobuf::RepeatedPtrField<v1::Step>& steps) {
    for (const v1::Step& step : steps) {
      if (step.kind() == v1::Step::KIND_UNROUTE) unroutes_.insert(index);
      ++index;
    }
  }

  std::set<uint32_t> unroutes_;
};

struct ReplicaCount {
  uint32_t ready = 0;
  uint32_t leaving = 0;
};

ReplicaCount CountReplicas(const v1::ListReplicasResponse& list, const std::string& service) {
  using Status = v1::ReplicaStatus;
  ReplicaCount count;
  for (const auto& entry : list.replicas()) {
    const v1::Replica& replica = entry.replica();
    const Status::State state = entry.status().state();
    if (replica.service() != service || replica.role() != v1::Replica::ROLE_SERVER) continue;
    if (replica.phase() == v1::Replica::PHASE_ROUTED &&
        (state == Status::STATE_RUNNING || state == Status::STATE_COMPLETED)) {
      ++count.ready;
    }
    // A replica on a machine that does not answer may never leave, so it is not counted.
    if (replica.phase() == v1::Replica::PHASE_LEAVING && state != Status::STATE_UNKNOWN)
      ++count.leaving;
  }
  return count;
}

// Carries out one update or rollback. It reads the history, plans, checks that nobody else has
// changed the service, rolls out, and waits as the options ask.
class Change {
 public:
  Change(Client& client, const ChangeOptions& options, const Cancellation& cancellation)
      : client_(client), options_(options), cancellation_(cancellation) {}

  absl::StatusOr<ChangeReport> Update(const v1::HistoryRequest& what, v1::ServicePatch patch) {
    UC_ASSIGN_OR_RETURN(const bool found, Begin(what, "update"));
    if (!found) return report_;
    if (!history_.has_current())
      return End(ChangeResult::kNoSuchService, absl::StrCat(Subject(), " has been removed"));
    patch.set_service(history_.service());
    if (patch.base_revision() != 0) base_ = patch.base_revision();
    patch.set_base_revision(base_);
    if (patch.has_image()) UC_RETURN_IF_ERROR(Retry([&] { return Pin(patch); }));
    *deployment_.add_patches() = std::move(patch);
    return Run();
  }

  absl::StatusOr<ChangeReport> RollBack(const v1::HistoryRequest& what, uint64_t to_revision) {
    UC_ASSIGN_OR_RETURN(const bool found, Begin(what, "rollback"));
    if (!found) return report_;
    v1::Reversion& reversion = *deployment_.mutable_reversion();
    reversion.set_to_revision(to_revision);
    reversion.set_base_revision(base_);
    reversion.set_old_secrets(options_.old_secrets);
    if (!history_.service().empty()) reversion.add_services(history_.service());
    return Run();
  }

 private:
  std::string Subject() const {
    return absl::StrCat(history_.service(), history_.service().empty() ? "" : ".",
                        history_.project());
  }

  ChangeReport End(ChangeResult result, std::string message = "") {
    report_.result = result;
    report_.message = std::move(message);
    return report_;
  }

  void Tell(const std::string& message) const {
    if (options_.on_delay) options_.on_delay(message);
  }

  absl::Status Retry(const std::function<absl::Status()>& attempt,
                     bool follows_rollout = false) const {
    const auto is_retryable = [&](const absl::Status& error) {
      return (IsTransient(error) || absl::IsAborted(error)) &&
             (follows_rollout || !RolloutMayGoOn(error));
    };
    const auto tell = [&](const absl::Status& error, absl::Duration pause) {
      Tell(absl::StrCat(error.message(), "; trying again in ", absl::FormatDuration(pause)));
    };
    return uc::Retry(attempt, {options_.backoff, is_retryable, tell}, cancellation_);
  }

  // Reads the history and prepares the deployment. Returns false if the service does not exist.
  absl::StatusOr<bool> Begin(const v1::HistoryRequest& what, const std::string& command) {
    const absl::Status found = Retry([&]() -> absl::Status {
      UC_ASSIGN_OR_RETURN(history_, Revisions(client_).History(what, cancellation_));
      return absl::OkStatus();
    });
    if (absl::IsNotFound(found) && !what.service().empty()) {
      End(ChangeResult::kNoSuchService, std::string(found.message()));
      return false;
    }
    UC_RETURN_IF_ERROR(found);
    base_ = history_.revision();
    report_.plan.set_project(history_.project());
    deployment_.set_project(history_.project());
    deployment_.set_recreate(options_.force);
    deployment_.set_skip_health(options_.skip_health);
    if (options_.timeout) *deployment_.mutable_timeout() = ToProto(*options_.timeout);
    v1::Author& author = *deployment_.mutable_author() = options_.author;
    if (author.user().empty()) author.set_user(LocalUser());
    if (author.command().empty()) author.set_command(command);
    return true;
  }

  // Reads the history again. The result is empty if no kept revision has the service any more.
  absl::StatusOr<v1::History> ReadHistory() const {
    v1::HistoryRequest request;
    request.set_project(history_.project());
    request.set_service(history_.service());
    const absl::StatusOr<v1::History> now = Revisions(client_).History(request, cancellation_);
    return absl::IsNotFound(now.status()) ? v1::History() : now;
  }

  absl::Status Pin(v1::ServicePatch& patch) {
    UC_ASSIGN_OR_RETURN(const auto context,
                        GetResolveContext(client_, history_.project(), cancellation_));
    v1::Deployment one;
    v1::ServiceSpec& spec = *one.add_services();
    spec.set_name(patch.service());
    spec.set_pull_policy(history_.current().pull_policy());
    spec.mutable_container()->set_image(patch.image());
    spec.mutable_container()->set_platform(history_.current().platform());
    ClusterImages images(client_, options_.plan.docker_config, cancellation_);
    notices_.clear();
    UC_RETURN_IF_ERROR(InspectPinnedImages(one, context, images));
    UC_RETURN_IF_ERROR(PinImages(one, context, options_.plan.pull, images, notices_));
    patch.set_image(spec.container().image());
    patch.set_local_image(spec.local_image());
    *patch.mutable_platforms() = spec.placement().platforms();
    logins_ = images.logins();
    return absl::OkStatus();
  }

  absl::StatusOr<ChangeReport> Run() {
    UC_RETURN_IF_ERROR(Retry([this] { return Attempt(); }));
    if (report_.result == ChangeResult::kUpdated && report_.outcome && !history_.service().empty())
      return AwaitFullCount();
    return report_;
  }

  // Plans and rolls out once. On success it fills in the report.
  absl::Status Attempt() {
    absl::StatusOr<PlannedDeploy> planned = Plan();
    if (IsTransient(planned.status()) || absl::IsCancelled(planned.status()))
      return planned.status();
    // This check comes after the plan, so any change that it misses makes the plan stale.
    UC_ASSIGN_OR_RETURN(const bool changed_elsewhere, CheckChangedElsewhere());
    if (changed_elsewhere) return absl::OkStatus();
    UC_RETURN_IF_ERROR(planned.status());
    for (const v1::Login& login : logins_) {
      if (std::ranges::count(planned->logins, login.repository(), &v1::Login::repository) > 0)
        continue;
      planned->logins.push_back(login);
      *planned->plan.add_notices() = LoginNotice(login);
    }
    planned->plan.mutable_notices()->Add(notices_.begin(), notices_.end());
    report_.plan = planned->plan;
    if (options_.on_plan) UC_RETURN_IF_ERROR(options_.on_plan(planned->plan));
    if (options_.dry_run || planned->plan.steps().empty()) {
      End(options_.dry_run ? ChangeResult::kPlanned : ChangeResult::kUnchanged);
      return absl::OkStatus();
    }
    absl::Status status = RollOut(*planned);
    if (status.ok() || RolloutMayGoOn(status) || absl::IsCancelled(status)) return status;
    return CheckChangedElsewhere().value_or(false) ? absl::OkStatus() : status;
  }

  // A rollback fixes its target revision before it waits for an open rollout. Otherwise a rollout
  // that is undone meanwhile would send it one revision further back.
  absl::StatusOr<PlannedDeploy> Plan() {
    PlanOptions options = options_.plan;
    options.wait = false;
    UC_ASSIGN_OR_RETURN(PlannedDeploy planned, client_.Plan(deployment_, options, cancellation_));
    if (options_.wait_until == WaitUntil::kDrainingStarted &&
        std::ranges::none_of(planned.plan.services(), HasIngress)) {
      return absl::InvalidArgumentError(absl::StrCat(
          Subject(), " has no ingress, so no replica of it drains: wait until primary-rolled"));
    }
    if (deployment_.has_reversion())
      deployment_.mutable_reversion()->set_to_revision(planned.plan.reverts_to());
    if (planned.plan.open_rollout() == 0 || options_.dry_run) return planned;
    options.wait = true;
    return client_.Plan(deployment_, options, cancellation_);
  }

  // Returns true, and fills in the report, if someone else has made a change since the base
  // revision.
  absl::StatusOr<bool> CheckChangedElsewhere() {
    UC_ASSIGN_OR_RETURN(const v1::History now, ReadHistory());
    if (!deployment_.patches().empty() && !now.has_current()) {
      End(ChangeResult::kNoSuchService,
          absl::StrCat(Subject(), " was removed meanwhile; nothing was changed"));
      return true;
    }
    const bool paused = now.paused() > history_.paused();
    if (now.changed_at() <= base_ && !paused) return false;
    End(ChangeResult::kChangedElsewhere,
        absl::StrCat(Subject(), " was changed elsewhere, by revision ",
                     paused ? absl::StrCat(now.paused(), ", which is paused")
                            : absl::StrCat(now.changed_at()),
                     ", after revision ", base_, "; nothing was changed"));
    return true;
  }

  absl::Status RollOut(const PlannedDeploy& planned) {
    if (options_.wait_until == WaitUntil::kRolloutStarted) {
      UC_RETURN_IF_ERROR(client_.DeployDetached(planned, cancellation_).status());
      End(ChangeResult::kStarted);
      return absl::OkStatus();
    }
    RolloutTracker tracker(planned.plan);
    const bool early = options_.wait_until == WaitUntil::kDrainingStarted;
    std::atomic<bool> enough = false;
    Cancellation following;
    const auto leave = [&] {
      if (tracker.undoing) return;
      enough = true;
      following.Cancel();
    };
    TaskGroup timer;
    const Cancellation::Hook hook(cancellation_, [&] { following.Cancel(); });
    const Client::OnEvent observe = [&](const v1::DeployEvent& event) {
      const bool was_draining = tracker.draining;
      tracker.Note(event);
      if (options_.on_event) options_.on_event(event);
      if (early && tracker.drained) leave();
      if (!early || was_draining || !tracker.draining) return;
      timer.Run([&](const Cancellation& stopping) {
        if (stopping.Sleep(options_.route_patience)) leave();
      });
    };
    absl::Status status = (options_.deploy ? options_.deploy(planned, observe, following)
                                           : client_.Deploy(planned, observe, following))
                              .status();
    if (IsTransient(status) && tracker.revision != 0) {
      const v1::RolloutName rollout = NameRollout(history_.project(), tracker.revision);
      bool first = true;
      const auto attach = [&] {
        if (std::exchange(first, false)) return status;
        return client_.AttachRollout(rollout, observe, following).status();
      };
      status = Retry(attach, /*follows_rollout=*/true);
      if (!status.ok() && !RolloutMayGoOn(status)) status = LostSightOf(rollout, status);
    }
    if (!tracker.outcome && !enough) return status;
    report_.outcome = tracker.outcome;
    End(tracker.outcome ? ResultOf(*tracker.outcome, tracker.undoing) : ChangeResult::kUpdated);
    return absl::OkStatus();
  }

  static ChangeResult ResultOf(const v1::Outcome& outcome, bool undoing) {
    switch (outcome.result()) {
      case v1::Outcome::RESULT_COMMITTED:
        return ChangeResult::kUpdated;
      case v1::Outcome::RESULT_UNCHANGED:
        return ChangeResult::kUnchanged;
      case v1::Outcome::RESULT_ABANDONED:
        return ChangeResult::kImageUnavailable;
      case v1::Outcome::RESULT_ROLLED_BACK:
        return ChangeResult::kRolledBack;
      default:
        return undoing || !outcome.held().empty() ? ChangeResult::kRollbackFailed
                                                  : ChangeResult::kPaused;
    }
  }

  // Waits after the commit, because old replicas with a long grace period outlast the commit, and a
  // new replica can fail after it.
  absl::StatusOr<ChangeReport> AwaitFullCount() {
    const uint64_t revision = report_.plan.revision();
    const v1::RolloutName rollout = NameRollout(history_.project(), revision);
    const std::string committed = absl::StrCat("revision ", revision, " was committed, but ");
    const v1::ServiceChange& service = report_.plan.services(0);
    const uint32_t wanted = service.mode() == v1::ServiceSpec::MODE_JOB || options_.skip_health
                                ? 0
                                : service.replicas();
    absl::Time deadline = absl::Now() + options_.count_patience;
    std::string told;
    for (absl::Duration pause = kFirstPollPause;; pause = std::min(2 * pause, kLongestPollPause)) {
      ReplicaCount count;
      v1::History now;
      const absl::Status polled = Retry([&]() -> absl::Status {
        UC_ASSIGN_OR_RETURN(const auto list,
                            client_.ListReplicas(history_.project(), cancellation_));
        count = CountReplicas(list, history_.service());
        UC_ASSIGN_OR_RETURN(now, ReadHistory());
        return absl::OkStatus();
      });
      if (!polled.ok()) return LostSightOf(rollout, polled);
      if (!now.has_current()) {
        return End(ChangeResult::kDeletedAfterUpdate,
                   absl::StrCat(committed, Subject(), " has since been removed"));
      }
      // After a later change, the count would be of other replicas, so the wait ends.
      if (options_.wait_until != WaitUntil::kPrimaryRolled || now.changed_at() > revision ||
          (count.leaving == 0 && count.ready >= wanted)) {
        return report_;
      }
      const std::string ready =
          absl::StrCat(count.ready, " of the ", wanted, " replicas of ", Subject(), " are ready");
      if (count.leaving > 0) deadline = absl::Now() + options_.count_patience;
      if (count.leaving == 0 && absl::Now() >= deadline)
        return End(ChangeResult::kShortOfReplicas, absl::StrCat(committed, "only ", ready));
      const std::string awaited =
          count.leaving > 0 ? "waiting for the old replicas to stop" : "waiting: " + ready;
      if (std::exchange(told, awaited) != awaited) Tell(awaited);
      if (!cancellation_.Sleep(pause))
        return LostSightOf(rollout, absl::CancelledError("interrupted"));
    }
  }

  Client& client_;
  const ChangeOptions& options_;
  const Cancellation& cancellation_;
  v1::History history_;
  uint64_t base_ = 0;
  v1::Deployment deployment_;
  // The notices and logins come from pinning the patch's image.
  std::vector<v1::Notice> notices_;
  std::vector<v1::Login> logins_;
  ChangeReport report_;
};

}  // namespace

std::string NameOf(ChangeResult result) {
  switch (result) {
    case ChangeResult::kUpdated:
      return "updated";
    case ChangeResult::kUnchanged:
      return "unchanged";
    case ChangeResult::kPlanned:
      return "planned";
    case ChangeResult::kStarted:
      return "started";
    case ChangeResult::kNoSuchService:
      return "no_such_service";
    case ChangeResult::kChangedElsewhere:
      return "changed_elsewhere";
    case ChangeResult::kImageUnavailable:
      return "image_unavailable";
    case ChangeResult::kDeletedAfterUpdate:
      return "deleted_after_update";
    case ChangeResult::kShortOfReplicas:
      return "short_of_replicas";
    case ChangeResult::kRolledBack:
      return "rolled_back";
    case ChangeResult::kRollbackFailed:
      return "rollback_failed";
    case ChangeResult::kPaused:
      return "paused";
  }
  return "unknown";
}

absl::StatusOr<v1::History> Revisions::History(const v1::HistoryRequest& request,
                                               const Cancellation& cancellation) {
  return Call(TransportOf(client_), &v1::Revisions::Stub::GetHistory, request, cancellation);
}

absl::StatusOr<v1::RevisionDiff> Revisions::Diff(const v1::DiffRequest& request,
                                                 const Cancellation& cancellation) {
  return Call(TransportOf(client_), &v1::Revisions::Stub::DiffRevisions, request, cancellation);
}

absl::StatusOr<ChangeReport> Revisions::Update(const std::string& project, v1::ServicePatch patch,
                                               const ChangeOptions& options,
                                               const Cancellation& cancellation) {
  if (patch.service().empty()) return absl::InvalidArgumentError("the patch names no service");
  v1::HistoryRequest what;
  what.set_project(project);
  what.set_service(patch.service());
  what.set_preferred_project(options.preferred_project);
  return Change(client_, options, cancellation).Update(what, std::move(patch));
}

absl::StatusOr<ChangeReport> Revisions::RollBack(const v1::HistoryRequest& what,
                                                 uint64_t to_revision, const ChangeOptions& options,
                                                 const Cancellation& cancellation) {
  return Change(client_, options, cancellation).RollBack(what, to_revision);
}

}  // namespace uc
