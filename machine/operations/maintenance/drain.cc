#include "machine/operations/maintenance/drain.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/quorum/voters.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/deploy/rollout/unattended_deploy.h"
#include "machine/operations/maintenance/drain_survey.h"
#include "machine/operations/maintenance/serving_replicas.h"
#include "machine/operations/maintenance/settings.h"
#include "machine/operations/storage/move.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::maintenance {
namespace {

using Entry = v1::DrainReport::Entry;

constexpr absl::Duration kVoteTransferTimeout = absl::Seconds(45);
// How often a wait checks that the caller is still there.
constexpr absl::Duration kCallerCheckInterval = absl::Milliseconds(500);
constexpr int kProjectsAtOnce = 4;
// A drain takes several rounds, because a rollout that was planned before the cordon can still
// bring a replica.
constexpr int kMaxRounds = 5;

std::string Key(const std::string& project, const std::string& service, uint32_t slot) {
  return absl::StrCat(service, ".", project, "/", slot);
}
std::string Key(const Entry& entry) { return Key(entry.project(), entry.service(), entry.slot()); }

std::string OneLine(const absl::Status& status) {
  return absl::StrReplaceAll(ValidUtf8(status.message()), {{"\n", ". "}});
}

// Carries out one call of DrainMachine. It moves several projects at once, on threads that end
// before Run returns.
class Drain {
 public:
  Drain(const DrainDependencies& deps, const v1::DrainRequest& request, v1::Machine machine)
      : deps_(deps),
        mirror_(deps.mirror),
        request_(request),
        machine_(std::move(machine)),
        deadline_(request.has_timeout() ? deps_.now() + FromProto(request.timeout())
                                        : absl::InfiniteFuture()) {}

  absl::Status Run() {
    // The machine is cordoned first, so that a drain that waits for another drain has some effect
    // at once.
    if (!request_.dry_run()) {
      UC_RETURN_IF_ERROR(
          Cordon(mirror_, machine_.id(), request_.reason(), v1::Cordon::STAGE_DRAINING).status());
    }
    v1::DrainEvent event;
    *event.mutable_plan() = Forecast();
    deps_.send(event);
    if (request_.dry_run()) return absl::OkStatus();

    const absl::Status done = MoveEverything();
    if (deps_.gone()) return absl::UnavailableError("the drain was cut off");
    if (!absl::IsDeadlineExceeded(done)) UC_RETURN_IF_ERROR(done);
    const v1::DrainReport& result = *event.mutable_result() = Report(Survey());
    if (result.failed().empty()) UC_RETURN_IF_ERROR(LeaveIngress());
    deps_.send(event);
    return absl::OkStatus();
  }

 private:
  DrainSurvey Survey() {
    DrainSurvey survey = mirror_.Read(
        [&](const store::ClusterView& view) { return SurveyDrain(view, machine_.id()); });
    const absl::MutexLock lock(&mutex_);
    for (const auto* entries : {&survey.movable, &survey.staying}) {
      for (const auto& [name, entry] : *entries) seen_.emplace(Key(entry), entry);
    }
    return survey;
  }

  // Returns why the drain must begin nothing more, or OK.
  absl::Status CheckStillWanted() const {
    if (deps_.gone()) return absl::UnavailableError("the drain was cut off");
    if (deps_.now() >= deadline_) return absl::DeadlineExceededError("the time ran out");
    return mirror_.Read([&](const store::ClusterView& view) {
      UC_RETURN_IF_ERROR(store::FindMachine(view, machine_.id()).status());
      return request_.dry_run() || !quorum::MayVote(view.machines.Get(machine_.id()))
                 ? absl::OkStatus()
                 : UncordonedError();
    });
  }

  absl::Status UncordonedError() const {
    return absl::AbortedError(machine_.name() + " has been uncordoned, which ends its drain");
  }

