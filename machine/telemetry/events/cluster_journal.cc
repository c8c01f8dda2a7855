#include "machine/telemetry/events/cluster_journal.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/telemetry/events/cursor.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/run_events.h"
#include "proto/convert.h"

namespace uc::events {
namespace {

using v1::Event;
using v1::Machine;
using Head = v1::ClusterJournalHead;

constexpr size_t kEventsPerWrite = 200;
constexpr int kClusterPageSize = 100;
constexpr int kEpochsKept = 20;
constexpr int kRemovalsKept = 50;
// How long the other machines leave the writing to the first live machine.
constexpr absl::Duration kStandbyDelay = absl::Seconds(2);

std::string EntryId(uint64_t sequence) { return absl::StrFormat("%020d", sequence); }

uint32_t JournalOfEpoch(const store::ClusterView& view) {
  return ShortHash(view.settings.Get("").epoch().id(), 8);
}

// Returns a sorted copy, so that the caller can change the checkpoints while it iterates.
template <typename Checkpoint>
std::map<std::string, Checkpoint> Sorted(
    const google::protobuf::Map<std::string, Checkpoint>& checkpoints) {
  return {checkpoints.begin(), checkpoints.end()};
}

// Returns the status that reports the rollout's end, or STATUS_UNSPECIFIED while the rollout runs.
Event::Status EndStatusOf(const v1::RolloutRecord& record) {
  switch (record.outcome().result()) {
    case v1::Outcome::RESULT_COMMITTED:
      return Event::STATUS_COMMITTED;
    case v1::Outcome::RESULT_ROLLED_BACK:
      return Event::STATUS_ROLLED_BACK;
    case v1::Outcome::RESULT_ABANDONED:
      return Event::STATUS_ABANDONED;
    case v1::Outcome::RESULT_PAUSED:
      return record.finished() ? Event::STATUS_PAUSED : Event::STATUS_UNSPECIFIED;
    default:
      return Event::STATUS_UNSPECIFIED;
  }
}

Event::Status CordonStatusOf(const Machine& machine) {
  if (!machine.has_cordon()) return Event::STATUS_UNSPECIFIED;
  const v1::Cordon::Stage stage = machine.cordon().stage();
  return stage == v1::Cordon::STAGE_DRAINING  ? Event::STATUS_DRAINING
         : stage == v1::Cordon::STAGE_DRAINED ? Event::STATUS_DRAINED
                                              : Event::STATUS_CORDONED;
}

// Compares the checkpoints in the journal's head with a view of the store. It makes an event for
// each difference, and advances the checkpoints. An instance serves one call of Diff.
class EventDiffer {
 public:
  EventDiffer(Head& head, const store::ClusterView& view, const std::string& writer_id,
              absl::Time now)
      : head_(head), view_(view), writer_id_(writer_id), now_(now) {}

  std::vector<Event> Diff() && {
    DiffEpoch();
    for (const auto& [id, row] : view_.machines.rows) {
      if (events_.size() < kEventsPerWrite) DiffMachine(row.value);
    }
    DiffRemovals();
    for (const auto& [id, row] : view_.rollouts.rows) {
      if (events_.size() < kEventsPerWrite) DiffRollout(row.value);
    }
    for (const auto& [project, checkpoint] : Sorted(head_.rollouts())) {
      if (view_.LastRollout(project) == nullptr) head_.mutable_rollouts()->erase(project);
    }
    DiffProblems();
    return std::move(events_);
  }

 private:
  // Adds an event. Times within one journal never go back, unless the clock has gone back.
  Event& Add(Event::Kind kind, Event::Status status, const std::string& machine_id,
             absl::Time time) {
    *head_.mutable_time() = ToProto(std::min(std::max(time, FromProto(head_.time())), now_));
    Event& event = events_.emplace_back();
    *event.mutable_time() = head_.time();
    event.set_kind(kind);
    event.set_status(status);
    event.set_machine(view_.MachineName(machine_id));
    event.set_machine_id(machine_id);
    return event;
  }

  void DiffEpoch() {
    v1::JournalPosition& end = *head_.mutable_journal()->mutable_end();
    if (end.journal() != 0 && end.journal() != JournalOfEpoch(view_)) {
      if (head_.earlier_size() == kEpochsKept) head_.mutable_earlier()->DeleteSubrange(0, 1);
      *head_.add_earlier() = end;
      Event& gap = Add(Event::KIND_GAP, Event::STATUS_LOST, writer_id_, now_);
      gap.set_reason("the store was recovered from a copy, which may lack its last events");
      gap.mutable_gap()->set_of_cluster(true);
    }
    end.set_journal(JournalOfEpoch(view_));
  }

