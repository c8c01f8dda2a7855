// Private to this folder.
#pragma once

#include <memory>
#include <utility>

#include "base/status.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "machine/daemon/daemon.h"
#include "proto/rpc/rpc.h"

namespace uc {

std::unique_ptr<grpc::Service> MakeClusterService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeAdminService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeIngressService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeImageService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeNoteService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeRevisionService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeSetupService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeTokenService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeVolumeService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeSecretService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeUpkeepService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventService(Daemon& daemon);
std::unique_ptr<grpc::Service> MakeEventPeerService(Member& member);
std::unique_ptr<grpc::Service> MakePeerService(Member& member);
std::unique_ptr<grpc::Service> MakeVolumePeerService(Member& member);

// For a call from another daemon: that must be a member, in the same epoch.
absl::Status RequireColleague(Member& member, grpc::ServerContext& context);

template <typename Response>
grpc::Status Respond(absl::StatusOr<Response> result, Response* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

// Responds with `handle(member)`.
template <typename Response, typename Handler>
grpc::Status RespondAsMember(Daemon& daemon, Response* response, Handler handle) {
  const absl::StatusOr<std::shared_ptr<Member>> member = daemon.member();
  return member.ok() ? Respond<Response>(handle(**member), response) : ToGrpc(member.status());
}

// The same, for a call that needs quorum.
template <typename Response, typename Handler>
grpc::Status RespondWithQuorum(Daemon& daemon, Response* response, Handler handle) {
  return RespondAsMember(daemon, response, [&](Member& member) -> absl::StatusOr<Response> {
    UC_RETURN_IF_ERROR(member.RequireQuorum());
    return handle(member);
  });
}

}  // namespace uc
