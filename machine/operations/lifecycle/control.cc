#include "machine/operations/lifecycle/control.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/queue.h"
#include "base/status.h"
#include "machine/cluster/store/topics.h"
#include "machine/deploy/plan/drain_policy.h"
#include "machine/deploy/rollout/follower.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/lifecycle/control_scope.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/http_options.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc::lifecycle {
namespace {

using Control = v1::MachineCommand::Control;
using Progress = v1::ControlProgress;
using Request = v1::ControlRequest;
using Result = v1::ControlResult;

// These timeouts only guard against a machine that hangs, because each command has its own limit on
// its machine.
constexpr absl::Duration kShortCommandTimeout = absl::Seconds(50);
constexpr absl::Duration kLongCommandTimeout = absl::Hours(2);
// How often a wait checks on the client. A rollout that has ended releases its lock within this
// time.
constexpr absl::Duration kRecheckInterval = absl::Seconds(2);

absl::Status ValidateControl(const Request& request) {
  if (request.action() == Request::ACTION_UNSPECIFIED || !Request::Action_IsValid(request.action()))
    return absl::InvalidArgumentError("the request has no action");
  UC_RETURN_IF_ERROR(ValidateProjectName(request.project()));
  return ValidateStop(request.signal(), request.grace_period());
}

// A replica that is in service, and the result of the request for it so far.
struct Target {
  bool pending() const { return result.result() == Result::RESULT_UNSPECIFIED; }
  // Returns whether the replica serves during a restart: it was found running and has been left
  // alone, or it has come back.
  bool serves() const {
    if (result.result() == Result::RESULT_DONE) return !completed;
    return pending() && status.state() == v1::ReplicaStatus::STATE_RUNNING;
  }
  void SetResult(Result::Result how, absl::string_view detail = "") {
    result.set_result(how);
    result.set_detail(ValidUtf8(detail));
  }

  v1::Replica replica;
  v1::ReplicaStatus status;
  absl::Duration grace;
  absl::Duration drain_time;
  Result result;
  // Whether the replica has run to its end, and so takes no traffic.
  bool completed = false;
  // Whether the replica's machine has reported that its engine does not answer, and has executed no
  // command since.
  bool engine_down = false;
};

// Returns whether the service would be down without `target` only because its other replicas are
// out of reach. That never holds for a service with a single replica, which a restart always takes
// down.
bool IsLastToServe(const Target& target, std::span<const Target> targets) {
  const auto away = [](const Target& one) {
    return one.engine_down || one.result.result() == Result::RESULT_UNREACHABLE;
  };
  return target.serves() && std::ranges::count_if(targets, &Target::serves) == 1 &&
         std::ranges::any_of(targets,
                             [&](const Target& one) { return &one != &target && away(one); });
}

// Carries out one call of ControlServices. It handles the services one after another, in the order
// of their dependencies.
class ControlOperation {
 public:
  ControlOperation(const ControlDependencies& deps, const Request& request)
      : deps_(deps), mirror_(deps.mirror), request_(request) {}

  absl::Status Run() {
    UC_RETURN_IF_ERROR(ValidateControl(request_));
    if (deps_.session != nullptr) UC_RETURN_IF_ERROR(Lock());
    UC_ASSIGN_OR_RETURN(scope_, mirror_.Read([&](const store::ClusterView& view) {
      return ScopeOfControl(view, request_);
    }));
    TakeSnapshot();
    if (deps_.session == nullptr) UC_RETURN_IF_ERROR(CheckKnowsLatestRevision());
    for (const std::string& service : scope_.services) {
      std::vector<Target> targets =
          mirror_.Read([&](const store::ClusterView& view) { return TargetsOf(view, service); });
      if (targets.empty()) Warn(service + " has no replicas");
      if (request_.action() != Request::ACTION_STOP) WarnIfPaused(service);
      if (request_.action() != Request::ACTION_STOP) ReleaseJoiners(service);
      if (request_.action() == Request::ACTION_RESTART && !scope_.followers.contains(service)) {
        UC_RETURN_IF_ERROR(Restart(targets));
        continue;
      }
      UC_RETURN_IF_ERROR(CheckStillWanted());
      SkipAfterFailure(targets);
      request_.action() == Request::ACTION_STOP ? Stop(targets, Control::ACTION_SUSPEND)
                                                : Start(targets);
      ReportResults(targets);
    }
    return absl::OkStatus();
  }

