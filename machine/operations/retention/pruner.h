#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/images/image_records.h"
#include "machine/host/docker/engine.h"
#include "machine/operations/retention/prune_policy.h"

namespace uc::retention {

// Frees space on this machine's disks. Its own thread removes the images of dropped revisions, and
// it removes other unneeded images on request. It works even when the disk is full. Thread-safe.
class Pruner {
 public:
  struct Options {
    std::string machine_id;
    std::string epoch_id;
    std::string data_folder;
    // How long after a change in the store the pruner checks the images.
    absl::Duration delay = absl::Seconds(2);
    std::function<absl::Time()> now = absl::Now;
  };

  Pruner(docker::Engine& engine, sqlite::Database& database, store::Mirror& mirror,
         Options options);

  // Removes the ballast file, which the pruner keeps so that it can free some space on a full disk.
  static absl::Status RemoveBallast(const std::string& data_folder);

  images::ImageRecords& image_records() { return image_records_; }

  // InspectDisks, PlanPrune and Prune implement the queries of the same names in query.proto.
  v1::InspectDisksResponse InspectDisks();
  absl::StatusOr<v1::PlanPruneResponse> PlanPrune(const v1::PlanPruneRequest& request);
  absl::StatusOr<v1::PruneResponse> Prune(const v1::PruneRequest& request);

 private:
  absl::Duration RunPass(const Cancellation& stopping);
  // Removes the images that an automatic prune may remove. Returns whether another image is kept
  // only until a container goes or its protection ends.
  absl::StatusOr<bool> Sweep(const Cancellation& stopping);
  absl::Status RemoveStaleRecordsAndTags();

  // Brings the mirror up to date, and returns whether that succeeded.
  bool SyncMirror() const;
  // Returns which images the cluster needs, or FailedPrecondition if the mirror does not hold the
  // cluster's state.
  absl::StatusOr<ImageNeeds> ReadNeeds() const;
  PruneDecision Classify(const EngineImage& image, const images::ImageRecords::ById& records,
                         const ImageNeeds& needs, PruneLevel level) const;
  // Removes the image if it is still removable. Returns why the image is kept, or an empty string
  // once it is gone.
  absl::StatusOr<std::string> Remove(const std::string& id, PruneLevel level);
  void KeepBallast();

  docker::Engine& engine_;
  store::Mirror& mirror_;
  const Options options_;
  images::ImageRecords image_records_;

  absl::Mutex mutex_;
  // The folders in which the engine last said that it keeps images.
  std::vector<std::string> image_folders_ ABSL_GUARDED_BY(mutex_);

  // The worker's state: what it saw in its last pass, and when it is to sweep. Only the worker uses
  // these members.
  std::set<std::string> needed_;
  bool connected_ = false;
  absl::Duration sweep_delay_;
  absl::Time sweep_at_;

  Worker worker_;
  store::Mirror::Subscription changes_;
};

}  // namespace uc::retention
