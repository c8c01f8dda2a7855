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

// Returns the member's mirror after TrySync. A read then shows every finished change if it can, and
// what the mirror last knew if it cannot.
inline store::Mirror& FreshMirror(const ClusterMember& member) {
  TrySync(member.mirror());
  return member.mirror();
}

template <typename Response>
grpc::Status Respond(absl::StatusOr<Response> result, Response* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

// The base of a service whose calls need a cluster. `Generated` is the class that gRPC generates,
// and `Source` is a MemberSource or a reference to a Daemon. Each method runs a call's handler with
// the current member, whose mirror is then awake, or fails the call with the reason why there is no
// member.
template <typename Generated, typename Source = MemberSource>
class MemberService : public Generated {
 public:
  explicit MemberService(Source source) : source_(std::forward<Source>(source)) {}

 protected:
  // Responds with the result of `handle(member)`.
  template <typename Response, typename Handler>
  grpc::Status RespondAsMember(Response* response, Handler handle) {
    const auto member = source_.member();
    if (!member.ok()) return ToGrpc(member.status());
    const store::Mirror::WakeLock awake((*member)->mirror());
    awake.CatchUp();
    return Respond<Response>(handle(**member), response);
  }

  // Works like RespondAsMember, for a call that needs quorum.
  template <typename Response, typename Handler>
  grpc::Status RespondWithQuorum(Response* response, Handler handle) {
    return RespondAsMember(response, [&](auto& member) -> absl::StatusOr<Response> {
      UC_RETURN_IF_ERROR(member.RequireQuorum());
      return handle(member);
    });
  }

  // Responds with the result of `read(view, arguments...)`, on the view of FreshMirror.
  template <typename Response, typename Reader, typename... Arguments>
  grpc::Status RespondFromView(Response* response, Reader read, const Arguments&... arguments) {
    return RespondAsMember(response, [&](const ClusterMember& member) {
      return FreshMirror(member).Read(
          [&](const store::ClusterView& view) { return read(view, arguments...); });
    });
  }

  // RunAsMember and RunWithQuorum are for a handler that returns only a Status, because its call
  // streams or has an empty response.
  template <typename Handler>
  grpc::Status RunAsMember(Handler handle) {
    const auto member = source_.member();
    if (!member.ok()) return ToGrpc(member.status());
    const store::Mirror::WakeLock awake((*member)->mirror());
    awake.CatchUp();
    return ToGrpc(handle(**member));
  }

  template <typename Handler>
  grpc::Status RunWithQuorum(Handler handle) {
    return RunAsMember([&](auto& member) -> absl::Status {
      UC_RETURN_IF_ERROR(member.RequireQuorum());
      return handle(member);
    });
  }

  Source& source() { return source_; }

 private:
  Source source_;
};

}  // namespace uc::control
