#include "machine/telemetry/events/runs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "machine/containers/replicas/keeper.h"
#include "proto/convert.h"
#include "resolver/port_bindings.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc {
namespace {

using v1::Event;
using Local = v1::LocalReplica;
using Ports = google::protobuf::RepeatedPtrField<v1::PortSpec>;

Event::Binding ToProto(const PortBinding& ports) {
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
class Narrator {
 public:
  Narrator(v1::ReplicaMark& mark, const Sighting& seen, const Ports& ports, const Pull* pull,
           absl::Time now)
      : mark_(mark), seen_(seen), record_(seen.record), ports_(ports), pull_(pull), now_(now) {}

  std::vector<Event> Tell() && {
    const ContainerInfo none;
    const ContainerInfo& container = seen_.container == nullptr ? none : *seen_.container;
    const int64_t started = absl::ToUnixNanos(container.started_at.value_or(absl::UnixEpoch()));
    if (started_run() && WasReady()) Advance(Event::STATUS_RUNNING);
    if (container.id != mark_.run().container_id()) NoteContainer(container.id);
    if (started != 0 && started != mark_.started()) NoteStart(started, container);

    if (started_run()) {
      if (WasReady()) Advance(Event::STATUS_RUNNING);
      if (!container.running)
        Stop(WhyItEnded(container), container.exit_code, container.finished_at);
    } else if (!seen_.start_error.empty()) {
      NoteRefusal();
    } else if (open() && (record_.goal() != Local::GOAL_RUN || record_.end() != 0)) {
      Stop("stopped before it started");
    }
    return std::move(events_);
  }

 private:
  bool open() const {
    return mark_.run().run() != 0 && mark_.run().status() != Event::STATUS_STOPPED;
  }
  bool started_run() const { return open() && mark_.started() != 0; }
  bool Is(const std::string& run) const { return run == absl::StrCat(mark_.started()); }
  // A job has no readiness, so it counts as ready as soon as it runs.
  bool WasReady() const { return IsJob(record_.replica()) || Is(record_.ready_run()); }

  void NoteContainer(const std::string& id) {
    if (open()) Stop("its container was removed");
    mark_.clear_started();
    mark_.mutable_run()->set_container_id(id);
    if (id.empty()) return;
    Open();
    if (!mark_.run().image_digest().empty()) Advance(Event::STATUS_MANIFEST_PULLED);
  }

  void NoteStart(int64_t started, const ContainerInfo& container) {
    if (started_run()) {
      Stop("started again before its end was seen", std::nullopt,
           container.running ? container.finished_at : container.started_at);
    }
    if (!open()) Open();
    mark_.set_started(started);
    *mark_.mutable_run()->mutable_execution_started_at() =
        uc::ToProto(absl::FromUnixNanos(started));
    if (!record_.address().empty() && !UsesHostNetwork(record_.conduct()))
      mark_.add_attached()->set_address(record_.address());
    for (const std::string& volume : record_.volumes()) mark_.add_attached()->set_volume(volume);
    TellAttachments(Event::STATUS_ATTACHED);
  }

  // Reports a failed start. Starts that keep failing in one generation count as one run.
  void NoteRefusal() {
    const uint32_t life = record_.replica().life();
    if (mark_.has_refused_life() && mark_.refused_life() == life) return;
    if (!open()) Open();
    Stop(seen_.start_error);
    mark_.set_refused_life(life);
  }

  std::string WhyItEnded(const ContainerInfo& container) const {
    if (!Is(record_.stopping_run()))
      return container.out_of_memory && container.exit_code != 0 ? "out of memory" : "";
    if (Is(record_.suspended_run()))
      return record_.restarted() ? "stopped by uc restart" : "stopped by uc stop";
    if (IsOneOff(record_.replica())) return "its caller has gone";
    const bool job = IsJob(record_.replica());
    if (!record_.failure().empty() && record_.goal() != Local::GOAL_RUN &&
        (job || !record_.replica().keep_trying()))
      return Headline(record_.failure());
    if (record_.goal() != Local::GOAL_RUN || record_.unstarted()) return "stopped by a rollout";
    return seen_.aside ? "stopped to let go of a volume" : "unhealthy";
  }

  void Open() {
    const v1::Replica& replica = record_.replica();
    const Event last = std::exchange(*mark_.mutable_run(), Event());
    Event& run = *mark_.mutable_run();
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
      *run.mutable_pull_started_at() = uc::ToProto(pull_->started);
      *run.mutable_pull_stopped_at() = uc::ToProto(pull_->stopped);
    }
    mark_.clear_refused_life();
  }

  void Stop(const std::string& reason, std::optional<int> exit_code = std::nullopt,
            std::optional<absl::Time> time = std::nullopt) {
    Event& run = *mark_.mutable_run();
    run.set_reason(reason);
    if (exit_code) run.set_exit_code(*exit_code);
    // The time that the engine gives may belong to an earlier run.
    const bool ours = time >= absl::FromUnixNanos(mark_.started());
    *run.mutable_execution_stopped_at() = uc::ToProto(ours ? time.value_or(now_) : now_);
    Advance(Event::STATUS_STOPPED);
    TellAttachments(Event::STATUS_DETACHED);
    mark_.clear_attached();
  }

  // Moves the run forward to `status`, with one event for the container and one for the replica. A
  // status never repeats or goes back.
  void Advance(Event::Status status) {
    if (status <= mark_.run().status()) return;
    mark_.mutable_run()->set_status(status);
    Event replica = mark_.run();
    replica.set_kind(Event::KIND_REPLICA);
    if (record_.replica().role() != v1::Replica::ROLE_HOOK) {
      for (const PortBinding& binding : PortBindings(ports_))
        *replica.add_port_bindings() = ToProto(binding);
    }
    Event& container = events_.emplace_back(replica);
    container.set_kind(Event::KIND_CONTAINER);
    container.clear_pull_started_at();
    container.clear_pull_stopped_at();
    container.clear_execution_started_at();
    container.clear_execution_stopped_at();
    events_.push_back(std::move(replica));
  }

  void TellAttachments(Event::Status status) {
    const Event& run = mark_.run();
    for (const Event::Attachment& attachment : mark_.attached()) {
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

  v1::ReplicaMark& mark_;
  const Sighting& seen_;
  const Local& record_;
  const Ports& ports_;
  const Pull* pull_;
  const absl::Time now_;
  std::vector<Event> events_;
};

}  // namespace

std::vector<Event> ReplicaEvents(v1::ReplicaMark& mark, const Sighting& seen, const Ports& ports,
                                 const Pull* pull, absl::Time now) {
  return Narrator(mark, seen, ports, pull, now).Tell();
}

std::vector<Event> AgentEvents(v1::AgentMark& mark, const std::string& agent,
                               const ProcessRuns& seen) {
  std::vector<Event> events;
  const auto add = [&](Event::Status status) -> Event& {
    Event& event = events.emplace_back();
    event.set_kind(Event::KIND_AGENT);
    event.set_status(status);
    event.set_agent(agent);
    event.set_run(mark.runs());
    return event;
  };
  const auto stop = [&] {
    if (mark.running().empty()) return;
    Event& event = add(Event::STATUS_STOPPED);
    if (mark.running() == seen.ended) {
      event.set_reason(seen.ending);
      absl::string_view digits = seen.ending;
      if (int code = 0; absl::ConsumePrefix(&digits, "exited ") && absl::SimpleAtoi(digits, &code))
        event.set_exit_code(code);
    }
    mark.set_stopped(std::exchange(*mark.mutable_running(), ""));
  };
  const auto begin = [&](const std::string& run) {
    if (run == mark.running() || run == mark.stopped()) return;
    stop();
    mark.set_running(run);
    mark.set_runs(mark.runs() + 1);
    add(Event::STATUS_RUNNING);
  };
  if (!seen.ended.empty() && seen.ended != mark.ended()) {
    mark.set_ended(seen.ended);
    begin(seen.ended);
    if (mark.running() == seen.ended) stop();
  }
  if (seen.latest.empty()) {
    stop();
  } else {
    begin(seen.latest);
  }
  return events;
}

std::string Headline(const std::string& failure) {
  return failure.substr(0, std::min(failure.find(": "), failure.find_first_of(";\"\n")));
}

}  // namespace uc
