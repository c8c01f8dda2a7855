#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc::tasks {

// Carries out the runs that have been given to this machine, each on a thread of its own, and
// records their results. It runs one backup, proof or prune at a time. The mirror must outlive it.
//
// A run is claimed in the store before it begins, so it cannot be given to another machine as well.
// If the daemon restarts, the run is carried out again, so `execute` must take up what it had
// begun.
class Runner {
 public:
  struct Result {
    v1::TaskRun::State state = v1::TaskRun::STATE_FAILED;
    std::string detail;
    std::optional<int> exit_code;
  };

  struct Executor {
    std::function<Result(const v1::TaskName&, const v1::TaskRun&, const Cancellation&)> execute;
    // Returns the containers of runs that exist on this machine.
    std::function<std::vector<std::string>()> list_containers;
    // Removes the container of a run that has ended.
    std::function<void(const std::string&)> remove_container;
  };

  Runner(store::Mirror& mirror, std::string machine_id, Executor executor);

 private:
  // The task's id, the store revision that created its record, and the run's number.
  using Key = std::tuple<std::string, int64_t, uint64_t>;

  struct Active {
    v1::TaskName task;
    Cancellation cancellation;
    std::atomic<bool> done = false;
  };

  absl::Duration Reconcile();
  void CarryOut(const Key& key, Active& active);
  // Changes the run if it is open and this machine's, and returns it as changed. Tries until it has
  // an answer from the store.
  std::optional<v1::TaskRun> Change(
      const Key& key, const Cancellation& cancellation,
      const std::function<void(const store::ClusterView&, v1::TaskRecord&, v1::TaskRun&)>& edit)
      const;

  store::Mirror& mirror_;
  const std::string machine_id_;
  const Executor executor_;
  // Only the worker's thread uses the map.
  std::map<Key, std::shared_ptr<Active>> active_;
  TaskGroup threads_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::tasks