  absl::Status Await(const std::function<bool(const store::ClusterView&)>& condition) const {
    while (true) {
      UC_RETURN_IF_ERROR(CheckStillWanted());
      absl::Status status = mirror_.Await(condition, kCallerCheckInterval);
      if (!absl::IsDeadlineExceeded(status)) return status;
      if (!mirror_.Read([](const store::ClusterView& view) { return view.connected; }))
        UC_RETURN_IF_ERROR(mirror_.Sync());
    }
  }

  absl::Status MoveEverything() {
    UC_RETURN_IF_ERROR(MoveVote());
    UC_ASSIGN_OR_RETURN(const auto lock, TakeDrainLock());
    std::set<std::string> tried;
    UC_RETURN_IF_ERROR(MoveReplicas(tried));
    if (!request_.move_volumes()) return absl::OkStatus();
    for (const std::string& volume : Survey().movable_volumes) {
      UC_RETURN_IF_ERROR(CheckStillWanted());
      // The volume may already have moved along with another.
      if (Survey().movable_volumes.contains(volume)) MoveVolume(volume);
    }
    // The replicas that stayed for the ports of a service with data can now follow it.
    UC_RETURN_IF_ERROR(MoveReplicas(tried));
    return CheckStillWanted();
  }

  // Moves the replicas that can move and are not in `tried`, and adds their names to it.
  absl::Status MoveReplicas(std::set<std::string>& tried) {
    for (int round = 0; round < kMaxRounds; ++round) {
      DrainSurvey survey = Survey();
      std::vector<std::string> projects(survey.rolling_projects.begin(),
                                        survey.rolling_projects.end());
      for (const auto& [name, entry] : survey.movable) {
        if (tried.insert(name).second && !absl::c_linear_search(projects, entry.project()))
          projects.push_back(entry.project());
      }
      if (projects.empty()) break;
      ForEachInParallel(projects.size(), kProjectsAtOnce,
                        [&](size_t index) { MoveProject(projects[index]); });
      UC_RETURN_IF_ERROR(CheckStillWanted());
    }
    return absl::OkStatus();
  }

  // Takes the lock for draining this machine, because two drains would only get in each other's
  // way.
  absl::StatusOr<std::unique_ptr<store::Session::Lock>> TakeDrainLock() {
    const std::string name = ".drain-" + machine_.id();
    while (true) {
      UC_RETURN_IF_ERROR(
          Await([&](const store::ClusterView& view) { return !view.locks.rows.contains(name); }));
      auto lock = deps_.session.TryLock(name);
      if (!absl::IsAlreadyExists(lock.status())) return lock;
    }
  }

  // Waits a limited time for another machine to take over this machine's vote, if one can.
  absl::Status MoveVote() {
    const auto is_over = [&](const store::ClusterView& view) {
      return !quorum::HasReplacementVoter(view, machine_.id()) ||
             quorum::VotersSettledWithout(view, machine_.id());
    };
    if (!mirror_.Read([&](const store::ClusterView& view) {
          return view.IsVoter(machine_.id()) && !is_over(view);
        }))
      return absl::OkStatus();
    ReportProgress("Moving the vote of ", machine_.name());
    const absl::Time vote_deadline =
        deps_.now() + std::min(kVoteTransferTimeout, (deadline_ - deps_.now()) / 3);
    return Await([&](const store::ClusterView& view) {
      return is_over(view) || deps_.now() > vote_deadline;
    });
  }

  void MoveProject(const std::string& project) {
    if (!Await([&](const store::ClusterView& view) {
           return view.OpenRollout(project) == nullptr;
         }).ok())
      return;
    DrainSurvey survey = Survey();
    for (const v1::Deployment& group : survey.relocations[project]) {
      if (!CheckStillWanted().ok()) return;
      ReportProgress("Moving ", absl::StrJoin(group.restore(), ", "), " of ", project);
      TryWholeThenEach(group, [&](const v1::Deployment& deployment) {
        UC_RETURN_IF_ERROR(CheckStillWanted());
        return rollout::DeployUnattended(deps_.deployer, deployment,
                                         {.gone = [&] { return !CheckStillWanted().ok(); }});
      });
    }
  }

