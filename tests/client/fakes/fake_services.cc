#include "tests/client/fakes/fake_services.h"

#include "proto/rpc/rpc.h"
#include "uc/v1/lifecycle.grpc.pb.h"

namespace uc::testing {
namespace {

class ScriptedServices : public v1::Services::Service {
 public:
  explicit ScriptedServices(FakeDaemon& daemon) : daemon_(daemon) {}

  grpc::Status InspectService(grpc::ServerContext* /*context*/, const v1::ServiceName* /*name*/,
                              v1::ServiceDetails* details) override {
    *details = daemon_.details;
    return ToGrpc(daemon_.service_failure);
  }

  grpc::Status ControlServices(grpc::ServerContext* /*context*/, const v1::ControlRequest* request,
                               grpc::ServerWriter<v1::ControlEvent>* writer) override {
    daemon_.controls.push_back(*request);
    for (const v1::ControlEvent& event : daemon_.control_events) writer->Write(event);
    return ToGrpc(daemon_.service_failure);
  }

  grpc::Status PlaceOneOff(grpc::ServerContext* /*context*/, const v1::ServiceName* /*name*/,
                           v1::OneOffPlace* place) override {
    place->set_machine_id(daemon_.self.id());
    return ToGrpc(daemon_.service_failure);
  }

  grpc::Status ListProjectVolumes(grpc::ServerContext* /*context*/,
                                  const v1::ListProjectVolumesRequest* /*request*/,
                                  v1::ProjectVolumes* volumes) override {
    *volumes = daemon_.project_volumes;
    return ToGrpc(daemon_.service_failure);
  }

 private:
  FakeDaemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeFakeServices(FakeDaemon& daemon) {
  return std::make_unique<ScriptedServices>(daemon);
}

}  // namespace uc::testing