 private:
  // Takes the project's lock, once no rollout is open.
  absl::Status Lock() {
    const std::string& project = request_.project();
    const absl::Time began = absl::Now();
    std::optional<uint64_t> announced;
    while (true) {
      const auto [seen, open, locked] = mirror_.Read([&](const store::ClusterView& view) {
        const v1::RolloutRecord* rollout = view.OpenRollout(project);
        return std::tuple(view.revision, rollout == nullptr ? 0 : rollout->revision(),
                          view.locks.rows.contains(project));
      });
      if (open == 0 && lock_ != nullptr) return absl::OkStatus();
      if (open == 0 && !locked) {
        auto taken = deps_.session->TryLock(project);
        if (!absl::IsAlreadyExists(taken.status())) {
          UC_ASSIGN_OR_RETURN(lock_, std::move(taken));
        }
        // Check again, because a rollout may have begun just before the lock was taken.
        continue;
      }
      lock_ = nullptr;
      if (open != 0 ? announced != open : !announced && absl::Now() > began + kRecheckInterval) {
        v1::ControlEvent event;
        event.set_waiting(*(announced = open));
        deps_.send(event);
      }
      UC_RETURN_IF_ERROR(
          rollout::AwaitChange(mirror_, seen, {.gone = deps_.gone}, kRecheckInterval));
    }
  }

  void WarnIfPaused(const std::string& service) {
    const uint64_t revision = mirror_.Read([&](const store::ClusterView& view) -> uint64_t {
      const auto unsettled = view.UncommittedServices(request_.project());
      return unsettled.contains(service) ? unsettled.at(service)->revision() : 0;
    });
    if (revision == 0) return;
    Warn(absl::StrCat("the rollout of revision ", revision, " is paused, and the replicas of ",
                      service, " that it took out of service stay so; see: uc rollout ls"));
  }

  std::vector<Target> TargetsOf(const store::ClusterView& view, const std::string& service) const {
    const auto specs =
        store::SpecsOf(view, request_.project(), view.projects.Get(request_.project()));
    const v1::HttpOptions http =
        specs.contains(service) ? specs.at(service)->http() : v1::HttpOptions();
    std::vector<Target> targets;
    for (const auto& [name, row] : view.ReplicasOf(request_.project())) {
      const v1::Replica& replica = row.value;
      if (replica.service() != service || replica.role() != v1::Replica::ROLE_SERVER ||
          plan::IsRetired(replica))
        continue;
      const v1::ServiceSpec& spec = rollout::SpecOf(view, replica);
      Target& target =
          targets.emplace_back(Target{replica, snapshot_.StatusOf(replica),
                                      StopGracePeriod(spec.container()), DrainTime(http)});
      if (request_.has_grace_period()) target.grace = FromProto(request_.grace_period());
      target.result.set_project(replica.project());
      target.result.set_service(service);
      target.result.set_replica(name);
      target.result.set_slot(replica.slot());
      target.result.set_machine(view.MachineName(replica.machine_id()));
      const auto reply = snapshot_.replies.find(replica.machine_id());
      if (reply == snapshot_.replies.end()) {
        target.SetResult(Result::RESULT_UNREACHABLE, "it is not an active member");
      } else if (!reply->second.has_payload()) {
        target.SetResult(Result::RESULT_UNREACHABLE, reply->second.status().message());
      } else if (IsAlreadyInWantedState(target.status)) {
        target.SetResult(Result::RESULT_UNCHANGED);
      } else {
        target.engine_down = !reply->second.payload().inspect_replicas().engine_error().empty();
      }
    }
    if (request_.action() == Request::ACTION_RESTART && targets.size() == 1)
      targets.front().drain_time = plan::DrainTimeBeforeDowntime(http);
    // A restart begins with the replicas that are down, which costs nothing and may gain a serving
    // replica.
    std::ranges::stable_sort(targets, {}, [&](const Target& one) {
      return std::pair(request_.action() == Request::ACTION_RESTART &&
                           one.status.state() == v1::ReplicaStatus::STATE_RUNNING,
                       one.replica.slot());
    });
    return targets;
  }

