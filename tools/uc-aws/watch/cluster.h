// The operations that the watcher needs from the uc cluster.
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

// The label of a machine that holds the id of its EC2 instance.
inline constexpr char kInstanceLabel[] = "instance-id";

// A small versioned value that the cluster's store keeps. Version zero means that the note does not
// exist.
struct Note {
  std::string key;
  std::string value;
  uint64_t version = 0;
};

// The outcome of a drain. Each string is a line for the log.
struct DrainResult {
  std::vector<std::string> failed;
  std::vector<std::string> warnings;
  std::vector<std::string> volumes_left;
};

// Turns a drain's report into a result. `after` lists the machines once the drain of `machine` has
// ended. A drain can succeed without moving the machine's etcd vote; if the quorum needs that vote,
// the result counts it as a failure, so that the instance is not let go.
DrainResult MakeDrainResult(const std::string& machine, const v1::DrainReport& report,
                            const v1::ListMachinesResponse& after);

// The interface to the uc cluster. Machines are named by their ids. Thread-safe.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Returns the machines that have the label kInstanceLabel. Fails without quorum, because the
  // cluster cannot then tell reliably which machines are up.
  virtual absl::StatusOr<std::vector<Machine>> ListMachines() = 0;
  virtual absl::Status Cordon(const std::string& machine, const std::string& reason) = 0;
  virtual absl::Status Uncordon(const std::string& machine) = 0;
  virtual absl::StatusOr<DrainResult> Drain(const std::string& machine, const Step& step,
                                            const Cancellation& cancellation) = 0;
  virtual absl::Status Remove(const std::string& machine, const Cancellation& cancellation) = 0;

  virtual absl::StatusOr<std::vector<Note>> ListNotes(const std::string& prefix) = 0;
  // Writes the note and returns its new version. Returns Aborted unless the stored note has
  // `note.version`. `lifetime` may be infinite.
  virtual absl::StatusOr<uint64_t> PutNote(const Note& note, absl::Duration lifetime) = 0;
};

// Returns the implementation that uses the SDK. It must not outlive `client`.
std::unique_ptr<Cluster> MakeCluster(Client& client);

}  // namespace uc::aws
