#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "uc/v1/peer.pb.h"
#include "uc/v1/query.pb.h"

namespace uc::peers {

// The `detail` of a control command's result if the replica has run to its end. The value is part
// of the protocol between daemons, and is never shown.
inline constexpr char kCompletedDetail[] = "completed";

// The interface for calling the daemons of the cluster, including this daemon. A call to a machine
// that cannot be reached fails with Unavailable or DeadlineExceeded. Thread-safe.
class Peers {
 public:
  template <typename Response>
  using Done = std::function<void(absl::StatusOr<Response>)>;

  // The target and the limits of one call.
  struct Call {
    std::string machine_id;
    absl::Duration timeout;
    // The cancellation must outlive the call.
    const Cancellation* cancellation = &Cancellation::Never();
    // If true, the call is not relayed through a third machine when the link to the target is
    // broken.
    bool direct = false;
  };

  // Returns the next piece of a stream, or an empty string at the end.
  using ByteSource = std::function<absl::StatusOr<std::string>()>;

  virtual ~Peers() = default;

  // These methods return at once. `done` runs exactly once, on any thread, and must not block.
  virtual void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) = 0;
  virtual void Send(const Call& call, const v1::MachineCommand& command,
                    Done<v1::CommandResult> done) = 0;

  // Streams an image from the machine through `consume`, and returns the result of `consume`.
  virtual absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                                 const std::function<absl::Status(const ByteSource&)>& consume) = 0;

  // The remaining methods block until the response arrives. peer.proto describes them.
  virtual absl::StatusOr<v1::LayerMatch> MatchLayers(const Call& call,
                                                     const v1::LayerList& layers) = 0;
  virtual absl::StatusOr<v1::CommandResult> TakeImage(const Call& call,
                                                      const v1::TakeImageRequest& request) = 0;
  virtual absl::StatusOr<v1::StoreCopy> ExportMirror(const Call& call) = 0;
  virtual absl::Status Leave(const Call& call) = 0;
  virtual absl::StatusOr<v1::JoinTicket> GetTicket(const Call& call) = 0;
  virtual absl::StatusOr<v1::Machine> Readmit(const Call& call,
                                              const v1::RejoinRequest& request) = 0;
};

}  // namespace uc::peers