  // Asks the machines that have the project's containers, and those that route to its services.
  // Without quorum, the mirror may not know which those are.
  void TakeSnapshot() {
    const std::string& project = request_.project();
    v1::Query query;
    std::set<std::string> machine_ids;
    mirror_.Read([&](const store::ClusterView& view) {
      query = rollout::SnapshotQuery(view, project, rollout::ClusterSnapshot::kForListing);
      store::Topics topics;
      for (const std::string& service : scope_.services)
        topics.merge(store::TopicsOfService(view, project, service));
      machine_ids =
          deps_.session == nullptr ? rollout::AllMachineIds(view) : store::AudienceOf(view, topics);
      machine_ids.merge(rollout::MachinesOfProject(view, project));
    });
    rollout::AskMachines(mirror_, deps_.peers, query, machine_ids, snapshot_);
  }

  // A mirror may have slept through a deploy just before quorum was lost.
  absl::Status CheckKnowsLatestRevision() const {
    const uint64_t known = mirror_.Read([&](const store::ClusterView& view) {
      const v1::RolloutRecord* last = view.LastRollout(request_.project());
      return last == nullptr ? view.projects.Get(request_.project()).revision() : last->revision();
    });
    for (const auto& [id, reply] : snapshot_.replies) {
      for (const v1::ReplicaStatus& status : reply.payload().inspect_replicas().replicas()) {
        // A replica's name ends with .rREVISION, and perhaps a suffix.
        const std::string ending = status.name().substr(status.name().rfind('.') + 1);
        uint64_t revision = 0;
        if (!absl::SimpleAtoi(ending.substr(0, ending.find('-')).erase(0, 1), &revision) ||
            revision <= known)
          continue;
        return absl::FailedPreconditionError(absl::StrCat(
            "this machine has not heard of revision ", revision, " of ", request_.project(),
            ", and the cluster has no quorum; run the command with --connect to ",
            reply.machine()));
      }
    }
    return absl::OkStatus();
  }

  bool IsAlreadyInWantedState(const v1::ReplicaStatus& status) const {
    if (request_.action() == Request::ACTION_STOP)
      return status.suspended() && status.state() == v1::ReplicaStatus::STATE_STOPPED;
    return request_.action() == Request::ACTION_START &&
           status.state() == v1::ReplicaStatus::STATE_RUNNING;
  }

  void Stop(std::span<Target> targets, Control::Action suspend) {
    SendToTargets(targets, suspend);
    Confirm(targets, Control::ACTION_CONFIRM_UNROUTED);
    SendToTargets(targets, Control::ACTION_STOP);
  }

  void Start(std::span<Target> targets) {
    SendToTargets(targets, Control::ACTION_START);
    Confirm(targets, Control::ACTION_CONFIRM_ROUTED);
  }

  // Lets the service's stopped joiners run as soon as it does, because it may not become ready
  // without them. Each is waited for when its own turn comes.
  void ReleaseJoiners(const std::string& service) {
    for (const std::string& joiner : scope_.early_joiners[service]) {
      std::vector<Target> targets =
          mirror_.Read([&](const store::ClusterView& view) { return TargetsOf(view, joiner); });
      std::erase_if(targets, [](const Target& one) { return !one.status.suspended(); });
      SendToTargets(targets, Control::ACTION_SUSPEND_TO_RESTART);
    }
  }

  void SkipAfterFailure(std::span<Target> targets) const {
    for (Target& target : targets) {
      if (target.pending() && !failed_.empty())
        target.SetResult(Result::RESULT_SKIPPED, failed_ + " failed");
    }
  }