  // Attempts the whole deployment and, if that fails, each service alone. One service that cannot
  // move must not keep the others on the machine.
  void TryWholeThenEach(const v1::Deployment& whole,
                        const std::function<absl::Status(const v1::Deployment&)>& attempt) {
    const absl::Status status = attempt(whole);
    if (status.ok() || !CheckStillWanted().ok()) return;
    const bool final =
        whole.restore_size() == 1 || mirror_.Read([&](const store::ClusterView& view) {
          return view.IsPaused(whole.project());
        });
    for (const std::string& service : whole.restore()) {
      v1::Deployment one = whole;
      one.clear_restore();
      one.add_restore(service);
      const absl::Status own = final ? status : attempt(one);
      if (own.ok() || !CheckStillWanted().ok()) continue;
      const absl::MutexLock lock(&mutex_);
      failures_[{whole.project(), service}] = OneLine(own);
    }
  }

  // Tries a dry run of the move to each machine that could take the volume, and returns the first
  // plan that works.
  absl::StatusOr<v1::MovePlan> PlanMove(const std::string& volume) const {
    const rollout::ClusterSnapshot snapshot =
        rollout::TakeSnapshot(mirror_, deps_.peers, "", rollout::ClusterSnapshot::kForPlanning);
    absl::Status refusal = absl::FailedPreconditionError(
        "no other machine is up, uncordoned and fit for what uses it");
    for (const std::string& candidate : mirror_.Read([&](const store::ClusterView& view) {
           return CandidateMachinesFor(view, rollout::Observe(view, snapshot, ""), volume,
                                       machine_.id());
         })) {
      v1::MoveVolumeRequest request;
      request.set_volume(volume);
      request.set_machine(candidate);
      request.set_dry_run(true);
      v1::MovePlan plan;
      refusal = deps_.move_volume(
          request, [&](const v1::MoveEvent& event) { plan = event.plan(); }, deps_.gone);
      if (refusal.ok()) return plan;
    }
    return refusal;
  }

  void MoveVolume(const std::string& volume) {
    const auto gone = [&] { return !CheckStillWanted().ok(); };
    absl::Status problem;
    const auto on_event = [&](const v1::MoveEvent& event) {
      if (event.has_progress()) ReportProgress(event.progress());
      for (const std::string& text : event.result().problems())
        problem.Update(absl::UnknownError(text));
    };
    const auto attempt = [&]() -> absl::Status {
      UC_ASSIGN_OR_RETURN(const v1::MovePlan plan, PlanMove(volume));
      v1::MoveVolumeRequest request;
      request.set_volume(volume);
      request.set_machine(plan.to());
      return deps_.move_volume(request, on_event, gone);
    };
    absl::Status status = attempt();
    while (storage::IsBusy(status) && !gone()) status = attempt();
    status.Update(problem);
    const absl::MutexLock lock(&mutex_);
    if (!status.ok()) volume_failures_[volume] = status;
  }

