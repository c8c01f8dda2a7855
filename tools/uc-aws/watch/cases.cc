#include "tools/uc-aws/watch/cases.h"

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

void Pause::Grow(absl::Time now) {
  length = std::clamp(2 * length, absl::Seconds(1), absl::Seconds(20));
  until = now + length;
}

// A drain or a removal that runs in the background.
struct Cases::Job {
  Step step;
  Cancellation cancellation;
  absl::StatusOr<DrainResult> result = DrainResult();
  // The job sets this after it has written `result`.
  std::atomic<bool> done = false;
};

absl::Status Cases::Refresh(bool with_machines) {
  UC_ASSIGN_OR_RETURN(const std::vector<Note> notes, world_.cluster.ListNotes(kRecordPrefix));
  std::map<std::string, Case> before = std::exchange(cases_, {});
  for (const Note& note : notes) {
    const std::string instance = note.key.substr(std::strlen(kRecordPrefix));
    Case& one = cases_[instance] = std::exchange(before[instance], {});
    if (one.version != note.version) {
      const absl::StatusOr<Record> record = DecodeRecord(instance, note.value);
      if (!record.ok())
        world_.warn(absl::StrCat("the note ", note.key, ": ", record.status().message()));
      one.unreadable = !record.ok();
      one.record = record.value_or(Record());
      one.version = note.version;
      one.changed_at = world_.now();
    }
    with_machines |= !one.record.Closed() && !IsAnothers(one);
  }
  for (const auto& [instance, ended] : before) {
    if (ended.job != nullptr) ended.job->cancellation.Cancel();
  }
  machines_are_fresh_ = false;
  if (!with_machines) return absl::OkStatus();
  // The machines are read after the records, so that they show every cordon that a record mentions.
  UC_ASSIGN_OR_RETURN(const std::vector<Machine> machines, world_.cluster.ListMachines());
  machines_are_fresh_ = true;
  machines_.clear();
  for (const Machine& machine : machines) {
    // An instance that has joined again leaves its old machine behind, so prefer the machine that
    // is up.
    if (machine.up || !machines_.contains(machine.instance)) machines_[machine.instance] = machine;
  }
  for (auto& [instance, one] : cases_) {
    const Machine* machine = FindMachine(instance);
    one.down_since = machine == nullptr || machine->up || one.record.Closed()
                         ? absl::InfiniteFuture()
                         : std::min(one.down_since, world_.now());
  }
  return absl::OkStatus();
}

absl::Status Cases::Add(const Notice& notice) {
  Case& one = cases_[notice.instance];
  if (one.record.Find(notice.id) != nullptr) return absl::OkStatus();
  UC_RETURN_IF_ERROR(Write(notice.instance, one, WithNotice(one.record, notice, world_.now())));
  world_.info(absl::StrCat(Label(notice.instance), ": recorded: ", KindName(notice.kind)));
  return absl::OkStatus();
}

void Cases::Advance() {
  for (auto& [instance, one] : cases_) {
    if (IsAnothers(one)) {
      if (one.job != nullptr) std::exchange(one.job, nullptr)->cancellation.Cancel();
      one.down_since = absl::InfiniteFuture();
      continue;
    }
    if (one.unreadable || (!machines_are_fresh_ && !one.record.Closed())) continue;
    const absl::Status status = Advance(instance, one);
    // Aborted means that another watcher has written the record. The next Refresh reads that write.
    if (!status.ok() && !absl::IsAborted(status))
      world_.warn(absl::StrCat(Label(instance), ": writing its record: ", status.message()));
  }
}