  absl::Status Restart(std::span<Target> targets) {
    for (Target& target : targets) {
      UC_RETURN_IF_ERROR(CheckStillWanted());
      const std::string& service = target.replica.service();
      const std::span<Target> one(&target, 1);
      SkipAfterFailure(one);
      if (target.pending() && IsLastToServe(target, targets)) {
        const std::string name = absl::StrCat(service, ".", request_.project());
        target.SetResult(
            Result::RESULT_SKIPPED,
            absl::StrCat("no other replica would serve meanwhile; to restart it all the "
                         "same: uc stop ",
                         name, "; uc start ", name));
      }
      Stop(one, Control::ACTION_SUSPEND_TO_RESTART);
      Start(one);
      if (target.result.result() == Result::RESULT_FAILED)
        failed_ = absl::StrCat(service, "/", target.replica.slot());
      ReportResults(one);
    }
    return absl::OkStatus();
  }

  // Sends the command for each pending target to its machine, and records the failures.
  void SendToTargets(std::span<Target> targets, Control::Action action) {
    const bool lengthy = action == Control::ACTION_STOP || action == Control::ACTION_START;
    std::vector<Target*> addressed;
    std::vector<AddressedCommand> commands;
    for (Target& target : targets) {
      if (!target.pending()) continue;
      addressed.push_back(&target);
      AddressedCommand& command =
          commands.emplace_back(AddressedCommand{target.replica.machine_id()});
      command.drain_time = target.drain_time;
      command.control.set_action(action);
      command.control.add_replicas(target.replica.name());
      command.control.set_signal(request_.signal());
      if (request_.has_grace_period())
        *command.control.mutable_grace_period() = request_.grace_period();
      if (lengthy) command.timeout = target.grace + kLongCommandTimeout;
    }
    const auto report = [&](const std::set<size_t>& unanswered) {
      std::vector<const Target*> awaited;
      for (const size_t i : unanswered) awaited.push_back(addressed[i]);
      ReportProgress(
          action == Control::ACTION_STOP ? Progress::AWAITED_STOPPED : Progress::AWAITED_READY,
          awaited);
    };
    const std::vector<Response> responses = Send(commands, lengthy ? report : OnWaiting());
    for (size_t i = 0; i < responses.size(); ++i) {
      // The command is sent even if the engine was down, because the machine waits for an engine
      // that is starting.
      const bool untouched = std::exchange(addressed[i]->engine_down, false) &&
                             absl::IsUnavailable(responses[i].status());
      if (!responses[i].ok()) {
        addressed[i]->SetResult(untouched ? Result::RESULT_UNREACHABLE : Result::RESULT_FAILED,
                                responses[i].status().message());
      } else if (!responses[i]->failure().empty()) {
        addressed[i]->SetResult(Result::RESULT_FAILED, responses[i]->failure());
        addressed[i]->result.set_output(responses[i]->output());
      } else {
        addressed[i]->completed = responses[i]->detail() == peers::kCompletedDetail;
      }
    }
  }

  // Waits until every machine that answers has routed or unrouted the pending targets, as `action`
  // says.
  void Confirm(std::span<const Target> targets, Control::Action action) {
    Control control;
    control.set_action(action);
    std::vector<const Target*> awaited;
    for (const Target& target : targets) {
      if (!target.pending() || target.completed ||
          target.replica.phase() != v1::Replica::PHASE_ROUTED)
        continue;
      control.add_replicas(target.replica.name());
      awaited.push_back(&target);
    }
    if (awaited.empty()) return;
    ReportProgress(action == Control::ACTION_CONFIRM_ROUTED ? Progress::AWAITED_ROUTED
                                                            : Progress::AWAITED_UNROUTED,
                   awaited);
    std::vector<AddressedCommand> commands;
    const absl::Duration drain_time = awaited.front()->drain_time;
    const std::set<std::string> audience = mirror_.Read([&](const store::ClusterView& view) {
      return store::AudienceOf(view, store::TopicsOfService(view, request_.project(),
                                                            awaited.front()->replica.service()));
    });
    for (const auto& [id, reply] : snapshot_.replies) {
      if (reply.has_payload() && audience.contains(id))
        commands.push_back({id, control, kShortCommandTimeout + drain_time, drain_time});
    }
    const std::vector<Response> responses = Send(commands);
    for (size_t i = 0; i < responses.size(); ++i) {
      const absl::string_view problem =
          responses[i].ok() ? responses[i]->detail() : responses[i].status().message();
      if (!problem.empty())
        Warn(absl::StrCat(snapshot_.replies.at(commands[i].machine_id).machine(), ": ", problem));
    }
  }

