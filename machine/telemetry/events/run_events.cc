#include "machine/telemetry/events/run_events.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "machine/containers/replicas/controller.h"
#include "proto/convert.h"
#include "resolver/port_bindings.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::events {
namespace {

using v1::Event;
using Local = v1::LocalReplica;
using Ports = google::protobuf::RepeatedPtrField<v1::PortSpec>;

Event::Binding BindingOf(const PortBinding& ports) {
  const v1::PortSpec& port = ports.first;
  Event::Binding binding;
  binding.set_protocol(port.protocol());
  binding.set_mode(port.mode());
  binding.set_address(port.host_address().empty() ? "0.0.0.0" : port.host_address());
  binding.set_hostname(port.hostname());
  binding.set_container_port(port.container_port());
  binding.set_host_port(PublishedPort(port));
  binding.set_count(ports.count);
  return binding;
}

// Compares a replica's checkpoint with one observation, and makes the events in between. A run
// opens when its container is created or started, and closes with STOPPED. An instance serves one
// call of Diff.
class ReplicaEventDiffer {
 public:
  ReplicaEventDiffer(v1::ReplicaCheckpoint& checkpoint, const replicas::ObservedStatus& observed,
                     const Ports& ports, const PullTimes* pull, absl::Time now)
      : checkpoint_(checkpoint),
        observed_(observed),
        record_(observed.record),
        ports_(ports),
        pull_(pull),
        now_(now) {}

  std::vector<Event> Diff() && {
    const docker::ContainerInfo none;
    const docker::ContainerInfo& container =
        observed_.container == nullptr ? none : *observed_.container;
    const int64_t started = absl::ToUnixNanos(container.started_at.value_or(absl::UnixEpoch()));
    if (run_has_started() && WasReady()) Advance(Event::STATUS_RUNNING);
    if (container.id != checkpoint_.run().container_id()) OnContainerChanged(container.id);
    if (started != 0 && started != checkpoint_.started()) OnStarted(started, container);

    if (run_has_started()) {
      if (WasReady()) Advance(Event::STATUS_RUNNING);
      if (!container.running)
        CloseRun(StopReason(container), container.exit_code, container.finished_at);
    } else if (!observed_.start_error.empty()) {
      OnStartFailed();
    } else if (run_is_open() && (record_.goal() != Local::GOAL_RUN || record_.end() != 0)) {
      CloseRun("stopped before it started");
    }
    return std::move(events_);
  }

 private:
  bool run_is_open() const {
    return checkpoint_.run().run() != 0 && checkpoint_.run().status() != Event::STATUS_STOPPED;
  }
  bool run_has_started() const { return run_is_open() && checkpoint_.started() != 0; }
  bool IsCurrentRun(const std::string& run) const {
    return run == absl::StrCat(checkpoint_.started());
  }
  // A job has no readiness, so it counts as ready as soon as it runs.
  bool WasReady() const {
    return replicas::IsJob(record_.replica()) || IsCurrentRun(record_.ready_run());
  }

  void OnContainerChanged(const std::string& id) {
    if (run_is_open()) CloseRun("its container was removed");
    checkpoint_.clear_started();
    checkpoint_.mutable_run()->set_container_id(id);
    if (id.empty()) return;
    OpenRun();
    if (!checkpoint_.run().image_digest().empty()) Advance(Event::STATUS_MANIFEST_PULLED);
  }

  void OnStarted(int64_t started, const docker::ContainerInfo& container) {
    if (run_has_started()) {
      CloseRun("started again before its end was seen", std::nullopt,
               container.running ? container.finished_at : container.started_at);
    }
    if (!run_is_open()) OpenRun();
    checkpoint_.set_started(started);
    *checkpoint_.mutable_run()->mutable_execution_started_at() =
        ToProto(absl::FromUnixNanos(started));
    if (!record_.address().empty() && !UsesHostNetwork(record_.runtime_spec()))
      checkpoint_.add_attached()->set_address(record_.address());
    for (const std::string& volume : record_.volumes())
      checkpoint_.add_attached()->set_volume(volume);
    AddAttachmentEvents(Event::STATUS_ATTACHED);
  }

  // Reports a failed start. Starts that keep failing in one generation count as one run.
  void OnStartFailed() {
    const uint32_t generation = record_.replica().life();
    if (checkpoint_.has_refused_generation() && checkpoint_.refused_generation() == generation)
      return;
    if (!run_is_open()) OpenRun();
    CloseRun(observed_.start_error);
    checkpoint_.set_refused_generation(generation);
  }

  std::string StopReason(const docker::ContainerInfo& container) const {
    if (!IsCurrentRun(record_.stopping_run()))
      return container.out_of_memory && container.exit_code != 0 ? "out of memory" : "";
    if (IsCurrentRun(record_.suspended_run()))
      return record_.restarted() ? "stopped by uc restart" : "stopped by uc stop";
    if (record_.detached()) return "its run was cancelled";
    if (replicas::IsOneOff(record_.replica())) return "its caller has gone";
    const bool job = replicas::IsJob(record_.replica());
    if (!record_.failure().empty() && record_.goal() != Local::GOAL_RUN &&
        (job || !record_.replica().keep_trying()))
      return FailureSummary(record_.failure());
    if (record_.goal() != Local::GOAL_RUN || record_.unstarted()) return "stopped by a rollout";
    return observed_.released_volume ? "stopped to let go of a volume" : "unhealthy";
  }