  // Returns the report that the drain is expected to end with, and changes nothing in the cluster.
  v1::DrainReport Forecast() {
    DrainSurvey survey = Survey();
    std::map<std::string, std::string> targets;
    std::vector<v1::Deployment> groups;
    for (const auto& [project, some] : survey.relocations)
      groups.insert(groups.end(), some.begin(), some.end());
    for (const v1::Deployment& group : groups) {
      TryWholeThenEach(group, [&](const v1::Deployment& deployment) -> absl::Status {
        UC_ASSIGN_OR_RETURN(const v1::Plan plan, deps_.deployer.MakePlan(deployment));
        for (const v1::ServiceChange& service : plan.services()) {
          for (const v1::ReplicaChange& change : service.replica_changes()) {
            targets[Key(plan.project(), service.service(), change.slot())] =
                change.action() == v1::ReplicaChange::ACTION_REMOVE
                    ? kRemoved
                    : absl::StrCat("to ", change.machine(),
                                   change.stop_first() ? ", stopping it first" : "");
          }
        }
        return absl::OkStatus();
      });
    }
    std::erase_if(survey.movable,
                  [&](const auto& one) { return targets.contains(Key(one.second)); });
    for (const std::string& volume :
         request_.move_volumes() ? survey.movable_volumes : std::set<std::string>()) {
      const absl::StatusOr<v1::MovePlan> plan = PlanMove(volume);
      if (!plan.ok()) {
        const absl::MutexLock lock(&mutex_);
        volume_failures_[volume] = plan.status();
        continue;
      }
      survey.volumes.erase(volume);
      for (const std::string& other : plan->volumes()) survey.volumes.erase(other);
      std::erase_if(survey.staying, [&](const auto& one) {
        if (!absl::c_linear_search(one.second.volumes(), volume)) return false;
        targets[Key(one.second)] =
            absl::StrCat("to ", plan->to(), " with its data, and down while that is copied");
        return true;
      });
    }
    v1::DrainReport report = Report(survey, &targets);
    const absl::MutexLock lock(&mutex_);
    failures_.clear();
    volume_failures_.clear();
    return report;
  }

  // Builds the report. A replica that was seen earlier and is not in `survey` has moved. Its
  // destination comes from `targets` if that is given, and otherwise from the store.
  v1::DrainReport Report(const DrainSurvey& survey,
                         const std::map<std::string, std::string>* targets = nullptr) {
    v1::DrainReport report;
    report.set_machine(machine_.name());
    report.mutable_volumes_left()->Add(survey.volumes.begin(), survey.volumes.end());
    const std::map<std::string, std::string> destinations =
        targets != nullptr ? *targets : CurrentDestinations();
    const absl::MutexLock lock(&mutex_);
    std::map<std::string, Entry> gone = seen_;
    for (const auto& [name, entry] : survey.movable) {
      gone.erase(Key(entry));
      const auto failure = failures_.find({entry.project(), entry.service()});
      (*report.add_failed() = entry)
          .set_detail(failure == failures_.end() ? WhyNotYet() : failure->second);
    }
    const std::map<std::string, std::string> stuck = StuckVolumes(survey, report);
    std::map<std::string, std::string> unused = stuck;
    for (const auto& [name, entry] : survey.staying) {
      gone.erase(Key(entry));
      std::string why;
      for (const std::string& volume : entry.volumes()) {
        if (stuck.contains(volume)) why = stuck.at(volume);
        unused.erase(volume);
      }
      Entry& listed = *(why.empty() ? report.add_left() : report.add_failed()) = entry;
      if (!why.empty()) listed.set_detail(why);
      const auto is_movable = [&](const std::string& one) {
        return survey.movable_volumes.contains(one);
      };
      if (!request_.move_volumes() && survey.live && absl::c_any_of(entry.volumes(), is_movable))
        listed.mutable_detail()->append("; --move-volumes takes that along");
    }
    for (const auto& [volume, why] : unused) {
      Entry& entry = *report.add_failed();
      entry.add_volumes(volume);
      entry.set_detail(why);
    }
    for (const auto& [key, entry] : gone)
      (*report.add_moved() = entry)
          .set_detail(destinations.contains(key) ? destinations.at(key) : kRemoved);
    mirror_.Read([&](const store::ClusterView& view) {
      Warn(view, /*is_forecast=*/targets != nullptr, report);
      for (const std::string& service : DownOnShutdown(view, machine_.id(), report))
        report.add_down_on_shutdown(service);
    });
    return report;
  }

