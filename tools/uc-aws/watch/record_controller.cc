#include "tools/uc-aws/watch/record_controller.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace uc::aws {
namespace {

using enum Step::Kind;

// How long a closed record is kept, so that a repeated message is recognised. This is far longer
// than the queue keeps a message.
constexpr absl::Duration kClosedLifetime = absl::Hours(1);
constexpr size_t kMaxVolumesBytes = 4096;

bool IsSame(const Step& a, const Step& b) { return a.kind == b.kind && a.notices == b.notices; }

}  // namespace

void RetryBackoff::Grow(absl::Time now) {
  length = std::clamp(2 * length, absl::Seconds(1), absl::Seconds(20));
  until = now + length;
}

// A drain or a removal that runs in the background.
struct RecordController::Job {
  Step step;
  Cancellation cancellation;
  absl::StatusOr<DrainResult> result = DrainResult();
  // The job sets this after it has written `result`.
  std::atomic<bool> done = false;
};

absl::Status RecordController::Refresh(bool with_machines) {
  UC_ASSIGN_OR_RETURN(const std::vector<Note> notes, deps_.cluster.ListNotes(kRecordPrefix));
  std::map<std::string, InstanceState> before = std::exchange(instances_, {});
  for (const Note& note : notes) {
    const std::string instance = note.key.substr(std::strlen(kRecordPrefix));
    InstanceState& state = instances_[instance] = std::exchange(before[instance], {});
    if (state.version != note.version) {
      const absl::StatusOr<Record> record = DecodeRecord(instance, note.value);
      if (!record.ok())
        deps_.warn(absl::StrCat("the note ", note.key, ": ", record.status().message()));
      state.unreadable = !record.ok();
      state.record = record.value_or(Record());
      state.version = note.version;
      state.changed_at = deps_.now();
    }
    with_machines |= !state.record.Closed() && !IsClaimedByAnother(state);
  }
  for (const auto& [instance, ended] : before) {
    if (ended.job != nullptr) ended.job->cancellation.Cancel();
  }
  machines_are_fresh_ = false;
  if (!with_machines) return absl::OkStatus();
  // The machines are read after the records, so that they show every cordon that a record mentions.
  UC_ASSIGN_OR_RETURN(const std::vector<Machine> machines, deps_.cluster.ListMachines());
  machines_are_fresh_ = true;
  machines_.clear();
  for (const Machine& machine : machines) {
    // An instance that has joined again leaves its old machine behind, so prefer the machine that
    // is up.
    if (machine.up || !machines_.contains(machine.instance)) machines_[machine.instance] = machine;
  }
  for (auto& [instance, state] : instances_) {
    const Machine* machine = FindMachine(instance);
    state.down_since = machine == nullptr || machine->up || state.record.Closed()
                           ? absl::InfiniteFuture()
                           : std::min(state.down_since, deps_.now());
  }
  return absl::OkStatus();
}

absl::Status RecordController::Add(const Notice& notice) {
  InstanceState& state = instances_[notice.instance];
  if (state.record.Find(notice.id) != nullptr) return absl::OkStatus();
  UC_RETURN_IF_ERROR(
      WriteRecord(notice.instance, state, WithNotice(state.record, notice, deps_.now())));
  deps_.info(absl::StrCat(LogPrefix(notice.instance), ": recorded: ", KindName(notice.kind)));
  return absl::OkStatus();
}

void RecordController::Reconcile() {
  for (auto& [instance, state] : instances_) {
    if (IsClaimedByAnother(state)) {
      if (state.job != nullptr) std::exchange(state.job, nullptr)->cancellation.Cancel();
      state.down_since = absl::InfiniteFuture();
      continue;
    }
    if (state.unreadable || (!machines_are_fresh_ && !state.record.Closed())) continue;
    const absl::Status status = Reconcile(instance, state);
    // Aborted means that another watcher has written the record. The next Refresh reads that write.
    if (!status.ok() && !absl::IsAborted(status))
      deps_.warn(absl::StrCat(LogPrefix(instance), ": writing its record: ", status.message()));
  }
}

