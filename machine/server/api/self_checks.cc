#include "machine/server/api/self_checks.h"

#include <memory>

#include "absl/time/clock.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace uc::api {
namespace {

// The daemon is killed only if a check then stays stuck for another 20 s or more.
constexpr absl::Duration kPromptCheckTimeout = absl::Seconds(1);
// The router holds its lock while it runs nft.
constexpr absl::Duration kRouterCheckTimeout = absl::Seconds(5);

bool AnswersHealthCheck(const std::shared_ptr<grpc::Channel>& channel) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(10)));
  grpc::health::v1::HealthCheckResponse response;
  const grpc::Status status =
      grpc::health::v1::Health::NewStub(channel)->Check(&context, {}, &response);
  // A daemon that refuses a call because it has too many is busy, and not hung.
  return status.ok() || status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED;
}

}  // namespace

void AddSelfChecks(daemon::Daemon& daemon, const std::string& socket, init::Heartbeat& heartbeat) {
  const auto channel = grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials());
  heartbeat.AddCheck("the daemon's socket", kPromptCheckTimeout,
                     [channel] { return AnswersHealthCheck(channel); });
  heartbeat.AddCheck("the mirror", kPromptCheckTimeout, [&daemon] {
    const std::shared_ptr<daemon::Member> member = daemon.RunningMember();
    return member == nullptr ||
           member->mirror().Read([](const store::ClusterView&) { return true; });
  });
  heartbeat.AddCheck("the router", kRouterCheckTimeout, [&daemon] {
    const std::shared_ptr<daemon::Member> member = daemon.RunningMember();
    if (member != nullptr) member->router().AwaitUnlocked();
    return true;
  });
}

}  // namespace uc::api