  void DiffMachine(const Machine& machine) {
    if (machine.membership() == Machine::MEMBERSHIP_JOINING ||
        (machine.membership() == Machine::MEMBERSHIP_LEAVING &&
         !head_.machines().contains(machine.id())))
      return;
    Head::MachineCheckpoint& checkpoint = (*head_.mutable_machines())[machine.id()];
    const auto add = [&](Event::Status status) -> Event& {
      return Add(Event::KIND_MACHINE, status, machine.id(), now_);
    };
    checkpoint.set_name(machine.name());
    const bool active = machine.membership() == Machine::MEMBERSHIP_ACTIVE;
    if (checkpoint.membership() != machine.membership()) {
      add(active                                                ? Event::STATUS_JOINED
          : machine.membership() == Machine::MEMBERSHIP_EVICTED ? Event::STATUS_EVICTED
                                                                : Event::STATUS_LEAVING);
      checkpoint.set_membership(machine.membership());
      checkpoint.clear_live();
    }
    // A machine that has just joined may be active before it has its lease. That is not reported as
    // DOWN.
    if (const bool live = view_.IsLive(machine.id()); active && live != checkpoint.live()) {
      if (checkpoint.has_live()) add(live ? Event::STATUS_UP : Event::STATUS_DOWN);
      checkpoint.set_live(live);
    }
    if (const Event::Status cordon = CordonStatusOf(machine); cordon != checkpoint.cordon()) {
      add(machine.has_cordon() ? cordon : Event::STATUS_UNCORDONED)
          .set_reason(machine.cordon().reason());
      checkpoint.set_cordon(cordon);
    }
  }

  void DiffRemovals() {
    for (const auto& [id, checkpoint] : Sorted(head_.machines())) {
      if (view_.machines.rows.contains(id)) continue;
      Add(Event::KIND_MACHINE, Event::STATUS_REMOVED, id, now_).set_machine(checkpoint.name());
      Event& gap = Add(Event::KIND_GAP, Event::STATUS_LOST, id, now_);
      gap.set_machine(checkpoint.name());
      gap.set_reason("it was removed, with any events that had not been read");
      gap.mutable_gap();
      head_.mutable_machines()->erase(id);
      if (head_.removals_size() == kRemovalsKept) head_.mutable_removals()->DeleteSubrange(0, 1);
      Event& removal = *head_.add_removals();
      removal.set_machine_id(id);
      *removal.mutable_time() = head_.time();
    }
  }

  // One checkpoint for each project is enough, because only a project's latest rollout changes.
  void DiffRollout(const v1::RolloutRecord& record) {
    Head::RolloutCheckpoint& checkpoint = (*head_.mutable_rollouts())[record.project()];
    if (record.revision() < checkpoint.revision()) return;
    const auto add = [&](Event::Status status, absl::Time time) -> Event& {
      checkpoint.set_status(status);
      if (const v1::LeaseHolder* leader = view_.locks.Find(record.project()))
        checkpoint.set_leader_id(leader->machine_id());
      Event& event =
          Add(Event::KIND_ROLLOUT, status,
              checkpoint.leader_id().empty() ? writer_id_ : checkpoint.leader_id(), time);
      Describe(record, event);
      return event;
    };
    if (record.revision() > checkpoint.revision()) {
      checkpoint.Clear();
      checkpoint.set_revision(record.revision());
      add(Event::STATUS_STARTED, FromProto(record.started_at()));
    }
    const Event::Status end = EndStatusOf(record);
    const absl::Time time = record.has_ended_at() ? FromProto(record.ended_at()) : now_;
    if (record.undo() && !checkpoint.undo()) {
      checkpoint.set_undo(true);
      add(Event::STATUS_ROLLING_BACK, time).set_reason(FailureSummary(record.cause().failure()));
    } else if (checkpoint.status() == Event::STATUS_PAUSED &&
               (end != Event::STATUS_PAUSED ||
                FromProto(record.ended_at()) != FromProto(checkpoint.paused_at()))) {
      add(Event::STATUS_RESUMED, time);
    }
    if (end == Event::STATUS_UNSPECIFIED || end == checkpoint.status()) return;
    add(end, time).set_reason(FailureSummary(record.outcome().failure()));
    if (end == Event::STATUS_PAUSED) *checkpoint.mutable_paused_at() = record.ended_at();
  }