absl::Status Cases::Advance(const std::string& instance, Case& one) {
  while (true) {
    const absl::Time now = world_.now();
    const Machine* machine = FindMachine(instance);
    const Step step = NextStep(one.record, machine, now - one.down_since, world_.timing, now);
    UC_ASSIGN_OR_RETURN(
        const bool held,
        Hold(instance, one, step.kind != kWait || one.record.Pending() || one.job != nullptr));
    if (!held) return absl::OkStatus();
    if (one.job != nullptr && one.job->done) {
      UC_RETURN_IF_ERROR(Collect(instance, one));
      continue;
    }
    if (one.job != nullptr && step.kind != kCordon && step.kind != kComplete) {
      // A drain cordons the machine, so a drain that is no longer wanted must end before the
      // uncordon.
      if (one.job->step.kind == kDrain && (step.kind == kUncordon || step.kind == kClose))
        one.job->cancellation.Cancel();
      return absl::OkStatus();
    }
    if (step.kind == kWait || (IsSame(step, one.failed) && now < one.pause.until))
      return absl::OkStatus();
    if (step.kind == kDrain || step.kind == kRemove) {
      Start(*machine, one, step);
    } else if (const absl::Status status = Take(instance, one, step); !status.ok()) {
      Fail(instance, one, step, status);
      return absl::OkStatus();
    } else {
      UC_RETURN_IF_ERROR(Write(instance, one, AfterStep(one.record, step, world_.now())));
    }
  }
}

bool Cases::IsAnothers(const Case& one) const {
  return !one.record.watcher.empty() && one.record.watcher != world_.watcher &&
         world_.now() - one.changed_at < world_.timing.takeover_after;
}

absl::StatusOr<bool> Cases::Hold(const std::string& instance, Case& one, bool has_work) {
  const std::string& holder = one.record.watcher;
  if (holder == world_.watcher) {
    if (has_work && world_.now() - one.changed_at < world_.timing.takeover_after / 3) return true;
  } else if (holder.empty()) {
    if (!has_work) return false;
  } else if (has_work) {
    world_.info(absl::StrCat(Label(instance), ": taking over from the watcher ", holder));
  }
  Record record = one.record;
  record.watcher = has_work ? world_.watcher : "";
  UC_RETURN_IF_ERROR(Write(instance, one, std::move(record)));
  return has_work;
}

absl::Status Cases::Take(const std::string& instance, Case& one, const Step& step) {
  const std::string label = Label(instance);
  if (step.kind == kClose) {
    world_.info(absl::StrCat(label, ": ", step.text));
  } else if (step.kind == kComplete) {
    const Notice& notice = one.record.Find(step.notices.front())->notice;
    const absl::Status status = world_.aws.Complete(notice.action, step.text);
    // The action has timed out, or an earlier try did reach AWS.
    if (absl::IsInvalidArgument(status)) {
      world_.warn(absl::StrCat(label, ": its ", KindName(notice.kind),
                               " no longer waits: ", status.message()));
      return absl::OkStatus();
    }
    UC_RETURN_IF_ERROR(status);
    world_.info(
        absl::StrCat(label, ": completed its ", KindName(notice.kind), " with ", step.text));
  } else if (Machine& machine = machines_.at(instance); step.kind == kCordon) {
    UC_RETURN_IF_ERROR(Annotate(world_.cluster.Cordon(machine.id, step.text), "cordon"));
    if (!step.text.empty()) machine.cordon = step.text;
    world_.info(label + ": cordoned");
  } else {
    UC_RETURN_IF_ERROR(Annotate(world_.cluster.Uncordon(machine.id), "uncordon"));
    machine.cordon.reset();
    world_.info(label + ": uncordoned, as the danger is over");
  }
  return absl::OkStatus();
}

void Cases::Start(const Machine& machine, Case& one, const Step& step) {
  world_.info(Label(machine.instance) + (step.kind == kDrain ? ": draining" : ": gone; removing"));
  one.job = std::make_shared<Job>();
  one.job->step = step;
  world_.spawn([&cluster = world_.cluster, id = machine.id, job = one.job] {
    if (job->step.kind == kDrain) {
      job->result = Annotate(cluster.Drain(id, job->step, job->cancellation), "drain");
    } else if (const absl::Status status = cluster.Remove(id, job->cancellation); !status.ok()) {
      job->result = Annotate(status, "remove");
    }
    job->done = true;
  });
}

