// The factories of the daemon's gRPC services, and the helpers that they share. The header is
// private to this folder.
#pragma once

#include <memory>
#include <utility>

#include "base/status.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "machine/server/control/services.h"
#include "machine/server/daemon/daemon.h"
#include "proto/rpc/rpc.h"

namespace uc {

std::unique_ptr<grpc::Service> MakeAdminService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeIngressService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeImageService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeLifecycleService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeSetupService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeTokenService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeVolumeService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeUpkeepService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeMonitorService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeHealthService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventPeerService(Member& member);
std::unique_ptr<grpc::Service> MakeStreamService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeStreamPeerService(Member& member);
std::unique_ptr<grpc::Service> MakePeerService(Member& member);
std::unique_ptr<grpc::Service> MakeVolumePeerService(Member& member);

// Cancels the call when the member closes, for as long as the result lives. A client that has gone
// silent, or has stopped reading, must not keep the daemon from restarting.
[[nodiscard]] inline Cancellation::Hook CancelOnClosing(const Member& member,
                                                        grpc::ServerContext& context) {
  return Cancellation::Hook(member.closing(), [&context] { context.TryCancel(); });
}

// Checks that a call from another daemon comes from a member of the cluster in the same epoch. A
// caller's other epoch is reported to the member.
absl::Status AuthorizePeer(Member& member, grpc::ServerContext& context);

}  // namespace uc
