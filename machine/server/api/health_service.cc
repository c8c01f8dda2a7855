#include "absl/time/clock.h"
#include "google/protobuf/descriptor.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "machine/server/api/services.h"

namespace uc::api {
namespace {

using HealthRequest = grpc::health::v1::HealthCheckRequest;
using HealthResponse = grpc::health::v1::HealthCheckResponse;

constexpr absl::Duration kHealthWatchInterval = absl::Milliseconds(500);

// Implements gRPC's standard health check. A service that needs a cluster is NOT_SERVING while the
// machine is in none.
class HealthService final : public grpc::health::v1::Health::Service {
 public:
  explicit HealthService(daemon::Daemon& daemon) : daemon_(daemon) {}

  grpc::Status Check(grpc::ServerContext*, const HealthRequest* request,
                     HealthResponse* response) override {
    response->set_status(StatusOf(request->service()));
    if (response->status() != HealthResponse::SERVICE_UNKNOWN) return grpc::Status::OK;
    return ToGrpc(absl::NotFoundError("there is no such service"));
  }

  grpc::Status Watch(grpc::ServerContext* context, const HealthRequest* request,
                     grpc::ServerWriter<HealthResponse>* writer) override {
    for (HealthResponse last_sent; !context->IsCancelled(); absl::SleepFor(kHealthWatchInterval)) {
      const HealthResponse::ServingStatus status = StatusOf(request->service());
      if (status == last_sent.status()) continue;
      last_sent.set_status(status);
      if (!writer->Write(last_sent)) break;
    }
    return grpc::Status::CANCELLED;
  }

 private:
  HealthResponse::ServingStatus StatusOf(const std::string& service) {
    if (service.empty()) return HealthResponse::SERVING;
    if (google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(service) == nullptr)
      return HealthResponse::SERVICE_UNKNOWN;
    const bool needs_cluster = !service.starts_with("grpc.") && service != "uc.v1.Setup";
    return !needs_cluster || daemon_.member().ok() ? HealthResponse::SERVING
                                                   : HealthResponse::NOT_SERVING;
  }

  daemon::Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHealthService(daemon::Daemon& daemon) {
  return std::make_unique<HealthService>(daemon);
}

}  // namespace uc::api
