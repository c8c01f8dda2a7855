#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "machine/cluster/peers/relay.h"
#include "machine/containers/blobs/blob_manager.h"
#include "machine/containers/images/lookup.h"
#include "machine/containers/images/transfer.h"
#include "machine/deploy/pushes/pushes.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/administration.h"
#include "machine/server/daemon/commands.h"
#include "machine/server/daemon/image_host.h"
#include "machine/server/daemon/queries.h"
#include "proto/store_parts.h"
#include "uc/v1/peer.grpc.pb.h"

namespace uc::api {
namespace {

constexpr size_t kImageChunkBytes = 256 << 10;

absl::Status EvictedError() {
  return absl::PermissionDeniedError("it has been recovered without this machine");
}

// Returns the member that the caller's certificate names, whatever the caller's epoch is. It also
// adds this machine's epoch to the response.
absl::StatusOr<v1::Machine> IdentifyCaller(const daemon::Member& member,
                                           grpc::ServerContext& context) {
  context.AddTrailingMetadata(peers::kEpochKey,
                              member.membership().cluster().epoch().SerializeAsString());
  const auto names = context.auth_context()->FindPropertyValues("x509_common_name");
  const std::string id = names.size() == 1 ? std::string(names[0].data(), names[0].size()) : "";
  const auto [caller, filled] = member.mirror().Read([&](const store::ClusterView& view) {
    return std::pair(view.machines.Get(id), !view.machines.rows.empty());
  });
  if (!filled) return absl::UnavailableError("it has not reached the cluster's store yet");
  if (caller.id().empty())
    return absl::UnauthenticatedError("it does not know this machine as a member");
  return caller;
}

absl::Duration TimeLeft(const grpc::ServerContext& context) {
  return absl::FromChrono(context.deadline()) - absl::Now();
}

// Implements the service Peer of peer.proto, for the other daemons of the cluster.
class PeerService final : public v1::Peer::Service {
 public:
  explicit PeerService(daemon::Member& member) : member_(member) {}

  grpc::Status Ask(grpc::ServerContext* context, const v1::Query* query,
                   v1::Answer* answer) override {
    return Serve(context, answer, [&] { return daemon::HandleQuery(member_, *query); });
  }

  grpc::Status Obey(grpc::ServerContext* context, const v1::MachineCommand* command,
                    v1::CommandResult* result) override {
    return Serve(context, result, [&] { return daemon::ExecuteCommand(member_, *command); });
  }

  grpc::Status ExportImage(grpc::ServerContext* context, const v1::ExportImageRequest* request,
                           grpc::ServerWriter<v1::ImageChunk>* writer) override {
    v1::ImageChunk chunk;
    const auto flush = [&] {
      const bool sent = !member_.closing().cancelled() && writer->Write(chunk);
      chunk.clear_data();
      return sent ? absl::OkStatus() : absl::UnavailableError("the copy was cut off");
    };
    absl::Status status = AuthorizePeer(member_, *context);
    if (status.ok()) {
      const auto sink = [&](absl::string_view piece) {
        absl::StrAppend(chunk.mutable_data(), piece);
        return chunk.data().size() < kImageChunkBytes ? absl::OkStatus() : flush();
      };
      if (!request->relay_from().empty()) {
        status = peers::ForwardImage(member_.peers(), *request, TimeLeft(*context),
                                     member_.closing(), sink);
      } else if (!request->blob().empty()) {
        status = member_.blobs().Export(request->blob(), sink);
      } else {
        status = uc::images::ExportImage(daemon::ImageHostOf(member_), *request, sink);
      }
    }
    return ToGrpc(status.ok() ? flush() : status);
  }

  grpc::Status MatchLayers(grpc::ServerContext* context, const v1::LayerList* layers,
                           v1::LayerMatch* match) override {
    return Serve(context, match,
                 [&] { return uc::images::MatchLayers(member_.engine(), *layers); });
  }

  grpc::Status TakeImage(grpc::ServerContext* context, const v1::TakeImageRequest* request,
                         v1::CommandResult* result) override {
    return Serve(context, result, [&] {
      return uc::pushes::TakeImage(daemon::ImageHostOf(member_), *request, member_.closing());
    });
  }