absl::Status RecordController::Reconcile(const std::string& instance, InstanceState& state) {
  while (true) {
    const absl::Time now = deps_.now();
    const Machine* machine = FindMachine(instance);
    const Step step = NextStep(state.record, machine, now - state.down_since, deps_.timing, now);
    UC_ASSIGN_OR_RETURN(
        const bool claimed,
        UpdateClaim(instance, state,
                    step.kind != kWait || state.record.Pending() || state.job != nullptr));
    if (!claimed) return absl::OkStatus();
    if (state.job != nullptr && state.job->done) {
      UC_RETURN_IF_ERROR(CollectJob(instance, state));
      continue;
    }
    if (state.job != nullptr && step.kind != kCordon && step.kind != kComplete) {
      // A drain cordons the machine, so a drain that is no longer wanted must end before the
      // uncordon.
      if (state.job->step.kind == kDrain && (step.kind == kUncordon || step.kind == kClose))
        state.job->cancellation.Cancel();
      return absl::OkStatus();
    }
    if (step.kind == kWait || (IsSame(step, state.failed_step) && now < state.backoff.until))
      return absl::OkStatus();
    if (step.kind == kDrain || step.kind == kRemove) {
      StartJob(*machine, state, step);
    } else if (const absl::Status status = RunStep(instance, state, step); !status.ok()) {
      HandleFailure(instance, state, step, status);
      return absl::OkStatus();
    } else {
      UC_RETURN_IF_ERROR(WriteRecord(instance, state, AfterStep(state.record, step, deps_.now())));
    }
  }
}

bool RecordController::IsClaimedByAnother(const InstanceState& state) const {
  return !state.record.watcher.empty() && state.record.watcher != deps_.watcher_name &&
         deps_.now() - state.changed_at < deps_.timing.takeover_after;
}

absl::StatusOr<bool> RecordController::UpdateClaim(const std::string& instance,
                                                   InstanceState& state, bool has_work) {
  const std::string& holder = state.record.watcher;
  if (holder == deps_.watcher_name) {
    if (has_work && deps_.now() - state.changed_at < deps_.timing.takeover_after / 3) return true;
  } else if (holder.empty()) {
    if (!has_work) return false;
  } else if (has_work) {
    deps_.info(absl::StrCat(LogPrefix(instance), ": taking over from the watcher ", holder));
  }
  Record record = state.record;
  record.watcher = has_work ? deps_.watcher_name : "";
  UC_RETURN_IF_ERROR(WriteRecord(instance, state, std::move(record)));
  return has_work;
}

absl::Status RecordController::RunStep(const std::string& instance, InstanceState& state,
                                       const Step& step) {
  const std::string label = LogPrefix(instance);
  if (step.kind == kClose) {
    deps_.info(absl::StrCat(label, ": ", step.text));
  } else if (step.kind == kComplete) {
    const Notice& notice = state.record.Find(step.notices.front())->notice;
    const absl::Status status = deps_.aws.Complete(notice.action, step.text);
    // The action has timed out, or an earlier try did reach AWS.
    if (absl::IsInvalidArgument(status)) {
      deps_.warn(absl::StrCat(label, ": its ", KindName(notice.kind),
                              " no longer waits: ", status.message()));
      return absl::OkStatus();
    }
    UC_RETURN_IF_ERROR(status);
    deps_.info(absl::StrCat(label, ": completed its ", KindName(notice.kind), " with ", step.text));
  } else if (Machine& machine = machines_.at(instance); step.kind == kCordon) {
    UC_RETURN_IF_ERROR(Annotate(deps_.cluster.Cordon(machine.id, step.text), "cordon"));
    if (!step.text.empty()) machine.cordon = step.text;
    deps_.info(label + ": cordoned");
  } else {
    UC_RETURN_IF_ERROR(Annotate(deps_.cluster.Uncordon(machine.id), "uncordon"));
    machine.cordon.reset();
    deps_.info(label + ": uncordoned, as the danger is over");
  }
  return absl::OkStatus();
}

void RecordController::StartJob(const Machine& machine, InstanceState& state, const Step& step) {
  deps_.info(LogPrefix(machine.instance) +
             (step.kind == kDrain ? ": draining" : ": gone; removing"));
  state.job = std::make_shared<Job>();
  state.job->step = step;
  deps_.spawn([&cluster = deps_.cluster, id = machine.id, job = state.job] {
    if (job->step.kind == kDrain) {
      job->result = Annotate(cluster.Drain(id, job->step, job->cancellation), "drain");
    } else if (const absl::Status status = cluster.Remove(id, job->cancellation); !status.ok()) {
      job->result = Annotate(status, "remove");
    }
    job->done = true;
  });
}

