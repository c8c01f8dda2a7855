#include "machine/operations/tasks/scheduler.h"

#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/log.h"
#include "google/protobuf/util/message_differencer.h"
#include "machine/operations/tasks/schedule_policy.h"
#include "proto/text.h"

namespace uc::tasks {
namespace {

// Changes come in bursts, and each pass goes through every service.
constexpr absl::Duration kMinSchedulerInterval = absl::Milliseconds(100);
// A wait does not notice that the clock has been set.
constexpr absl::Duration kMaxSchedulerInterval = absl::Seconds(30);
constexpr absl::Duration kPlacementRetry = absl::Seconds(10);
constexpr size_t kRecordsPerWrite = 50;

// A task whose record has to change.
struct Draft {
  Definition task;
  v1::TaskRecord before;
  v1::TaskRecord after;
  int64_t revision = 0;
};

bool IsChanged(const Draft& draft) {
  return !google::protobuf::util::MessageDifferencer::Equals(draft.before, draft.after);
}

}  // namespace

SchedulerPass PlanPass(
    const std::function<void(const std::function<void(const store::ClusterView&)>&)>& read,
    const store::Codec& codec, const Placer& place, const std::string& machine_id, absl::Time now) {
  SchedulerPass pass;
  store::Transaction& writes = pass.writes;
  std::map<std::string, Draft> drafts;
  v1::OneOffPlace here;
  read([&](const store::ClusterView& view) {
    here.set_machine_id(machine_id);
    here.set_machine(view.MachineName(machine_id));
    const std::map<std::string, Definition> tasks = DefineTasks(view);
    for (const auto& [id, task] : tasks) {
      Draft draft = {task, view.tasks.Get(id), view.tasks.Get(id), view.tasks.ModRevision(id)};
      pass.next = std::min(pass.next, Advance(task, view, now, draft.after));
      if (IsChanged(draft) || !RunsToPlace(task, draft.after).empty())
        drafts[id] = std::move(draft);
    }
    for (const auto& [id, row] : view.tasks.rows) {
      // A task may only seem to be gone while a value cannot be read.
      if (tasks.contains(id) || !view.unreadable.empty() ||
          writes.deletes.size() == kRecordsPerWrite)
        continue;
      writes.deletes.push_back({store::keys::kTasks + id});
      writes.guards.push_back(
          {store::keys::kTasks + id, store::Transaction::Guard::kChangedAt, row.mod_revision});
    }
  });
  for (auto& [id, draft] : drafts) {
    if (writes.puts.size() == kRecordsPerWrite) break;
    for (v1::TaskRun* run : RunsToPlace(draft.task, draft.after)) {
      const bool job = draft.task.name.kind() == v1::TaskName::KIND_JOB;
      const absl::StatusOr<v1::OneOffPlace> chosen = job ? place(draft.task.name) : here;
      run->set_detail(ValidUtf8(chosen.status().message()));
      if (!chosen.ok()) {
        pass.next = std::min(pass.next, now + kPlacementRetry);
        continue;
      }
      run->set_machine_id(chosen->machine_id());
      run->set_machine(chosen->machine());
      run->set_slot(chosen->slot());
    }
    if (!IsChanged(draft)) continue;
    writes.puts.push_back(codec.Put(store::keys::kTasks + id, draft.after));
    writes.guards.push_back(
        {store::keys::kTasks + id, store::Transaction::Guard::kChangedAt, draft.revision});
  }
  return pass;
}

Scheduler::Scheduler(store::Mirror& mirror, std::string machine_id,
                     std::function<Placer()> make_placer)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      make_placer_(std::move(make_placer)),
      worker_([this](const Cancellation& stopping) { return RunPass(stopping); }),
      subscription_(mirror,
                    {store::keys::kTasks, store::keys::kProjects, store::keys::kVolumeLocations,
                     store::keys::kBackupSettings, store::keys::kSettings, store::keys::kMachines,
                     store::keys::kLive, store::keys::kEtcdMembers},
                    [this] { worker_.Wake(); }) {}

absl::Duration Scheduler::RunPass(const Cancellation& stopping) {
  if (!mirror_.Read([&](const store::ClusterView& view) {
        return view.connected && view.IsCoordinator(machine_id_);
      }))
    return absl::InfiniteDuration();
  const SchedulerPass pass = PlanPass([&](const auto& reader) { mirror_.Read(reader); },
                                      mirror_.codec(), make_placer_(), machine_id_, absl::Now());
  if (!pass.writes.guards.empty()) {
    const absl::Status written = mirror_.Commit(pass.writes);
    if (!absl::IsAborted(written)) LogIfError("scheduling tasks", written);
    return written.ok() ? absl::ZeroDuration() : absl::Seconds(1);
  }
  stopping.Sleep(kMinSchedulerInterval);
  return std::min(pass.next - absl::Now(), kMaxSchedulerInterval);
}

}  // namespace uc::tasks
