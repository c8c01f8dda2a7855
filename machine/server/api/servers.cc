#include "machine/server/api/servers.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "machine/host/ports/ports.h"
#include "machine/host/tls/channel.h"
#include "machine/server/api/services.h"

namespace uc::api {
namespace {

// Each call has a thread, so this bounds the number of concurrent calls. A further call fails with
// RESOURCE_EXHAUSTED.
constexpr int kMaxCalls = 1024;

// Owns a set of gRPC services, and serves them on one address until it is destroyed.
class GrpcServer : public daemon::Member::Server {
 public:
  explicit GrpcServer(std::vector<std::unique_ptr<grpc::Service>> services)
      : services_(std::move(services)) {}

  // Short calls get a second to finish, so that the call that asked for a restart gets its
  // response.
  ~GrpcServer() override {
    if (server_ != nullptr) server_->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(1)));
  }

  absl::Status Listen(const std::string& address,
                      const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, credentials);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(
        GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
        static_cast<int>(absl::ToInt64Milliseconds(tls::kKeepaliveInterval / 5)));
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    // Peers are pinged, so that a stream from a dead machine does not keep its thread. Clients are
    // not pinged, because a client that is blocked on its own reader does not answer.
    if (!address.starts_with("unix:"))
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxCalls));
    for (const auto& service : services_) builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    return server_ != nullptr ? absl::OkStatus()
                              : absl::UnavailableError("cannot listen on " + address);
  }

 private:
  const std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServeClients(daemon::Daemon& daemon,
                                                                     const std::string& socket,
                                                                     const std::string& group) {
  auto services = control::MakeControlServices({.member = [&daemon] { return daemon.member(); }});
  services.push_back(MakeAdminService(daemon));
  services.push_back(MakeUpkeepService(daemon));
  services.push_back(MakeIngressService(daemon));
  services.push_back(MakeImageService(daemon));
  services.push_back(MakeBackupService(daemon));
  services.push_back(MakeTaskService(daemon));
  services.push_back(MakeBlobService(daemon));
  services.push_back(MakeEventService(daemon));
  services.push_back(MakeLifecycleService(daemon));
  services.push_back(MakeSetupService(daemon));
  services.push_back(MakeStreamService(daemon));
  services.push_back(MakeTokenService(daemon));
  services.push_back(MakeVolumeService(daemon));
  services.push_back(MakeMonitorService(daemon));
  services.push_back(MakeHealthService(daemon));
  // Without this call, the linker would leave reflection out of a static program.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<GrpcServer>(std::move(services));

  // The socket is made in a private folder, so that nobody can connect before its mode is set.
  const std::string private_folder = socket + ".new";
  const std::string new_socket = private_folder + "/socket";
  UC_RETURN_IF_ERROR(RemoveAll(private_folder));
  UC_RETURN_IF_ERROR(MakeFolders(private_folder, 0700));
  UC_RETURN_IF_ERROR(server->Listen("unix:" + new_socket, grpc::InsecureServerCredentials()));
  const struct group* members = getgrnam(group.c_str());
  if (chmod(new_socket.c_str(), members != nullptr ? 0660 : 0600) != 0 ||
      (members != nullptr && chown(new_socket.c_str(), geteuid(), members->gr_gid) != 0) ||
      rename(new_socket.c_str(), socket.c_str()) != 0) {
    return ErrnoError(socket);
  }
  UC_RETURN_IF_ERROR(RemoveAll(private_folder));
  return server;
}

absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServePeers(daemon::Member& member) {
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(MakePeerService(member));
  services.push_back(MakeEventPeerService(member));
  services.push_back(MakeStreamPeerService(member));
  services.push_back(MakeVolumePeerService(member));
  auto server = std::make_unique<GrpcServer>(std::move(services));
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = member.credentials().ca_certificate;
  tls.pem_key_cert_pairs = {{member.credentials().key, member.credentials().certificate}};
  UC_RETURN_IF_ERROR(server->Listen(peers::MeshEndpoint(member.machine(), ports::kPeerPort),
                                    grpc::SslServerCredentials(tls)));
  return server;
}

}  // namespace uc::api
