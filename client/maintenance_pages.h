// Shows a page in place of a service's sites while the service is under maintenance.
#pragma once

#include <string>

#include "client/client.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

// Turns maintenance pages on and off. Both calls return once the machines follow, and the response
// has a warning for each machine that did not confirm it. An empty `project` means the only project
// that has such a service. The class is thread-safe, and must not outlive the client.
class MaintenancePages {
 public:
  explicit MaintenancePages(Client& client) : transport_(TransportOf(client)) {}

  // Replaces any page that the service has. An empty `page` is uc's own, for every visitor.
  absl::StatusOr<v1::SetMaintenancePageResponse> TurnOn(
      const std::string& project, const std::string& service, const v1::MaintenancePage& page = {},
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::SetMaintenancePageResponse> TurnOff(
      const std::string& project, const std::string& service,
      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
