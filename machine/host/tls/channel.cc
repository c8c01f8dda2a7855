#include "machine/host/tls/channel.h"

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/rpc/rpc.h"

namespace uc::tls {

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const std::string& tls_name,
                                           const Credentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(tls_name);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new channel makes a new connection, instead of sharing another's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this option sets how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2500);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS,
                   static_cast<int>(absl::ToInt64Milliseconds(kKeepaliveInterval)));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 4000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(
      "ipv4:" + address,
      grpc::SslCredentials({.pem_root_certs = credentials.ca_certificate,
                            .pem_private_key = credentials.key,
                            .pem_cert_chain = credentials.certificate}),
      arguments);
}

}  // namespace uc::tls
