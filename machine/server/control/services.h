// The gRPC services that need only the store and other machines' responses, and neither Docker nor
// the mesh. Both a daemon and the SDK's in-memory cluster serve them.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "machine/server/control/cluster_member.h"
#include "proto/rpc/rpc.h"

namespace uc::control {

std::unique_ptr<grpc::Service> MakeClusterService(MemberSource source);
std::unique_ptr<grpc::Service> MakeNoteService(MemberSource source);
std::unique_ptr<grpc::Service> MakeRevisionService(MemberSource source);
std::unique_ptr<grpc::Service> MakeSecretService(MemberSource source);

inline std::vector<std::unique_ptr<grpc::Service>> MakeControlServices(const MemberSource& source) {
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(MakeClusterService(source));
  services.push_back(MakeNoteService(source));
  services.push_back(MakeRevisionService(source));
  services.push_back(MakeSecretService(source));
  return services;
}

// Returns the member's mirror, after syncing it if the store can be reached. A read then shows
// every finished change if it can, and what the mirror last knew if it cannot.
inline store::Mirror& FreshMirror(const ClusterMember& member) {
  store::Mirror& mirror = member.mirror();
  if (mirror.Read([](const store::ClusterView& view) { return view.connected; }))
    mirror.Sync().IgnoreError();
  return mirror;
}

template <typename Response>
grpc::Status Respond(absl::StatusOr<Response> result, Response* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

// Responds with the result of `handle(member)`, or with the reason why there is no member. The
// source is a MemberSource or a Daemon.
template <typename Source, typename Response, typename Handler>
grpc::Status RespondAsMember(Source& source, Response* response, Handler handle) {
  const auto member = source.member();
  return member.ok() ? Respond<Response>(handle(**member), response) : ToGrpc(member.status());
}

// Works like RespondAsMember, for a call that needs quorum.
template <typename Source, typename Response, typename Handler>
grpc::Status RespondWithQuorum(Source& source, Response* response, Handler handle) {
  return RespondAsMember(source, response, [&](auto& member) -> absl::StatusOr<Response> {
    UC_RETURN_IF_ERROR(member.RequireQuorum());
    return handle(member);
  });
}

// Works like RespondAsMember, for a streaming call, whose handler returns only a Status.
template <typename Source, typename Handler>
grpc::Status StreamAsMember(Source& source, Handler handle) {
  const auto member = source.member();
  return ToGrpc(member.ok() ? handle(**member) : member.status());
}

// Works like StreamAsMember, for a call that needs quorum.
template <typename Source, typename Handler>
grpc::Status StreamWithQuorum(Source& source, Handler handle) {
  return StreamAsMember(source, [&](auto& member) -> absl::Status {
    UC_RETURN_IF_ERROR(member.RequireQuorum());
    return handle(member);
  });
}

}  // namespace uc::control
