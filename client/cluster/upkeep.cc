#include "client/upkeep.h"

#include "absl/algorithm/container.h"
#include "client/transport/calls.h"
#include "uc/v1/upkeep.grpc.pb.h"

namespace uc {

using UpkeepStub = v1::Upkeep::Stub;

absl::StatusOr<v1::Machine> Upkeep::Cordon(const std::string& machine, const std::string& reason,
                                           const Cancellation& cancellation) {
  v1::CordonRequest request;
  request.set_machine(machine);
  request.set_reason(reason);
  return Call(transport_, &UpkeepStub::CordonMachine, request, cancellation);
}

absl::StatusOr<v1::Machine> Upkeep::Uncordon(const std::string& machine,
                                             const Cancellation& cancellation) {
  v1::UncordonRequest request;
  request.set_machine(machine);
  return Call(transport_, &UpkeepStub::UncordonMachine, request, cancellation);
}

absl::StatusOr<v1::DrainReport> Upkeep::Drain(const v1::DrainRequest& request,
                                              const OnEvent& on_event,
                                              const Cancellation& cancellation) {
  v1::DrainReport report;
  google::protobuf::RepeatedPtrField<v1::DrainReport::Entry> foreseen;
  const auto note = [&](const v1::DrainEvent& event) {
    if (event.has_plan()) {
      report = event.plan();
      foreseen.MergeFrom(event.plan().moved());
    }
    if (event.has_result()) report = event.result();
    if (on_event) on_event(event);
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(ReadAll(transport_, &UpkeepStub::DrainMachine, request, note, cancellation,
                             Tries::kEachConnection));
  // A machine that takes over the drain does not know what was moved before, so those moves are
  // added from the plans.
  for (v1::DrainReport::Entry& entry : foreseen) {
    const auto same = [&](const v1::DrainReport::Entry& other) {
      return other.project() == entry.project() && other.service() == entry.service() &&
             other.slot() == entry.slot();
    };
    if (absl::c_any_of(report.moved(), same) || absl::c_any_of(report.left(), same) ||
        absl::c_any_of(report.failed(), same))
      continue;
    entry.set_detail("see: uc ps");
    *report.add_moved() = entry;
  }
  return report;
}

absl::StatusOr<v1::RebalanceResponse> Upkeep::ProposeRebalance(const std::string& project,
                                                               const Cancellation& cancellation) {
  v1::RebalanceRequest request;
  request.set_project(project);
  return Call(transport_, &UpkeepStub::ProposeRebalance, request, cancellation);
}

absl::StatusOr<v1::Policy> Upkeep::SetPolicy(const v1::Policy& changes,
                                             const Cancellation& cancellation) {
  return Call(transport_, &UpkeepStub::SetPolicy, changes, cancellation);
}

}  // namespace uc
