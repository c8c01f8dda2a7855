// The factories of the daemon's gRPC services, and the helpers that they share. The header is
// private to this folder.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/status.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/sync_stream.h"
#include "machine/server/control/services.h"
#include "machine/server/daemon/daemon.h"
#include "proto/rpc/rpc.h"

namespace uc::api {

std::unique_ptr<grpc::Service> MakeAdminService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeBackupService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeTaskService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeBlobService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeIngressService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeImageService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeLifecycleService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeSetupService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeTokenService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeVolumeService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeUpkeepService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeMonitorService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeHealthService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventPeerService(daemon::Member& member);
std::unique_ptr<grpc::Service> MakeStreamService(daemon::Daemon& daemon);
std::unique_ptr<grpc::Service> MakeStreamPeerService(daemon::Member& member);
std::unique_ptr<grpc::Service> MakePeerService(daemon::Member& member);
std::unique_ptr<grpc::Service> MakeVolumePeerService(daemon::Member& member);

// The base of a service for clients.
template <typename Generated>
using DaemonService = control::MemberService<Generated, daemon::Daemon&>;

// Cancels the call when the member closes, for as long as the result lives. A client that has gone
// silent, or has stopped reading, must not keep the daemon from restarting.
[[nodiscard]] inline Cancellation::Hook CancelOnClosing(const daemon::Member& member,
                                                        grpc::ServerContext& context) {
  return Cancellation::Hook(member.closing(), [&context] { context.TryCancel(); });
}

// Returns the `data` of a client's stream piece by piece, starting with that of the message `next`,
// which has been read already.
template <typename Request>
std::function<absl::StatusOr<std::string>()> PushedData(const grpc::ServerContext& context,
                                                        grpc::ServerReader<Request>& reader,
                                                        Request next) {
  return [&context, &reader, next = std::move(next)]() mutable -> absl::StatusOr<std::string> {
    while (next.data().empty() && reader.Read(&next)) continue;
    if (context.IsCancelled()) return absl::UnavailableError("the push was cut off");
    return std::exchange(*next.mutable_data(), "");
  };
}

// Checks that a call from another daemon comes from a member of the cluster in the same epoch. A
// caller's other epoch is reported to the member.
absl::Status AuthorizePeer(daemon::Member& member, grpc::ServerContext& context);

}  // namespace uc::api