  void DiffProblems() {
    const auto& open = view_.problems.Get("").problems();
    const auto has = [](const auto& problems, const v1::Problem& problem) {
      return std::ranges::any_of(problems, [&](const v1::Problem& one) {
        return one.kind() == problem.kind() && one.subject() == problem.subject() &&
               FromProto(one.began_at()) == FromProto(problem.began_at());
      });
    };
    for (const v1::Problem& problem : head_.problems()) {
      if (!has(open, problem)) AddProblem(Event::STATUS_ENDED, problem);
    }
    for (const v1::Problem& problem : open) {
      if (!has(head_.problems(), problem)) AddProblem(Event::STATUS_BEGAN, problem);
    }
    *head_.mutable_problems() = open;
  }

  void AddProblem(Event::Status status, const v1::Problem& problem) {
    const std::string& kind = problem.kind();
    const std::string& subject = problem.subject();
    const v1::Machine* machine = kind.starts_with("machine_") || kind.starts_with("disk_")
                                     ? view_.FindMachine(subject)
                                     : nullptr;
    Event& event =
        Add(Event::KIND_PROBLEM, status, machine != nullptr ? machine->id() : writer_id_, now_);
    *event.mutable_problem() = problem;
    const size_t dot = subject.rfind('.');
    if (kind.starts_with("rollout_")) {
      event.set_project(subject.substr(0, subject.find('/')));
    } else if (dot != std::string::npos && machine == nullptr &&
               !kind.starts_with("certificate_") &&
               view_.projects.rows.contains(subject.substr(dot + 1))) {
      event.set_project(subject.substr(dot + 1));
      event.set_service(subject.substr(0, dot));
    }
  }

  static void Describe(const v1::RolloutRecord& record, Event& event) {
    event.set_project(record.project());
    event.set_revision(record.revision());
    if (record.services_size() == 1) event.set_service(record.services(0));
    Event::Rollout& rollout = *event.mutable_rollout();
    *rollout.mutable_services() = record.services();
    *rollout.mutable_author() = record.author();
    rollout.set_purpose(record.relocation().purpose());
    rollout.set_reverts_to(record.reverts_to());
  }