absl::Status Cases::Collect(const std::string& instance, Case& one) {
  const std::shared_ptr<Job> job = one.job;
  const std::string label = Label(instance);
  const DrainResult result = job->result.value_or(DrainResult());
  absl::Status status = job->result.status();
  if (!result.failed.empty())
    status = absl::FailedPreconditionError("not moved: " + absl::StrJoin(result.failed, "; "));
  if (job->step.kind == kDrain && !job->cancellation.cancelled()) {
    Record record = status.ok() ? AfterStep(one.record, job->step, world_.now())
                                : AfterFailedDrain(one.record, job->step, IsTransient(status),
                                                   world_.timing, world_.now());
    if (job->result.ok())
      record.volumes_left = absl::StrJoin(result.volumes_left, ", ").substr(0, kMaxVolumesBytes);
    // If the write fails, the job stays, and is collected again later.
    if (record != one.record) UC_RETURN_IF_ERROR(Write(instance, one, std::move(record)));
  }
  one.job = nullptr;
  for (const std::string& warning : result.warnings) world_.warn(label + ": " + warning);
  for (const std::string& volume : result.volumes_left)
    world_.warn(absl::StrCat(label, ": the volume ", volume, " is left behind"));
  if (!status.ok()) {
    if (!job->cancellation.cancelled()) Fail(instance, one, job->step, status);
  } else if (job->step.kind == kDrain) {
    world_.info(label + ": drained");
  } else {
    machines_.erase(instance);
    world_.info(label + ": removed from the cluster");
    if (!one.record.volumes_left.empty())
      world_.warn(label + ": these volumes went with it: " + one.record.volumes_left);
  }
  return absl::OkStatus();
}

void Cases::Fail(const std::string& instance, Case& one, const Step& step,
                 const absl::Status& status) {
  world_.warn(absl::StrCat(Label(instance), ": ", status.message()));
  if (!IsSame(step, one.failed)) one.pause = {};
  one.failed = step;
  one.pause.Grow(world_.now());
}

absl::Status Cases::Write(const std::string& instance, Case& one, Record record) {
  UC_ASSIGN_OR_RETURN(
      one.version,
      world_.cluster.PutNote({kRecordPrefix + instance, EncodeRecord(record), one.version},
                             record.Closed() ? kClosedLifetime : absl::InfiniteDuration()));
  one.record = std::move(record);
  one.changed_at = world_.now();
  one.unreadable = false;
  return absl::OkStatus();
}

void Cases::Release() {
  for (auto& [instance, one] : cases_) {
    if (one.job != nullptr) one.job->cancellation.Cancel();
    // If the release fails, the other watchers only wait a little longer before they take over.
    if (one.record.watcher == world_.watcher) Hold(instance, one, false).IgnoreError();
  }
}

const Machine* Cases::FindMachine(const std::string& instance) const {
  const auto found = machines_.find(instance);
  return found == machines_.end() ? nullptr : &found->second;
}

const Record* Cases::FindRecord(const std::string& instance) const {
  const auto found = cases_.find(instance);
  return found == cases_.end() ? nullptr : &found->second.record;
}

std::vector<Entry> Cases::OwnPending() const {
  std::vector<Entry> pending;
  for (const auto& [instance, one] : cases_) {
    for (const Entry& entry : one.record.entries) {
      if (one.record.watcher == world_.watcher && entry.Pending()) pending.push_back(entry);
    }
  }
  return pending;
}

bool Cases::AnyAtWork() const {
  return std::any_of(cases_.begin(), cases_.end(),
                     [](const auto& one) { return !one.second.record.watcher.empty(); });
}

std::string Cases::Label(const std::string& instance) const {
  const Machine* machine = FindMachine(instance);
  return machine == nullptr ? instance : absl::StrCat(machine->name, " (", instance, ")");
}

}  // namespace uc::aws