  grpc::Status ExportMirror(grpc::ServerContext* context, const v1::ExportMirrorRequest*,
                            v1::StoreCopy* copy) override {
    return Serve(context, copy, [&] { return member_.mirror().Export(); });
  }

  grpc::Status StreamMirror(grpc::ServerContext* context, const v1::ExportMirrorRequest*,
                            grpc::ServerWriter<v1::StoreCopy>* writer) override {
    const Cancellation::Hook on_closing = CancelOnClosing(member_, *context);
    const absl::Status authorized = AuthorizePeer(member_, *context);
    if (!authorized.ok()) return ToGrpc(authorized);
    const absl::StatusOr<v1::StoreCopy> copy = member_.mirror().Export();
    if (!copy.ok()) return ToGrpc(copy.status());
    return ToGrpc(SendInParts(*copy, [&](v1::StoreCopy& part) {
      return writer->Write(part) ? absl::OkStatus()
                                 : absl::UnavailableError("the copy was cut off");
    }));
  }

  grpc::Status Relay(grpc::ServerContext* context, const v1::RelayRequest* request,
                     v1::RelayResponse* response) override {
    return Serve(context, response, [&] {
      return peers::ForwardRequest(member_.peers(), *request, member_.closing());
    });
  }

  grpc::Status Leave(grpc::ServerContext* context, const v1::ResetRequest*,
                     v1::ResetResponse*) override {
    // The cluster that evicted this machine can remove it without making it rejoin first.
    const bool later = peers::EpochIn(context->client_metadata()).counter() > epoch().counter();
    const absl::Status status =
        later ? IdentifyCaller(member_, *context).status() : AuthorizePeer(member_, *context);
    if (status.ok()) member_.Leave();
    return ToGrpc(status);
  }

  grpc::Status GetTicket(grpc::ServerContext* context, const v1::GetTicketRequest*,
                         v1::JoinTicket* ticket) override {
    const absl::StatusOr<v1::Machine> caller = IdentifyCaller(member_, *context);
    if (!caller.ok()) return ToGrpc(caller.status());
    if (caller->membership() >= v1::Machine::MEMBERSHIP_EVICTED) return ToGrpc(EvictedError());
    *ticket = member_.mirror().Read([&](const store::ClusterView& view) {
      return membership::MakeTicket(view, member_.membership().keys());
    });
    const bool ready = !member_.isolated() && ticket->cluster().epoch().id() == epoch().id() &&
                       std::ranges::any_of(ticket->machines(), std::mem_fn(&v1::Machine::voter));
    return ToGrpc(ready ? absl::OkStatus()
                        : absl::UnavailableError("it is not in touch with its store yet"));
  }

  grpc::Status Readmit(grpc::ServerContext* context, const v1::RejoinRequest* request,
                       v1::Machine* machine) override {
    const absl::Status known = IdentifyCaller(member_, *context).status();
    return known.ok() ? control::Respond(uc::daemon::Readmit(member_, request->machine()), machine)
                      : ToGrpc(known);
  }

 private:
  template <typename Response, typename Handler>
  grpc::Status Serve(grpc::ServerContext* context, Response* response, Handler handle) {
    const absl::Status authorized = AuthorizePeer(member_, *context);
    return authorized.ok() ? control::Respond<Response>(handle(), response) : ToGrpc(authorized);
  }

  const v1::Epoch& epoch() const { return member_.membership().cluster().epoch(); }

  daemon::Member& member_;
};

}  // namespace

absl::Status AuthorizePeer(daemon::Member& member, grpc::ServerContext& context) {
  UC_ASSIGN_OR_RETURN(const v1::Machine caller, IdentifyCaller(member, context));
  const v1::Epoch& ours = member.membership().cluster().epoch();
  const v1::Epoch theirs = peers::EpochIn(context.client_metadata());
  if (theirs.id() == ours.id()) return absl::OkStatus();
  member.OnOtherEpoch(caller.id(), theirs);
  if (theirs.counter() < ours.counter()) return EvictedError();
  return absl::FailedPreconditionError(absl::StrCat(
      "it is up, with the store from before the recovery; take it back with: uc machine rejoin ",
      member.machine().name()));
}

std::unique_ptr<grpc::Service> MakePeerService(daemon::Member& member) {
  return std::make_unique<PeerService>(member);
}

}  // namespace uc::api
