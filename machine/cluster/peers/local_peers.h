#pragma once

#include "machine/cluster/peers/peers.h"

namespace uc::peers {

// A base class for Peers whose machines exist only in this process. A subclass implements queries
// and commands. The calls for images and membership return Unimplemented.
class LocalPeers : public Peers {
 public:
  absl::Status ReadImage(const Call&, const v1::ExportImageRequest&,
                         const std::function<absl::Status(const ByteSource&)>&) override {
    return Unsupported();
  }
  absl::StatusOr<v1::LayerMatch> MatchLayers(const Call&, const v1::LayerList&) override {
    return Unsupported();
  }
  absl::StatusOr<v1::CommandResult> TakeImage(const Call&, const v1::TakeImageRequest&) override {
    return Unsupported();
  }
  absl::StatusOr<v1::StoreCopy> ExportMirror(const Call&) override { return Unsupported(); }
  absl::Status Leave(const Call&) override { return Unsupported(); }
  absl::StatusOr<v1::JoinTicket> GetTicket(const Call&) override { return Unsupported(); }
  absl::StatusOr<v1::Machine> Readmit(const Call&, const v1::RejoinRequest&) override {
    return Unsupported();
  }

 protected:
  static absl::Status Unsupported() {
    return absl::UnimplementedError("a cluster in memory does not support this");
  }
};

}  // namespace uc::peers
