#include "tools/uc-aws/watch/policy.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace uc::aws {
namespace {

using enum Notice::Kind;
using enum Step::Kind;
using EntryPredicate = std::function<bool(const Entry&)>;

// This limit keeps a record within the size of a note.
constexpr size_t kMaxEntries = 32;
// A drain gets at least this long, even if its notice leaves no time or arrives late.
constexpr absl::Duration kMinDrainTimeout = absl::Seconds(30);
// Auto Scaling holds an instance for no longer than this.
constexpr absl::Duration kMaxDrainTimeout = absl::Hours(48);

absl::Time Deadline(const Entry& entry) {
  return std::clamp(entry.notice.due, entry.received + kMinDrainTimeout,
                    entry.received + kMaxDrainTimeout);
}

// Returns whether `later` calls off the disruption that `notice` announced.
bool CallsOff(const Notice& later, const Notice& notice) {
  if (!notice.NeedsDrain() || notice.permanent || later.time < notice.time) return false;
  if (notice.kind == kScheduled) return later.kind == kUnscheduled && later.topic == notice.topic;
  return notice.kind != kRebalance && (later.kind == kRunning || later.kind == kLaunch);
}

bool IsOver(const Entry& entry, const Timing& timing, absl::Time now) {
  const Notice& notice = entry.notice;
  if (!notice.NeedsDrain() || notice.permanent || entry.Pending()) return false;
  // A termination that is not permanent never expires, because an instance may stay in a warm pool
  // for any length of time.
  return entry.called_off ||
         (entry.drained && notice.kind != kTerminate &&
          now >= std::max(notice.until, entry.received) + timing.uncordon_after);
}

// A view of the entries of a record that are not closed. It must not outlive the record.
class OpenEntries {
 public:
  explicit OpenEntries(const Record& record) : record_(record) {}

  const Entry* First(const EntryPredicate& test) const {
    for (const Entry& entry : record_.entries) {
      if (!entry.closed && test(entry)) return &entry;
    }
    return nullptr;
  }

  // Returns one step for all open entries that pass `test`, or nullopt if none does.
  std::optional<Step> StepFor(const EntryPredicate& test, Step::Kind kind,
                              const std::string& text = "") const {
    Step step = {.kind = kind, .text = text};
    for (const Entry& entry : record_.entries) {
      if (!entry.closed && test(entry)) step.notices.push_back(entry.notice.id);
    }
    if (step.notices.empty()) return std::nullopt;
    return step;
  }

 private:
  const Record& record_;
};

Step Complete(const Entry& entry, const char* result) {
  return {.kind = kComplete, .notices = {entry.notice.id}, .text = result};
}

bool NeedsDrain(const Entry& entry) { return entry.notice.NeedsDrain(); }
bool IsTerminated(const Entry& entry) { return entry.notice.kind == kTerminated; }

bool HasForeignCordon(const Machine& machine) {
  return machine.cordon && !absl::StartsWith(*machine.cordon, kReasonPrefix);
}

// Returns the step that completes a lifecycle action, if one is ready to be completed.
std::optional<Step> NextLifecycleStep(const OpenEntries& open, const Machine* machine,
                                      const Timing& timing, absl::Time now) {
  if (const Entry* leaving = open.First([&](const Entry& entry) {
        const bool free_to_go = entry.drained && now >= entry.emptied_at + timing.linger;
        return entry.Pending() && NeedsDrain(entry) && (free_to_go || machine == nullptr);
      })) {
    return Complete(*leaving, "CONTINUE");
  }
  const Entry* launch = open.First([](const Entry& entry) { return entry.notice.kind == kLaunch; });
  if (launch == nullptr) return std::nullopt;
  if (machine != nullptr && machine->ready) return Complete(*launch, "CONTINUE");
  if (now >= launch->received + timing.launch_timeout ||
      open.First([](const Entry& entry) { return entry.notice.permanent; }) != nullptr) {
    return Complete(*launch, "ABANDON");
  }
  return std::nullopt;
}

// Returns the step that closes the notices whose disruption is over, and that uncordons the machine
// if no other notice stands.
std::optional<Step> NextUncordonStep(const Record& record, const Machine& machine,
                                     const Timing& timing, absl::Time now) {
  const OpenEntries open(record);
  if (!machine.up) return std::nullopt;
  if (!machine.cordon && !record.Pending()) {
    if (auto step = open.StepFor(&Entry::cordoned, kClose, "it was uncordoned by hand"))
      return step;
  }
  const auto over = [&](const Entry& entry) { return IsOver(entry, timing, now); };
  if (open.First([&](const Entry& entry) { return NeedsDrain(entry) && !over(entry); }) != nullptr)
    return open.StepFor(over, kClose, "one notice has lapsed, and another holds");
  if (!machine.cordon || HasForeignCordon(machine))
    return open.StepFor(over, kClose, "the danger is over");
  return open.StepFor(over, kUncordon);
}

// Returns the step that cordons or drains the machine, if a notice still calls for that.
std::optional<Step> NextDrainStep(const Record& record, const Machine& machine, absl::Time now) {
  const OpenEntries open(record);
  const auto undrained = [](const Entry& entry) { return NeedsDrain(entry) && !entry.drained; };
  const Entry* first = open.First(undrained);
  if (first == nullptr) return std::nullopt;
  const std::string reason =
      HasForeignCordon(machine)
          ? ""
          : absl::StrCat(kReasonPrefix, KindName(first->notice.kind), " of ", machine.instance);
  if (auto step =
          open.StepFor([&](const Entry& entry) { return undrained(entry) && !entry.cordoned; },
                       kCordon, reason)) {
    return step;
  }
  Step drain = {.kind = kDrain, .text = reason, .timeout = kMaxDrainTimeout};
  for (const Entry& entry : record.entries) {
    if (entry.closed || !undrained(entry)) continue;
    drain.notices.push_back(entry.notice.id);
    // A stop leaves too little time for a copy, and keeps the disk.
    drain.move_volumes |= entry.notice.kind != kStopping && !IsTerminated(entry);
    const absl::Duration left = Deadline(entry) - now;
    drain.timeout = std::min(drain.timeout, left > absl::ZeroDuration() ? left : kMinDrainTimeout);
  }
  return drain;
}

void ForEach(Record& record, const Step& step, const std::function<void(Entry&)>& change) {
  for (Entry& entry : record.entries) {
    if (std::count(step.notices.begin(), step.notices.end(), entry.notice.id) > 0) change(entry);
  }
}

}  // namespace

