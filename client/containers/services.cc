#include "client/services.h"

#include "absl/algorithm/container.h"
#include "client/transport/calls.h"
#include "uc/v1/lifecycle.grpc.pb.h"

namespace uc {
namespace {

using ServicesStub = v1::Services::Stub;

v1::ServiceName NameService(const std::string& project, const std::string& service) {
  v1::ServiceName name;
  name.set_project(project);
  name.set_service(service);
  return name;
}

}  // namespace

absl::StatusOr<v1::ServiceDetails> Services::Inspect(const std::string& project,
                                                     const std::string& service,
                                                     const Cancellation& cancellation) {
  return Call(transport_, &ServicesStub::InspectService, NameService(project, service),
              cancellation);
}

absl::StatusOr<std::vector<v1::ControlResult>> Services::Control(const v1::ControlRequest& request,
                                                                 const OnEvent& on_event,
                                                                 const Cancellation& cancellation) {
  std::vector<v1::ControlResult> results;
  const auto note = [&](const v1::ControlEvent& event) {
    if (event.has_result()) {
      const v1::ControlResult& result = event.result();
      // A repeated call reports each replica again.
      const auto earlier = absl::c_find_if(
          results, [&](const v1::ControlResult& one) { return one.replica() == result.replica(); });
      if (earlier == results.end()) {
        results.push_back(result);
      } else if (result.result() == v1::ControlResult::RESULT_UNCHANGED &&
                 earlier->result() <= v1::ControlResult::RESULT_UNCHANGED) {
        return absl::OkStatus();
      } else {
        *earlier = result;
      }
    }
    if (on_event) on_event(event);
    return absl::OkStatus();
  };
  const bool restart = request.action() == v1::ControlRequest::ACTION_RESTART;
  UC_RETURN_IF_ERROR(ReadAll(transport_, &ServicesStub::ControlServices, request, note,
                             cancellation, restart ? Tries::kOnce : Tries::kEachConnection));
  return results;
}

absl::StatusOr<v1::StreamStart> Services::PlaceOneOff(const v1::StreamStart::OneOff& task,
                                                      const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const v1::OneOffPlace place,
                      Call(transport_, &ServicesStub::PlaceOneOff,
                           NameService(task.project(), task.service()), cancellation));
  v1::StreamStart start;
  start.set_machine_id(place.machine_id());
  (*start.mutable_one_off() = task).set_slot(place.slot());
  return start;
}

absl::StatusOr<v1::ProjectVolumes> Services::ListVolumes(const std::string& project,
                                                         const Cancellation& cancellation) {
  v1::ListProjectVolumesRequest request;
  request.set_project(project);
  return Call(transport_, &ServicesStub::ListProjectVolumes, request, cancellation);
}

v1::Deployment RemovalOf(const std::string& project) {
  v1::Deployment removal;
  removal.set_project(project);
  removal.set_whole_project(true);
  removal.set_remove_orphans(true);
  removal.mutable_author()->set_command("down");
  return removal;
}

}  // namespace uc