  Head& head_;
  const store::ClusterView& view_;
  const std::string& writer_id_;
  const absl::Time now_;
  std::vector<Event> events_;
};

// Compares entry by entry, because Protobuf's maps serialize in no fixed order.
bool SameCheckpoints(const Head& one, const Head& other) {
  const auto same = [](const auto& a, const auto& b) {
    return a.size() == b.size() && std::ranges::all_of(a, [&](const auto& entry) {
             return b.contains(entry.first) &&
                    b.at(entry.first).SerializeAsString() == entry.second.SerializeAsString();
           });
  };
  return same(one.machines(), other.machines()) && same(one.rollouts(), other.rollouts());
}

// Returns the sequence number after which the reader is to start, or nothing if this mirror cannot
// tell yet.
std::optional<uint64_t> StartSequence(const store::ClusterView& view, const Head& head,
                                      const v1::ReadJournalRequest& request) {
  const v1::JournalPosition& end = head.journal().end();
  if (!request.has_after()) {
    for (uint64_t last = end.sequence(); last > head.journal().expired(); --last) {
      const v1::JournalEntry& entry = view.events.Get(EntryId(last));
      if (FromProto(entry.event().time()) < FromProto(request.since())) return last;
    }
    return 0;
  }
  const v1::JournalPosition& after = request.after();
  if (after.journal() == end.journal()) {
    // The reader may come from a machine whose mirror is ahead of this one.
    return after.sequence() <= end.sequence() ? std::optional(after.sequence()) : std::nullopt;
  }
  for (const v1::JournalPosition& earlier : head.earlier()) {
    if (earlier.journal() == after.journal()) return std::min(after.sequence(), earlier.sequence());
  }
  // The reader's epoch is either later than this mirror's, or was skipped by a restore.
  if (!view.connected || end.journal() != JournalOfEpoch(view) || head.earlier().empty())
    return std::nullopt;
  return head.earlier().rbegin()->sequence();
}

}  // namespace

std::vector<Event> ClusterEvents(Head& head, const store::ClusterView& view,
                                 const std::string& writer_id, absl::Time now) {
  return EventDiffer(head, view, writer_id, now).Diff();
}

store::Transaction ClusterJournalWrites(const store::ClusterView& view, const store::Codec& codec,
                                        const std::string& writer_id, absl::Time now,
                                        uint64_t kept) {
  const Head& before = view.events_head.Get("");
  Head head = before;
  const std::vector<Event> events = ClusterEvents(head, view, writer_id, now);
  if (events.empty() && SameCheckpoints(before, head)) return {};

  store::Transaction writes = {
      .guards = {{store::keys::kEventsHead, store::Transaction::Guard::kChangedAt,
                  view.events_head.ModRevision("")}}};
  v1::JournalHead& journal = *head.mutable_journal();
  v1::JournalPosition& end = *journal.mutable_end();
  for (const Event& event : events) {
    end.set_sequence(end.sequence() + 1);
    writes.puts.push_back(codec.Put(store::keys::kEvents + EntryId(end.sequence()),
                                    MakeEntry(end.journal(), end.sequence(), event)));
  }
  // A transaction may not touch a key twice, so none of the new events may expire in it.
  while (end.sequence() - journal.expired() > std::max<uint64_t>(kept, events.size())) {
    journal.set_expired(journal.expired() + 1);
    writes.deletes.push_back({store::keys::kEvents + EntryId(journal.expired())});
  }
  writes.puts.push_back(codec.Put(store::keys::kEventsHead, head));
  return writes;
}

v1::JournalPage ReadClusterJournal(const store::ClusterView& view,
                                   const v1::ReadJournalRequest& request) {
  const Head& head = view.events_head.Get("");
  const v1::JournalPosition& end = head.journal().end();
  const std::optional<uint64_t> start = StartSequence(view, head, request);
  v1::JournalPage page;
  // A mirror that is out of touch with the store may yet get events from before `since`, so it
  // gives the reader no position.
  if (!start || end.journal() == 0 ||
      (!request.has_after() && !view.connected && start == end.sequence()))
    return page;
  uint64_t done = *start;
  if (done < head.journal().expired()) {
    *page.add_entries() = ExpiredEntry(end.journal(), done + 1, head.journal().expired());
    page.mutable_entries(0)->mutable_event()->mutable_gap()->set_of_cluster(true);
    done = head.journal().expired();
  }
  while (done < end.sequence() && page.entries_size() < kClusterPageSize)
    *page.add_entries() = view.events.Get(EntryId(++done));
  page.mutable_end()->set_journal(end.journal());
  page.mutable_end()->set_sequence(done);
  page.set_more(done < end.sequence());
  return page;
}

absl::Time LastRemovalTime(const store::ClusterView& view, const std::string& machine_id) {
  absl::Time time = absl::UnixEpoch();
  const Head& head = view.events_head.Get("");
  for (const Event& removal : head.removals()) {
    if (removal.machine_id() == machine_id) time = FromProto(removal.time());
  }
  return time;
}

EventRecorder::EventRecorder(store::Mirror& mirror, std::string machine_id)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      worker_([this](const Cancellation&) { return Reconcile(); }),
      subscription_(mirror,
                    {store::keys::kRollouts, store::keys::kMachines, store::keys::kLive,
                     store::keys::kProblems, store::keys::kEventsHead},
                    [this] { worker_.Wake(); }) {}

absl::Status EventRecorder::CatchUp() const {
  return mirror_.Update([this](const store::ClusterView& view, store::Transaction& transaction) {
    // A machine that is starting would report itself as down.
    if (view.IsLive(machine_id_))
      transaction = ClusterJournalWrites(view, mirror_.codec(), machine_id_, absl::Now());
    return absl::OkStatus();
  });
}

absl::Duration EventRecorder::Reconcile() {
  bool first = false;
  const store::Transaction writes = mirror_.Read([&](const store::ClusterView& view) {
    if (!view.connected || !view.IsLive(machine_id_) || !view.MayCoordinate(machine_id_))
      return store::Transaction();
    first = view.IsCoordinator(machine_id_);
    return ClusterJournalWrites(view, mirror_.codec(), machine_id_, absl::Now());
  });
  if (writes.puts.empty()) {
    due_since_.reset();
    return absl::InfiniteDuration();
  }
  const absl::Time due = due_since_.value_or(absl::Now());
  due_since_ = due;
  if (const absl::Duration left = due + kStandbyDelay - absl::Now();
      !first && left > absl::ZeroDuration())
    return left;
  // The guard fails if another machine has written since this view, so each event is recorded once.
  const absl::Status written = mirror_.Commit(writes);
  if (!absl::IsAborted(written)) LogIfError("journalling the cluster's events", written);
  return written.ok() ? absl::ZeroDuration() : absl::Seconds(1);
}

}  // namespace uc::events
