// What the watcher asks of the cluster.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/uc-aws/watch/policy.h"

namespace uc {
class Client;
namespace v1 {
class DrainReport;
class ListMachinesResponse;
}  // namespace v1
}  // namespace uc

namespace uc::aws {

// The label that ties a machine to its instance.
inline constexpr char kInstanceLabel[] = "instance-id";

struct Note {
  std::string key;
  std::string value;
  uint64_t version = 0;
};

// Each is a line for the log.
struct DrainResult {
  std::vector<std::string> failed;
  std::vector<std::string> warnings;
  std::vector<std::string> volumes_left;
};

// `after` lists the machines once the drain of `machine` has ended. A drain goes on without the
// vote having moved, but the instance must not go with a vote that the others need.
DrainResult JudgeDrain(const std::string& machine, const v1::DrainReport& report,
                       const v1::ListMachinesResponse& after);

// Thread-safe. Machines are named by their ids.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Those with an instance. It fails without quorum, when who is up cannot be trusted.
  virtual absl::StatusOr<std::vector<Machine>> ListMachines() = 0;
  virtual absl::Status Cordon(const std::string& machine, const std::string& reason) = 0;
  virtual absl::Status Uncordon(const std::string& machine) = 0;
  virtual absl::StatusOr<DrainResult> Drain(const std::string& machine, const Step& step,
                                            const Cancellation& cancellation) = 0;
  virtual absl::Status Remove(const std::string& machine, const Cancellation& cancellation) = 0;

  virtual absl::StatusOr<std::vector<Note>> ListNotes(const std::string& prefix) = 0;
  // Aborted unless the note has `note.version` now. Returns the new one. `lifetime` may be
  // infinite.
  virtual absl::StatusOr<uint64_t> PutNote(const Note& note, absl::Duration lifetime) = 0;
};

// It must not outlive the client.
std::unique_ptr<Cluster> MakeCluster(Client& client);

}  // namespace uc::aws
