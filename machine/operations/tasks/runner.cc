#include "machine/operations/tasks/runner.h"

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/containers/replicas/one_off.h"
#include "machine/operations/tasks/schedule_policy.h"
#include "proto/convert.h"
#include "proto/task_names.h"
#include "proto/text.h"

namespace uc::tasks {
namespace {

constexpr size_t kMaxDetailBytes = 1000;
// While runs are under way, the worker looks this often for threads that have ended.
constexpr absl::Duration kRunnerInterval = absl::Seconds(1);

void Claim(const store::ClusterView& view, v1::TaskRecord& record, v1::TaskRun& run) {
  if (run.state() == v1::TaskRun::STATE_RUNNING) return;
  run.set_state(v1::TaskRun::STATE_RUNNING);
  *run.mutable_started_at() = ToProto(absl::Now());
  const v1::TaskName& task = record.name();
  if (task.kind() != v1::TaskName::KIND_JOB) return;
  run.set_container(replicas::NewOneOffName(task.project(), task.service()));
  const auto& services = view.projects.Get(task.project()).services();
  if (services.contains(task.service())) run.set_revision(services.at(task.service()));
}

}  // namespace

Runner::Runner(store::Mirror& mirror, std::string machine_id, Executor executor)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      executor_(std::move(executor)),
      worker_([this](const Cancellation&) { return Reconcile(); }),
      subscription_(mirror, {store::keys::kTasks}, [this] { worker_.Wake(); }) {}

absl::Duration Runner::Reconcile() {
  // A container is made only after its run shows in the view, so they are listed first.
  std::vector<std::string> leftovers = executor_.list_containers();
  std::map<Key, v1::TaskName> open;
  const bool connected = mirror_.Read([&](const store::ClusterView& view) {
    for (const auto& [id, row] : view.tasks.rows) {
      for (const v1::TaskRun& run : row.value.runs()) {
        if (!IsOpen(run) || run.machine_id() != machine_id_) continue;
        open[{id, row.create_revision, run.number()}] = row.value.name();
        std::erase(leftovers, run.container());
      }
    }
    return view.connected;
  });
  if (!connected) return absl::InfiniteDuration();
  for (const std::string& name : leftovers) executor_.remove_container(name);
  std::erase_if(active_, [](const auto& entry) { return entry.second->done.load(); });
  const auto uses_repository = [](const v1::TaskName& task) {
    return task.kind() != v1::TaskName::KIND_JOB;
  };
  bool repository_in_use = false;
  for (const auto& [key, active] : active_) {
    if (!open.contains(key)) active->cancellation.Cancel();
    repository_in_use = repository_in_use || uses_repository(active->task);
  }
  for (const auto& [key, task] : open) {
    if (active_.contains(key) || (uses_repository(task) && std::exchange(repository_in_use, true)))
      continue;
    const std::shared_ptr<Active> active = active_[key] = std::make_shared<Active>();
    active->task = task;
    threads_.Run([this, key = key, active](const Cancellation& stopping) {
      const Cancellation::Hook hook(stopping, [&] { active->cancellation.Cancel(); });
      CarryOut(key, *active);
      active->done = true;
    });
  }
  const bool ending =
      std::ranges::any_of(active_, [&](const auto& one) { return !open.contains(one.first); });
  return ending            ? absl::Milliseconds(20)
         : active_.empty() ? absl::InfiniteDuration()
                           : kRunnerInterval;
}

void Runner::CarryOut(const Key& key, Active& active) {
  const std::optional<v1::TaskRun> claimed = Change(key, active.cancellation, Claim);
  if (!claimed) return;
  const Result result = executor_.execute(active.task, *claimed, active.cancellation);
  const absl::Time ended = absl::Now();
  Change(key, active.cancellation,
         [&](const store::ClusterView&, v1::TaskRecord& record, v1::TaskRun& run) {
           EndRun(run, result.state, ValidUtf8(result.detail.substr(0, kMaxDetailBytes)), ended);
           if (result.exit_code) run.set_exit_code(*result.exit_code);
           if (result.state == v1::TaskRun::STATE_SUCCEEDED)
             *record.mutable_succeeded_at() = run.started_at();
         });
}

std::optional<v1::TaskRun> Runner::Change(
    const Key& key, const Cancellation& cancellation,
    const std::function<void(const store::ClusterView&, v1::TaskRecord&, v1::TaskRun&)>& edit)
    const {
  const std::string& id = std::get<0>(key);
  std::optional<v1::TaskRun> changed;
  const auto write = [&](const store::ClusterView& view, store::Transaction& writes) {
    changed.reset();
    v1::TaskRecord record = view.tasks.Get(id);
    v1::TaskRun* run = FindRun(record, std::get<2>(key));
    if (run == nullptr || !IsOpen(*run) || run->machine_id() != machine_id_ ||
        view.tasks.rows.at(id).create_revision != std::get<1>(key))
      return absl::OkStatus();
    edit(view, record, *run);
    changed = *run;
    writes.puts.push_back(mirror_.codec().Put(store::keys::kTasks + id, record));
    return absl::OkStatus();
  };
  for (; !cancellation.cancelled(); cancellation.Sleep(absl::Seconds(1))) {
    const absl::Status written = mirror_.Update(write);
    if (written.ok()) return changed;
    LogIfError("recording a run", written);
  }
  return std::nullopt;
}

}  // namespace uc::tasks
