#include "machine/telemetry/events/reporter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/container_config.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::events {
namespace {

constexpr char kReplicaCheckpointPrefix[] = "mark/replica/";
constexpr char kAgentCheckpointPrefix[] = "mark/agent/";
constexpr size_t kMaxReasonBytes = 1024;
// A shorter value is more likely to be one of the error's own words than a secret.
constexpr size_t kMinHiddenBytes = 4;
// How long a pull is remembered. A rollout fetches every image first, and may get to a replica much
// later.
constexpr absl::Duration kPullRetention = absl::Hours(24);

// Each agent's name in events, and the name of its process.
constexpr std::array<std::pair<const char*, const char*>, 5> kAgents = {
    {{"mesh", "wireguard-go"},
     {"dns", "dns"},
     {"haproxy", "haproxy"},
     {"caddy", "caddy-snippets"},
     {"etcd", "etcd"}}};

std::string JournalPath(const process::Folders& folders) { return folders.data + "/events.db"; }

// Hides the spec's environment values and logging options, because the engine's errors quote what
// the engine was given.
std::string RedactValues(const std::string& error, const v1::ContainerSpec& spec) {
  std::vector<std::pair<std::string, std::string>> hidden;
  for (const auto* values : {&spec.environment(), &spec.logging().options()}) {
    for (const auto& [name, value] : *values) {
      if (value.size() >= kMinHiddenBytes) hidden.emplace_back(value, "(hidden)");
    }
  }
  return ValidUtf8(absl::StrReplaceAll(error, hidden).substr(0, kMaxReasonBytes));
}

v1::Event GapFrom(const v1::Event& first_dropped) {
  v1::Event gap;
  gap.set_kind(v1::Event::KIND_GAP);
  gap.set_status(v1::Event::STATUS_LOST);
  gap.set_reason("its journal could not be written for too long");
  gap.mutable_gap();
  *gap.mutable_time() = first_dropped.time();
  gap.set_machine(first_dropped.machine());
  gap.set_machine_id(first_dropped.machine_id());
  return gap;
}

}  // namespace

Reporter::Reporter(const store::Mirror& mirror, v1::Machine self,
                   std::unique_ptr<EventJournal> journal)
    : mirror_(mirror),
      self_(std::move(self)),
      journal_(std::move(journal)),
      retrier_(RetryOnFailure("journalling events", [this](const Cancellation&) {
        const absl::MutexLock lock(&mutex_);
        return WritePending();
      })) {}

absl::StatusOr<std::unique_ptr<Reporter>> Reporter::Start(const process::Folders& folders,
                                                          const store::Mirror& mirror,
                                                          v1::Machine self) {
  UC_RETURN_IF_ERROR(MakeFolders(folders.run, 0755));
  const auto open = [&]() -> absl::StatusOr<std::unique_ptr<Reporter>> {
    UC_ASSIGN_OR_RETURN(auto journal, EventJournal::Open(JournalPath(folders)));
    std::unique_ptr<Reporter> opened(new Reporter(mirror, self, std::move(journal)));
    const sqlite::Database& checkpoints = opened->journal_->checkpoints();
    const absl::MutexLock lock(&opened->mutex_);
    UC_ASSIGN_OR_RETURN(opened->replicas_,
                        checkpoints.LoadAll<v1::ReplicaCheckpoint>(kReplicaCheckpointPrefix));
    UC_ASSIGN_OR_RETURN(opened->agents_,
                        checkpoints.LoadAll<v1::AgentCheckpoint>(kAgentCheckpointPrefix));
    return opened;
  };
  absl::StatusOr<std::unique_ptr<Reporter>> opened = open();
  if (absl::IsDataLoss(opened.status())) {
    LogWarning("the event journal is damaged, and starts afresh: ", opened.status().message());
    UC_RETURN_IF_ERROR(Remove(folders));
    opened = open();
  }
  UC_ASSIGN_OR_RETURN(std::unique_ptr<Reporter> reporter, std::move(opened));
  reporter->watcher_.Run([&one = *reporter, run = folders.run](const Cancellation& stopping) {
    const auto report = [&] { one.ReportAgents(run); };
    process::WatchRuns(run, report, stopping);
  });
  return reporter;
}

absl::Status Reporter::Remove(const process::Folders& folders) {
  return EventJournal::Remove(JournalPath(folders));
}

