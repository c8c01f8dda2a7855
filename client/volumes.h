// The machines' volumes: the calls of volume.proto.
#pragma once

#include <functional>
#include <string>

#include "client/client.h"
#include "uc/v1/volume.pb.h"

namespace uc {

// Creates, finds, removes, exports, imports and moves volumes. The class is thread-safe, and must
// not outlive the client.
class Volumes {
 public:
  explicit Volumes(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::VolumeInfo> Create(const v1::CreateVolumeRequest& request,
                                        const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::FindVolumesResponse> Find(
      const v1::FindVolumesRequest& request = {},
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RemoveVolumeResponse> Remove(
      const v1::RemoveVolumeRequest& request,
      const Cancellation& cancellation = Cancellation::Never());

  // Passes the volume to `sink` as a tar. After an error the tar lacks its end marker, so Import
  // rejects it.
  absl::Status Export(const v1::VolumeName& name,
                      const std::function<absl::Status(absl::string_view)>& sink,
                      const Cancellation& cancellation = Cancellation::Never());

  // `source` returns the tar in pieces of up to 1 MiB. An empty piece marks the end.
  absl::StatusOr<v1::VolumeInfo> Import(const v1::VolumeName& name,
                                        const std::function<absl::StatusOr<std::string>()>& source,
                                        const Cancellation& cancellation = Cancellation::Never());

  // The call is not repeated on another connection. A dry run passes its plan to `on_event`, and
  // returns an empty result.
  absl::StatusOr<v1::MoveResult> Move(
      const v1::MoveVolumeRequest& request,
      const std::function<void(const v1::MoveEvent&)>& on_event = {},
      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
