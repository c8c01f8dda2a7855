#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "uc/v1/peer.pb.h"
#include "uc/v1/query.pb.h"

namespace uc {

// The daemons of the cluster, this one included. Thread-safe. A machine that cannot be reached is
// Unavailable or DeadlineExceeded.
class Peers {
 public:
  template <typename Response>
  using Done = std::function<void(absl::StatusOr<Response>)>;

  struct Call {
    std::string machine_id;
    absl::Duration timeout;
    // Must outlive the call.
    const Cancellation* cancellation = &Cancellation::Never();
    // The call is not to be relayed by a third machine if the link to this one is broken.
    bool direct = false;
  };

  // Returns the next piece; an empty one is the end.
  using ByteSource = std::function<absl::StatusOr<std::string>()>;

  virtual ~Peers() = default;

  // These return at once. `done` runs exactly once, on any thread, and must not block.
  virtual void Ask(const Call& call, const v1::Query& query, Done<v1::Answer> done) = 0;
  virtual void Instruct(const Call& call, const v1::Order& order, Done<v1::OrderResult> done) = 0;

  // Streams an image from the machine through `consume`, and returns its result.
  virtual absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                                 const std::function<absl::Status(const ByteSource&)>& consume) = 0;

  // These wait for the answer. See peer.proto.
  virtual absl::StatusOr<v1::LayerMatch> MatchLayers(const Call& call,
                                                     const v1::LayerList& layers) = 0;
  virtual absl::StatusOr<v1::OrderResult> TakeImage(const Call& call,
                                                    const v1::TakeImageRequest& request) = 0;
  virtual absl::StatusOr<v1::StoreCopy> ExportMirror(const Call& call) = 0;
  virtual absl::Status Leave(const Call& call) = 0;
  virtual absl::StatusOr<v1::JoinTicket> GetTicket(const Call& call) = 0;
  virtual absl::StatusOr<v1::Machine> Readmit(const Call& call,
                                              const v1::RejoinRequest& request) = 0;
};

}  // namespace uc