Record WithNotice(Record record, const Notice& notice, absl::Time now) {
  if (record.Find(notice.id) != nullptr) return record;
  Entry added = {
      .notice = notice, .received = now, .closed = !notice.NeedsDrain() && !notice.HasAction()};
  for (Entry& entry : record.entries) {
    // The queue keeps no order, so the notice that calls this one off may have arrived first.
    added.called_off |= entry.notice.time > notice.time && CallsOff(entry.notice, notice);
    entry.called_off |= CallsOff(notice, entry.notice);
    if (notice.kind == kTerminated && !entry.closed && entry.drained) added.drained = true;
    // A new date for a scheduled change replaces the old date.
    if (notice.kind == kScheduled && entry.notice.kind == kScheduled &&
        entry.notice.topic == notice.topic && entry.notice.time < notice.time) {
      entry.closed = true;
    }
  }
  if (record.entries.size() >= kMaxEntries) {
    // Drop the oldest of the entries that matter least.
    const auto weight = [](const Entry& entry) {
      return entry.closed ? 0 : entry.Pending() ? 2 : 1;
    };
    record.entries.erase(std::ranges::min_element(record.entries, {}, weight));
  }
  record.entries.push_back(added);
  return record;
}

Step NextStep(const Record& record, const Machine* machine, absl::Duration down_for,
              const Timing& timing, absl::Time now) {
  const OpenEntries open(record);
  const bool gone = open.First(IsTerminated) != nullptr && (machine == nullptr || !machine->up);
  if (gone) {
    if (auto step = open.StepFor(std::not_fn(IsTerminated), kClose, "the instance is gone"))
      return *step;
  }
  if (auto step = NextLifecycleStep(open, machine, timing, now)) return *step;
  if (machine == nullptr)
    return open.StepFor(NeedsDrain, kClose, "it is no machine of the cluster").value_or(Step());
  if (auto step = NextUncordonStep(record, *machine, timing, now)) return *step;
  if (auto step = NextDrainStep(record, *machine, now)) return *step;
  const auto past_its_end = [&](const Entry& entry) {
    return entry.notice.permanent && (entry.completed || now >= entry.notice.due);
  };
  if (gone || (!machine->up && down_for >= kGoneAfter && open.First(past_its_end) != nullptr))
    return {.kind = kRemove};
  return {};
}

Record AfterStep(Record record, const Step& step, absl::Time now) {
  ForEach(record, step, [&](Entry& entry) {
    entry.cordoned |= step.kind == kCordon;
    entry.drained |= step.kind == kDrain;
    if (step.kind == kDrain) entry.emptied_at = now;
    entry.completed |= step.kind == kComplete;
    entry.closed |= step.kind == kClose || step.kind == kUncordon ||
                    (step.kind == kComplete && entry.notice.kind == kLaunch);
  });
  return record;
}

Record AfterFailedDrain(Record record, const Step& step, bool transient, const Timing& timing,
                        absl::Time now) {
  ForEach(record, step, [&](Entry& entry) {
    if (!transient) entry.failing_since = std::min(entry.failing_since, now);
    entry.drained |= now >= std::min(Deadline(entry), entry.failing_since + timing.drain_retry);
  });
  return record;
}

}  // namespace uc::aws