absl::Status RecordController::CollectJob(const std::string& instance, InstanceState& state) {
  const std::shared_ptr<Job> job = state.job;
  const std::string label = LogPrefix(instance);
  const DrainResult result = job->result.value_or(DrainResult());
  absl::Status status = job->result.status();
  if (!result.failed.empty())
    status = absl::FailedPreconditionError("not moved: " + absl::StrJoin(result.failed, "; "));
  if (job->step.kind == kDrain && !job->cancellation.cancelled()) {
    Record record = status.ok() ? AfterStep(state.record, job->step, deps_.now())
                                : AfterFailedDrain(state.record, job->step, IsTransient(status),
                                                   deps_.timing, deps_.now());
    if (job->result.ok())
      record.volumes_left = absl::StrJoin(result.volumes_left, ", ").substr(0, kMaxVolumesBytes);
    // If the write fails, the job stays, and is collected again later.
    if (record != state.record) UC_RETURN_IF_ERROR(WriteRecord(instance, state, std::move(record)));
  }
  state.job = nullptr;
  for (const std::string& warning : result.warnings) deps_.warn(label + ": " + warning);
  for (const std::string& volume : result.volumes_left)
    deps_.warn(absl::StrCat(label, ": the volume ", volume, " is left behind"));
  if (!status.ok()) {
    if (!job->cancellation.cancelled()) HandleFailure(instance, state, job->step, status);
  } else if (job->step.kind == kDrain) {
    deps_.info(label + ": drained");
  } else {
    machines_.erase(instance);
    deps_.info(label + ": removed from the cluster");
    if (!state.record.volumes_left.empty())
      deps_.warn(label + ": these volumes went with it: " + state.record.volumes_left);
  }
  return absl::OkStatus();
}

void RecordController::HandleFailure(const std::string& instance, InstanceState& state,
                                     const Step& step, const absl::Status& status) {
  deps_.warn(absl::StrCat(LogPrefix(instance), ": ", status.message()));
  if (!IsSame(step, state.failed_step)) state.backoff = {};
  state.failed_step = step;
  state.backoff.Grow(deps_.now());
}

absl::Status RecordController::WriteRecord(const std::string& instance, InstanceState& state,
                                           Record record) {
  UC_ASSIGN_OR_RETURN(
      state.version,
      deps_.cluster.PutNote({kRecordPrefix + instance, EncodeRecord(record), state.version},
                            record.Closed() ? kClosedLifetime : absl::InfiniteDuration()));
  state.record = std::move(record);
  state.changed_at = deps_.now();
  state.unreadable = false;
  return absl::OkStatus();
}

void RecordController::Release() {
  for (auto& [instance, state] : instances_) {
    if (state.job != nullptr) state.job->cancellation.Cancel();
    // If the release fails, the other watchers only wait a little longer before they take over.
    if (state.record.watcher == deps_.watcher_name)
      UpdateClaim(instance, state, false).IgnoreError();
  }
}

const Machine* RecordController::FindMachine(const std::string& instance) const {
  const auto found = machines_.find(instance);
  return found == machines_.end() ? nullptr : &found->second;
}

const Record* RecordController::FindRecord(const std::string& instance) const {
  const auto found = instances_.find(instance);
  return found == instances_.end() ? nullptr : &found->second.record;
}

std::vector<Entry> RecordController::ClaimedPendingActions() const {
  std::vector<Entry> pending;
  for (const auto& [instance, state] : instances_) {
    for (const Entry& entry : state.record.entries) {
      if (state.record.watcher == deps_.watcher_name && entry.Pending()) pending.push_back(entry);
    }
  }
  return pending;
}

bool RecordController::AnyRecordClaimed() const {
  return std::ranges::any_of(
      instances_, [](const auto& state) { return !state.second.record.watcher.empty(); });
}

std::string RecordController::LogPrefix(const std::string& instance) const {
  const Machine* machine = FindMachine(instance);
  return machine == nullptr ? instance : absl::StrCat(machine->name, " (", instance, ")");
}

}  // namespace uc::aws