  struct AddressedCommand {
    std::string machine_id;
    Control control;
    absl::Duration timeout = kShortCommandTimeout;
    absl::Duration drain_time;
  };
  using Response = absl::StatusOr<v1::CommandResult>;
  // Receives the indexes of the commands that have no response yet.
  using OnWaiting = std::function<void(const std::set<size_t>&)>;

  // Sends all the commands at once, and returns their responses. Lengthy commands come with
  // `on_waiting`, which is called at first and again when the wait narrows. A machine finishes a
  // lengthy command by itself, so that is not awaited once the client has gone: the lock must not
  // be held through an endless grace period.
  std::vector<Response> Send(const std::vector<AddressedCommand>& commands,
                             const OnWaiting& on_waiting = {}) const {
    Cancellation abandoned;
    const Cancellation::Hook hook(deps_.closing, [&] { abandoned.Cancel(); });
    const auto replies = std::make_shared<Queue<std::pair<size_t, Response>>>();
    std::set<size_t> unanswered;
    for (size_t i = 0; i < commands.size(); ++i) {
      unanswered.insert(i);
      v1::MachineCommand order;
      order.set_project(request_.project());
      *order.mutable_control() = commands[i].control;
      *order.mutable_duration() = ToProto(commands[i].drain_time);
      deps_.peers.Send({commands[i].machine_id, commands[i].timeout, &abandoned}, order,
                       [replies, i](Response response) {
                         replies->Push({i, std::move(response)});
                       });
    }
    std::vector<Response> responses(commands.size());
    if (on_waiting && !unanswered.empty()) on_waiting(unanswered);
    for (size_t reported = unanswered.size(); !unanswered.empty();) {
      std::vector<std::pair<size_t, Response>> arrived =
          replies->PopAll(absl::Now() + kRecheckInterval);
      if (arrived.empty() && on_waiting) {
        if (deps_.gone()) abandoned.Cancel();
        if (std::exchange(reported, unanswered.size()) != unanswered.size()) on_waiting(unanswered);
      }
      for (auto& [i, response] : arrived) {
        unanswered.erase(i);
        responses[i] = std::move(response);
      }
    }
    return responses;
  }

  absl::Status CheckStillWanted() const {
    if (deps_.closing.cancelled()) return absl::UnavailableError("the daemon is restarting");
    return deps_.gone() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  }

  void ReportProgress(Progress::Awaited awaited, const std::vector<const Target*>& targets) const {
    v1::ControlEvent event;
    Progress& progress = *event.mutable_progress();
    progress.set_awaited(awaited);
    absl::Duration grace;
    for (const Target* target : targets) {
      *progress.add_replicas() = target->result;
      grace = std::max(grace, target->grace);
    }
    if (awaited == Progress::AWAITED_STOPPED) *progress.mutable_grace_period() = ToProto(grace);
    deps_.send(event);
  }

  void ReportResults(std::span<Target> targets) const {
    for (Target& target : targets) {
      if (target.pending()) target.SetResult(Result::RESULT_DONE);
      v1::ControlEvent event;
      *event.mutable_result() = target.result;
      deps_.send(event);
    }
  }

  void Warn(const std::string& message) {
    if (!warned_.insert(message).second) return;
    v1::ControlEvent event;
    event.set_warning(ValidUtf8(message));
    deps_.send(event);
  }

  const ControlDependencies& deps_;
  const store::Mirror& mirror_;
  const Request& request_;
  std::unique_ptr<store::Session::Lock> lock_;
  ControlScope scope_;
  rollout::ClusterSnapshot snapshot_;
  // The replica whose failure has ended a restart, such as web/2.
  std::string failed_;
  std::set<std::string> warned_;
};

}  // namespace

absl::Status ControlServices(const ControlDependencies& deps, const v1::ControlRequest& request) {
  return ControlOperation(deps, request).Run();
}

}  // namespace uc::lifecycle
