#include "machine/cluster/peers/grpc/grpc_peers.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/status.h"
#include "grpcpp/channel.h"
#include "grpcpp/create_channel.h"
#include "machine/cluster/peers/grpc/peer_call.h"
#include "machine/cluster/peers/relay.h"
#include "proto/rpc/rpc.h"
#include "uc/v1/peer.grpc.pb.h"

namespace uc::peers {
namespace {

// Converts the status of a call, and marks the failures that a relay may get around.
absl::Status ToPeerStatus(const grpc::Status& status, const PeerCall& rpc, absl::Duration timeout) {
  if (rpc.IsAnswer(status)) return FromGrpc(status);
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    return MarkUnanswered(
        absl::DeadlineExceededError(absl::StrCat("no answer in ", absl::FormatDuration(timeout))));
  }
  if (status.error_code() == grpc::UNIMPLEMENTED) {
    return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
  }
  return MarkUnanswered(rpc.ToStatus(status));
}

// The channels that have made a callback call share gRPC's callback threads, and the last such
// channel to be destroyed joins the threads. A call owns its channel until its callback returns, so
// a callback thread can destroy the last channel, join itself and abort. To prevent that, this
// function makes a callback call on a channel that connects nowhere and is never destroyed.
void KeepCallbackThreadsAlive() {
  struct PermanentCall {
    // With no credentials, a channel fails every call at once.
    v1::Peer::Stub stub{grpc::CreateChannel("", nullptr)};
    grpc::ClientContext context;
    v1::Query query;
    v1::Answer answer;
    absl::Notification done;
  };
  static PermanentCall* const permanent_call = [] {
    auto* made = new PermanentCall;
    made->stub.async()->Ask(&made->context, &made->query, &made->answer,
                            [made](const grpc::Status&) { made->done.Notify(); });
    return made;
  }();
  permanent_call->done.WaitForNotification();
}

// Implements Peers over the control channels.
class GrpcPeers : public Peers {
 public:
  GrpcPeers(const store::Mirror& mirror, Channels& channels, GrpcPeersOptions options)
      : channels_(channels),
        options_(std::move(options)),
        router_(mirror, options_.machine_id,
                [this](const Call& call, const v1::RelayRequest& request,
                       Done<v1::RelayResponse> done) {
                  SendAsync<v1::RelayResponse>(
                      call, request, std::move(done),
                      [](auto* stub, auto... arguments) { stub->Relay(std::move(arguments)...); });
                }) {
    KeepCallbackThreadsAlive();
  }

  void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) override {
    const auto direct = [this, query](const Call& attempt, Done<v1::Answer> ended) {
      SendAsync<v1::Answer>(attempt, query, std::move(ended), [](auto* stub, auto... arguments) {
        stub->Ask(std::move(arguments)...);
      });
    };
    router_.SendQuery(call, query, direct, std::move(done));
  }

  void Send(const Call& call, const v1::MachineCommand& command,
            Done<v1::CommandResult> done) override {
    const auto direct = [this, command](const Call& attempt, Done<v1::CommandResult> ended) {
      SendAsync<v1::CommandResult>(
          attempt, command, std::move(ended),
          [](auto* stub, auto... arguments) { stub->Obey(std::move(arguments)...); });
    };
    router_.Send(call, command, direct, std::move(done));
  }

  absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                         const std::function<absl::Status(const ByteSource&)>& consume) override {
    // The earlier query that found the image on that machine has already tested the direct link.
    const std::string relay_id = call.direct ? "" : router_.CurrentRelay(call.machine_id);
    v1::ExportImageRequest sent = request;
    sent.set_relay_from(relay_id.empty() ? "" : call.machine_id);
    UC_ASSIGN_OR_RETURN(const auto stub, StubFor(relay_id.empty() ? call.machine_id : relay_id));
    PeerCall rpc(channels_, *call.cancellation, call.timeout);
    const auto reader = stub->ExportImage(&rpc.context, sent);
    bool finished = false;
    absl::Status status = consume([&]() -> absl::StatusOr<std::string> {
      v1::ImageChunk chunk;
      while (!finished && reader->Read(&chunk)) {
        if (!chunk.data().empty()) return std::move(*chunk.mutable_data());
      }
      if (!std::exchange(finished, true)) {
        UC_RETURN_IF_ERROR(ToPeerStatus(reader->Finish(), rpc, call.timeout));
      }
      return "";
    });
    if (!finished) {
      rpc.context.TryCancel();
      reader->Finish();
    }
    return status;
  }

  absl::StatusOr<v1::LayerMatch> MatchLayers(const Call& call,
                                             const v1::LayerList& layers) override {
    return SendAndWait(call, &v1::Peer::Stub::MatchLayers, layers);
  }

  absl::StatusOr<v1::CommandResult> TakeImage(const Call& call,
                                              const v1::TakeImageRequest& request) override {
    return SendAndWait(call, &v1::Peer::Stub::TakeImage, request);
  }

  absl::StatusOr<v1::StoreCopy> ExportMirror(const Call& call) override {
    UC_ASSIGN_OR_RETURN(const auto stub, StubFor(call.machine_id));
    PeerCall rpc(channels_, *call.cancellation, call.timeout);
    const auto reader = stub->StreamMirror(&rpc.context, {});
    v1::StoreCopy copy;
    for (v1::StoreCopy part; reader->Read(&part);) copy.MergeFrom(part);
    const absl::Status status = ToPeerStatus(reader->Finish(), rpc, call.timeout);
    // Release 0.1.0 lacks StreamMirror, and quorum can be lost halfway through an upgrade.
    if (absl::IsUnimplemented(status))
      return SendAndWait(call, &v1::Peer::Stub::ExportMirror, v1::ExportMirrorRequest());
    UC_RETURN_IF_ERROR(status);
    return copy;
  }

  absl::Status Leave(const Call& call) override {
    return SendAndWait(call, &v1::Peer::Stub::Leave, v1::ResetRequest()).status();
  }

  absl::StatusOr<v1::JoinTicket> GetTicket(const Call& call) override {
    return SendAndWait(call, &v1::Peer::Stub::GetTicket, v1::GetTicketRequest());
  }

  absl::StatusOr<v1::Machine> Readmit(const Call& call, const v1::RejoinRequest& request) override {
    return SendAndWait(call, &v1::Peer::Stub::Readmit, request);
  }

 private:
  template <typename Response, typename Request, typename Start>
  void SendAsync(const Call& call, const Request& request, Done<Response> done, Start start) {
    struct Pending {
      Pending(std::unique_ptr<v1::Peer::Stub> stub, const Channels& channels, const Call& call)
          : stub(std::move(stub)), rpc(channels, *call.cancellation, call.timeout) {}

      std::unique_ptr<v1::Peer::Stub> stub;
      PeerCall rpc;
      Request request;
      Response response;
    };
    auto stub = StubFor(call.machine_id);
    if (!stub.ok()) return done(stub.status());
    auto pending = std::make_shared<Pending>(*std::move(stub), channels_, call);
    pending->request = request;
    start(pending->stub->async(), &pending->rpc.context, &pending->request, &pending->response,
          std::function<void(grpc::Status)>(
              [this, pending, call, done = std::move(done)](const grpc::Status& result) {
                pending->rpc.hook.reset();
                CheckEpoch(pending->rpc.context, call.machine_id);
                if (!result.ok()) return done(ToPeerStatus(result, pending->rpc, call.timeout));
                done(std::move(pending->response));
              }));
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> SendAndWait(const Call& call,
                                       grpc::Status (v1::Peer::Stub::*method)(grpc::ClientContext*,
                                                                              const Request&,
                                                                              Response*),
                                       const Request& request) {
    UC_ASSIGN_OR_RETURN(const auto stub, StubFor(call.machine_id));
    PeerCall rpc(channels_, *call.cancellation, call.timeout);
    Response response;
    UC_RETURN_IF_ERROR(
        ToPeerStatus((stub.get()->*method)(&rpc.context, request, &response), rpc, call.timeout));
    return response;
  }

  void CheckEpoch(const grpc::ClientContext& context, const std::string& machine_id) const {
    const v1::Epoch theirs = EpochIn(context.GetServerTrailingMetadata());
    if (!theirs.id().empty() && theirs.id() != channels_.epoch().id())
      options_.on_other_epoch(machine_id, theirs);
  }

  absl::StatusOr<std::unique_ptr<v1::Peer::Stub>> StubFor(const std::string& machine_id) {
    UC_ASSIGN_OR_RETURN(const auto channel, channels_.To(machine_id, Traffic::kControl));
    return v1::Peer::NewStub(channel);
  }

  Channels& channels_;
  const GrpcPeersOptions options_;
  RelayRouter router_;
};

}  // namespace

std::unique_ptr<Peers> ConnectToPeers(const store::Mirror& mirror, Channels& channels,
                                      GrpcPeersOptions options) {
  return std::make_unique<GrpcPeers>(mirror, channels, std::move(options));
}

}  // namespace uc::peers