  // Returns the volumes that should have moved and have not, each with the reason. A volume that uc
  // cannot copy, or that does not exist, only adds a warning to the report.
  std::map<std::string, std::string> StuckVolumes(const DrainSurvey& survey,
                                                  v1::DrainReport& report) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::map<std::string, std::string> stuck;
    for (const std::string& volume : survey.movable_volumes) {
      if (request_.move_volumes() && survey.volumes.contains(volume)) stuck[volume] = WhyNotYet();
    }
    for (const auto& [volume, status] : volume_failures_) {
      stuck[volume] = OneLine(status);
      if (!absl::IsUnimplemented(status) && !absl::IsNotFound(status)) continue;
      report.add_warnings(OneLine(status));
      stuck.erase(volume);
    }
    return stuck;
  }

  std::map<std::string, std::string> CurrentDestinations() const {
    std::map<std::string, std::string> destinations;
    mirror_.Read([&](const store::ClusterView& view) {
      for (const ServingReplica& one : ListServingReplicas(view)) {
        const v1::Replica& replica = *one.replica;
        destinations[Key(replica.project(), replica.service(), replica.slot())] =
            "to " + view.MachineName(replica.machine_id());
      }
    });
    return destinations;
  }

  void Warn(const store::ClusterView& view, bool is_forecast, v1::DrainReport& report) const {
    const std::string& name = machine_.name();
    if (view.IsVoter(machine_.id()) && !quorum::HasReplacementVoter(view, machine_.id())) {
      report.add_warnings(name + " keeps its vote, as no other machine can take it");
    } else if (view.IsVoter(machine_.id()) && !is_forecast) {
      report.add_warnings(name + " still has its vote; see: uc machine ls");
    }
    if (!view.IsLive(machine_.id()))
      report.add_warnings(name + " is away: what still runs there stops only when it returns");
    const std::string dashed_ip = absl::StrReplaceAll(machine_.public_ip(), {{".", "-"}});
    if (!dashed_ip.empty() && absl::StartsWith(view.settings.Get("").domain(), dashed_ip + "."))
      report.add_warnings("the cluster's domain leads to " + name + " alone; see: uc dns reserve");
  }

  absl::Status LeaveIngress() const {
    return membership::EditMachine(mirror_, machine_.id(),
                                   [&](const store::ClusterView&, v1::Machine& machine) {
                                     if (quorum::MayVote(machine)) return UncordonedError();
                                     machine.mutable_cordon()->set_stage(v1::Cordon::STAGE_DRAINED);
                                     return absl::OkStatus();
                                   })
        .status();
  }

  template <typename... Parts>
  void ReportProgress(const Parts&... parts) {
    v1::DrainEvent event;
    event.set_progress(absl::StrCat(parts...));
    const absl::MutexLock lock(&mutex_);
    deps_.send(event);
  }

  std::string WhyNotYet() const {
    return deps_.now() >= deadline_ ? "the time ran out; a rollout that has begun goes on"
                                    : "a rollout of it is open or paused; see: uc rollout ls";
  }

  static constexpr char kRemoved[] = "removed, as its service needs no other";

  const DrainDependencies& deps_;
  const store::Mirror& mirror_;
  const v1::DrainRequest& request_;
  const v1::Machine machine_;
  const absl::Time deadline_;

  absl::Mutex mutex_;
  // Every replica that has been seen on the machine, by Key.
  std::map<std::string, Entry> seen_ ABSL_GUARDED_BY(mutex_);
  // The failures of moves: of services by project and name, and of volumes by name.
  std::map<std::pair<std::string, std::string>, std::string> failures_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Status> volume_failures_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status DrainMachine(const DrainDependencies& deps, const v1::DrainRequest& request) {
  UC_RETURN_IF_ERROR(ValidateReason(request.reason()));
  if (request.has_timeout() && FromProto(request.timeout()) <= absl::ZeroDuration())
    return absl::InvalidArgumentError("the timeout must be above zero");
  UC_ASSIGN_OR_RETURN(v1::Machine machine, deps.mirror.Read([&](const store::ClusterView& view) {
    return store::FindMachine(view, request.machine());
  }));
  return Drain(deps, request, std::move(machine)).Run();
}

}  // namespace uc::maintenance
