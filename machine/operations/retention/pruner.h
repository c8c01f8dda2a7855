#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/images/ledger.h"
#include "machine/host/docker/engine.h"
#include "machine/operations/retention/pruning.h"

namespace uc {

// Looks after this machine's disks: it removes the images of dropped revisions by itself, and
// others when it is asked. None of that needs free space. Thread-safe.
class Pruner {
 public:
  struct Options {
    std::string machine_id;
    std::string epoch_id;
    std::string data_folder;
    // How long after a change in the store it looks at the images.
    absl::Duration delay = absl::Seconds(2);
  };

  Pruner(Engine& engine, Database& database, Mirror& mirror, Options options);

  // Removes the file that it keeps.
  static absl::Status RemoveTraces(const std::string& data_folder);

  ImageLedger& ledger() { return ledger_; }

  // The queries of these names in query.proto.
  v1::InspectDisksResponse InspectDisks();
  absl::StatusOr<v1::PlanPruneResponse> PlanPrune(const v1::PlanPruneRequest& request);
  absl::StatusOr<v1::PruneResponse> Prune(const v1::PruneRequest& request);

 private:
  absl::Duration Tend(const Cancellation& stopping);
  // Returns whether an image waits only for a container to go, or for a loan to end.
  absl::StatusOr<bool> Sweep(const Cancellation& stopping);
  absl::Status Tidy();

  // Whether the mirror has just been brought up to date.
  bool CatchUp() const;
  // FailedPrecondition if the mirror does not hold the cluster's state.
  absl::StatusOr<ImageNeeds> ReadNeeds() const;
  ImageVerdict Judge(const HeldImage& image, const ImageLedger::Records& records,
                     const ImageNeeds& needs, Thoroughness thoroughness) const;
  // Removes the image if it is still spare. Returns why it is not; or nothing, once it is gone.
  absl::StatusOr<std::string> Remove(const std::string& id, Thoroughness thoroughness);
  void KeepBallast();

  Engine& engine_;
  Mirror& mirror_;
  const Options options_;
  ImageLedger ledger_;

  absl::Mutex mutex_;
  // As the engine last told them.
  std::vector<std::string> image_folders_ ABSL_GUARDED_BY(mutex_);

  // The worker's own: what it saw at its last pass, and when it is to sweep.
  std::set<std::string> needed_;
  bool connected_ = false;
  absl::Duration rest_;
  absl::Time sweep_at_;

  Worker worker_;
  Mirror::Subscription changes_;
};

}  // namespace uc
