// The part of a deploy that brings its large local paths to the cluster, as blobs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fd.h"
#include "client/projects.h"
#include "uc/v1/blob.pb.h"

namespace uc {

// Serves one deploy. The arguments must outlive it. Not thread-safe.
class FilePusher {
 public:
  FilePusher(Client& client, const DeployOptions& options, const Cancellation& cancellation)
      : transport_(TransportOf(client)), options_(options), cancellation_(cancellation) {}

  // Decides which of the project's paths go as blobs. Those that the cluster lacks are packed into
  // temporary files, and the deployment is made to name exactly those, so that no later change to a
  // path can come between the plan and what runs. Nothing is sent.
  absl::Status Prepare(ComposeProject& project);

  // Sends the listings that the plan has asked for.
  absl::Status PushListings(const v1::Plan& plan);

  // Sends the blobs that the cluster lacks and that the plan, or a kept revision, needs. Returns
  // once they are safe from the loss of a machine.
  absl::Status PushFor(const PlannedDeploy& planned);

 private:
  // A blob in a temporary file.
  struct Spooled {
    // The local path, as the Compose file names it.
    std::string path;
    v1::Blob blob;
    const Fd* file = nullptr;
    uint64_t offset = 0;
  };

  absl::StatusOr<v1::FindBlobsResponse> Find(const v1::Deployment& deployment) const;
  // Packs the path anew, and returns its files as they were then.
  absl::StatusOr<v1::ProjectFiles> Spool(const LocalFiles& local);
  // Sends the blobs, with one report of progress for each path.
  absl::Status Push(const std::vector<std::string>& digests) const;
  absl::Status PushPath(const std::string& path, const std::vector<const Spooled*>& blobs) const;

  Transport& transport_;
  const DeployOptions& options_;
  const Cancellation& cancellation_;
  // The two temporary files, each with the blobs of all paths, one after another. A dry run keeps
  // no archives.
  Fd archives_;
  Fd listings_;
  // The blobs that can be sent, by digest.
  std::map<std::string, Spooled> spooled_;
};

}  // namespace uc
