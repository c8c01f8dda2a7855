#include "client/maintenance_pages.h"

#include "client/transport/calls.h"
#include "uc/v1/ingress.grpc.pb.h"

namespace uc {

absl::StatusOr<v1::SetMaintenancePageResponse> MaintenancePages::TurnOn(
    const std::string& project, const std::string& service, const v1::MaintenancePage& page,
    const Cancellation& cancellation) {
  v1::SetMaintenancePageRequest request;
  request.set_project(project);
  request.set_service(service);
  *request.mutable_page() = page;
  return Call(transport_, &v1::IngressAdmin::Stub::SetMaintenancePage, request, cancellation);
}

absl::StatusOr<v1::SetMaintenancePageResponse> MaintenancePages::TurnOff(
    const std::string& project, const std::string& service, const Cancellation& cancellation) {
  v1::SetMaintenancePageRequest request;
  request.set_project(project);
  request.set_service(service);
  return Call(transport_, &v1::IngressAdmin::Stub::SetMaintenancePage, request, cancellation);
}

}  // namespace uc