  void OpenRun() {
    const v1::Replica& replica = record_.replica();
    const Event last = std::exchange(*checkpoint_.mutable_run(), Event());
    Event& run = *checkpoint_.mutable_run();
    run.set_run(last.run() + 1);
    run.set_container_id(last.container_id());
    run.set_project(replica.project());
    run.set_service(replica.service());
    run.set_revision(replica.revision());
    run.set_replica(replica.name());
    run.set_slot(replica.slot());
    run.set_image(replica.image());
    if (const size_t at = replica.image().find('@'); at != std::string::npos)
      run.set_image_digest(replica.image().substr(at + 1));
    if (last.has_pull_started_at()) {
      *run.mutable_pull_started_at() = last.pull_started_at();
      *run.mutable_pull_stopped_at() = last.pull_stopped_at();
    } else if (pull_ != nullptr && last.run() == 0) {
      *run.mutable_pull_started_at() = ToProto(pull_->started);
      *run.mutable_pull_stopped_at() = ToProto(pull_->stopped);
    }
    checkpoint_.clear_refused_generation();
  }

  void CloseRun(const std::string& reason, std::optional<int> exit_code = std::nullopt,
                std::optional<absl::Time> time = std::nullopt) {
    Event& run = *checkpoint_.mutable_run();
    run.set_reason(reason);
    if (exit_code) run.set_exit_code(*exit_code);
    // The time that the engine gives may belong to an earlier run.
    const bool of_this_run = time >= absl::FromUnixNanos(checkpoint_.started());
    *run.mutable_execution_stopped_at() = ToProto(of_this_run ? time.value_or(now_) : now_);
    Advance(Event::STATUS_STOPPED);
    AddAttachmentEvents(Event::STATUS_DETACHED);
    checkpoint_.clear_attached();
  }

  // Moves the run forward to `status`, with one event for the container and one for the replica. A
  // status never repeats or goes back.
  void Advance(Event::Status status) {
    if (status <= checkpoint_.run().status()) return;
    checkpoint_.mutable_run()->set_status(status);
    Event replica = checkpoint_.run();
    replica.set_kind(Event::KIND_REPLICA);
    if (record_.replica().role() != v1::Replica::ROLE_HOOK) {
      // A binding has no path, so the paths of one site and container port are one binding.
      std::set<std::string> listed;
      for (const PortBinding& ports : PortBindings(ports_)) {
        const Event::Binding binding = BindingOf(ports);
        if (!IsRedirect(ports.first) && listed.insert(binding.SerializeAsString()).second)
          *replica.add_port_bindings() = binding;
      }
    }
    Event& container = events_.emplace_back(replica);
    container.set_kind(Event::KIND_CONTAINER);
    container.clear_pull_started_at();
    container.clear_pull_stopped_at();
    container.clear_execution_started_at();
    container.clear_execution_stopped_at();
    events_.push_back(std::move(replica));
  }

  void AddAttachmentEvents(Event::Status status) {
    const Event& run = checkpoint_.run();
    for (const Event::Attachment& attachment : checkpoint_.attached()) {
      Event& event = events_.emplace_back();
      event.set_kind(Event::KIND_ATTACHMENT);
      event.set_status(status);
      event.set_project(run.project());
      event.set_service(run.service());
      event.set_revision(run.revision());
      event.set_replica(run.replica());
      event.set_slot(run.slot());
      event.set_run(run.run());
      event.set_container_id(run.container_id());
      *event.mutable_attachment() = attachment;
    }
  }

  v1::ReplicaCheckpoint& checkpoint_;
  const replicas::ObservedStatus& observed_;
  const Local& record_;
  const Ports& ports_;
  const PullTimes* pull_;
  const absl::Time now_;
  std::vector<Event> events_;
};

}  // namespace

std::vector<Event> ReplicaEvents(v1::ReplicaCheckpoint& checkpoint,
                                 const replicas::ObservedStatus& observed, const Ports& ports,
                                 const PullTimes* pull, absl::Time now) {
  return ReplicaEventDiffer(checkpoint, observed, ports, pull, now).Diff();
}

std::vector<Event> AgentEvents(v1::AgentCheckpoint& checkpoint, const std::string& agent,
                               const process::ProcessRuns& observed) {
  std::vector<Event> events;
  const auto add = [&](Event::Status status) -> Event& {
    Event& event = events.emplace_back();
    event.set_kind(Event::KIND_AGENT);
    event.set_status(status);
    event.set_agent(agent);
    event.set_run(checkpoint.runs());
    return event;
  };
  const auto stop = [&] {
    if (checkpoint.running().empty()) return;
    Event& event = add(Event::STATUS_STOPPED);
    if (checkpoint.running() == observed.last_exited) {
      event.set_reason(observed.exit_reason);
      absl::string_view digits = observed.exit_reason;
      if (int code = 0; absl::ConsumePrefix(&digits, "exited ") && absl::SimpleAtoi(digits, &code))
        event.set_exit_code(code);
    }
    checkpoint.set_stopped(std::exchange(*checkpoint.mutable_running(), ""));
  };
  const auto begin = [&](const std::string& run) {
    if (run == checkpoint.running() || run == checkpoint.stopped()) return;
    stop();
    checkpoint.set_running(run);
    checkpoint.set_runs(checkpoint.runs() + 1);
    add(Event::STATUS_RUNNING);
  };
  if (!observed.last_exited.empty() && observed.last_exited != checkpoint.ended()) {
    checkpoint.set_ended(observed.last_exited);
    begin(observed.last_exited);
    if (checkpoint.running() == observed.last_exited) stop();
  }
  if (observed.latest.empty()) {
    stop();
  } else {
    begin(observed.latest);
  }
  return events;
}

std::string FailureSummary(const std::string& failure) {
  return failure.substr(0, std::min(failure.find(": "), failure.find_first_of(";\"\n")));
}

}  // namespace uc::events