void Reporter::ReportReplica(const replicas::ObservedStatus& observed) {
  const v1::Replica& replica = observed.record.replica();
  replicas::ObservedStatus redacted = observed;
  const auto ports = mirror_.Read([&](const store::ClusterView& view) {
    if (!observed.start_error.empty()) {
      const auto id = store::keys::SpecId(replica.project(), replica.revision(), replica.service());
      redacted.start_error =
          RedactValues(observed.start_error, replicas::SpecOfRole(view.specs.Get(id), replica));
    }
    const v1::Replica* stored = view.replicas.Find(replica.name());
    return (stored == nullptr ? replica : *stored).ports();
  });

  const absl::MutexLock lock(&mutex_);
  const auto known = replicas_.find(replica.name());
  v1::ReplicaCheckpoint checkpoint =
      known == replicas_.end() ? v1::ReplicaCheckpoint() : known->second;
  const std::string before = checkpoint.SerializeAsString();
  const auto pull = pulls_.find({replica.project(), replica.image()});
  std::vector<v1::Event> events = ReplicaEvents(
      checkpoint, redacted, ports, pull == pulls_.end() ? nullptr : &pull->second, absl::Now());
  const std::string after = observed.removed ? "" : checkpoint.SerializeAsString();
  if (after == before) return;
  Append(std::move(events), kReplicaCheckpointPrefix + replica.name(),
         observed.removed ? std::nullopt : std::optional(after));
  replicas_[replica.name()] = std::move(checkpoint);
  if (observed.removed) replicas_.erase(replica.name());
}

void Reporter::RecordPull(const std::string& project, const std::string& image, PullTimes pull) {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(
      pulls_, [&](const auto& old) { return old.second.stopped < pull.started - kPullRetention; });
  PullTimes& known = pulls_.emplace(std::pair(project, image), pull).first->second;
  // Services that share an image fetch it at the same time. Overlapping pulls count as one.
  if (known.stopped >= pull.started) pull.started = std::min(pull.started, known.started);
  known = pull;
}

void Reporter::ForgetReplicasExcept(const std::set<std::string>& replicas) {
  std::vector<v1::LocalReplica> others;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [name, checkpoint] : replicas_) {
      if (!replicas.contains(name)) others.emplace_back().mutable_replica()->set_name(name);
    }
  }
  for (const v1::LocalReplica& record : others) ReportReplica({.record = record, .removed = true});
}

void Reporter::ReportAgents(const std::string& run_folder) {
  for (const auto& [agent, process] : kAgents) {
    const process::ProcessRuns observed = process::ReadRuns(process, run_folder);
    const absl::MutexLock lock(&mutex_);
    v1::AgentCheckpoint checkpoint = agents_[agent];
    std::vector<v1::Event> events = AgentEvents(checkpoint, agent, observed);
    const std::string after = checkpoint.SerializeAsString();
    if (after == agents_[agent].SerializeAsString()) continue;
    Append(std::move(events), std::string(kAgentCheckpointPrefix) + agent, after);
    agents_[agent] = std::move(checkpoint);
  }
}

void Reporter::Append(std::vector<v1::Event> events, const std::string& key,
                      std::optional<std::string> checkpoint) {
  const std::string name = mirror_.Read([&](const store::ClusterView& view) {
    const v1::Machine* stored = view.machines.Find(self_.id());
    return (stored == nullptr ? self_ : *stored).name();
  });
  for (v1::Event& event : events) {
    *event.mutable_time() = ToProto(absl::Now());
    event.set_machine(name);
    event.set_machine_id(self_.id());
    pending_events_.push_back(std::move(event));
  }
  if (pending_events_.size() > kMaxPendingEvents) {
    pending_events_.erase(pending_events_.begin() + 1,
                          pending_events_.end() - kMaxPendingEvents / 2);
    pending_events_.front() = GapFrom(pending_events_.front());
  }
  const bool retrying = !pending_checkpoints_.empty();
  pending_checkpoints_[key] = std::move(checkpoint);
  if (!retrying && !WritePending().ok()) retrier_.Wake();
}

absl::Status Reporter::WritePending() {
  if (pending_checkpoints_.empty()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(journal_->Append(pending_events_, pending_checkpoints_));
  pending_events_.clear();
  pending_checkpoints_.clear();
  return absl::OkStatus();
}

}  // namespace uc::events
