// This machine's part in keeping the cluster's blobs. blob.proto and query.proto describe the calls
// that the methods implement.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/keyed_mutex.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/blobs/blob_store.h"
#include "uc/v1/blob.pb.h"

namespace uc::blobs {

// Receives blobs from clients, and copies them from other machines when they are needed here. No
// record says where a blob is: machines ask each other, as they do for images. Thread-safe.
class BlobManager {
 public:
  struct Options {
    std::string machine_id;
    std::string folder;
    std::string store_key;
    // Ends the copies and the reads that are under way. It must outlive the manager.
    const Cancellation* closing = &Cancellation::Never();
  };

  BlobManager(store::Mirror& mirror, peers::Peers& peers, const Options& options);

  // Starts calling Maintain every few minutes, and whenever a machine comes or goes.
  void Run();

  // Has another machine copy each blob that a kept spec names and only this machine holds. Removes
  // the blobs that no kept spec has named, and no call has wanted, for the grace period.
  absl::Status Maintain(absl::Time now);

  // Has another machine copy each blob that a kept spec names and only the leaving machine holds.
  absl::Status TakeOverFrom(const std::string& leaving_id);

  absl::StatusOr<v1::FindBlobsResponse> Find(const v1::FindBlobsRequest& request);
  absl::Status Receive(const v1::Blob& blob, const volumes::ByteSource& source);
  absl::Status Replicate(const std::vector<v1::Blob>& blobs);
  absl::StatusOr<v1::KeepBlobsResponse> Keep(const v1::KeepBlobsRequest& request);
  absl::Status Export(const std::string& digest, const volumes::ByteSink& sink) const;

  // Copies the blob from another machine, unless it is here, and says which it was. Returns
  // NotFound only if no machine that is up holds the blob.
  absl::StatusOr<std::string> Fetch(const v1::Blob& blob);
  // Fetches the blob, and returns a reader of it.
  absl::StatusOr<volumes::BlobReader> Open(const v1::Blob& blob);

 private:
  // Asks the live machines which of the blobs they hold, and returns the replies of those that
  // answer, in random order.
  std::vector<v1::MachineReply> AskMachines(const std::vector<v1::Blob>& blobs) const;
  // Has one of the machines that lack the blob copy it.
  absl::Status AddCopy(const v1::Blob& blob, const std::vector<v1::MachineReply>& machines) const;
  absl::Status RequireSpace(const v1::Blob& blob) const;

  store::Mirror& mirror_;
  peers::Peers& peers_;
  const std::string machine_id_;
  const Cancellation& closing_;
  BlobStore store_;
  // A blob's digest is locked while the blob is being fetched.
  KeyedMutex fetching_;

  std::optional<Worker> worker_;
  std::optional<store::Mirror::Subscription> machine_changes_;
};

}  // namespace uc::blobs
