#include "machine/deploy/plan/pre_start.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/job_placement.h"

namespace uc::plan {
namespace {

std::string StepId(const std::string& service, uint32_t step) {
  return absl::StrCat(service, "/pre_start/", step);
}

std::string StepRunId(const std::string& service, uint32_t step, uint32_t slot,
                      const std::string& machine_id) {
  return absl::StrCat(StepId(service, step), "/", slot, "/", machine_id);
}

std::vector<uint32_t> SharedStepsOf(const v1::ServiceSpec* spec) {
  std::vector<uint32_t> numbers;
  for (int index = 0; spec != nullptr && index < spec->container().pre_start_size(); ++index) {
    if (!spec->container().pre_start(index).per_replica()) numbers.push_back(index + 1);
  }
  return numbers;
}

}  // namespace

std::string JobId(const v1::Replica& replica) {
  return replica.pre_start_step() == 0 ? replica.service()
                                       : StepId(replica.service(), replica.pre_start_step());
}

void RecordJobDone(const v1::Replica& replica,
                   google::protobuf::RepeatedPtrField<std::string>& jobs_done) {
  const auto add = [&](const std::string& id) {
    if (std::ranges::count(jobs_done, id) == 0) *jobs_done.Add() = id;
  };
  add(JobId(replica));
  if (const uint32_t step = replica.pre_start_step(); step != 0)
    add(StepRunId(replica.service(), step, replica.slot(), replica.machine_id()));
}

std::string DescribeHook(const v1::Replica& replica) {
  return replica.pre_start_step() == 0
             ? "the x-pre_deploy of " + replica.service()
             : absl::StrCat("pre_start step ", replica.pre_start_step(), " of ", replica.service());
}

void PlanSharedSteps(ServicePlan& service, bool new_version, const ClusterState& observed) {
  const auto is_routed = [](const ObservedReplica& one) {
    return one.replica.phase() == v1::Replica::PHASE_ROUTED;
  };
  if (!new_version && std::ranges::any_of(ReplicasOf(observed, service.desired->name), is_routed))
    return;
  for (const uint32_t step : SharedStepsOf(service.desired->spec)) service.shared_steps[step] = {};
}

absl::Status ResumeSharedSteps(ServicePlan& service, const std::set<std::string>& pending_jobs,
                               const DesiredState& desired) {
  for (const uint32_t step : SharedStepsOf(service.desired->spec)) {
    if (!pending_jobs.contains(StepId(service.desired->name, step))) continue;
    UC_ASSIGN_OR_RETURN(service.shared_steps[step], TakeBegunJob(service, step, desired));
  }
  return absl::OkStatus();
}

std::vector<uint32_t> StepsBefore(const ServicePlan& service, const ReplicaOp& op,
                                  const DesiredState& desired) {
  std::vector<uint32_t> numbers;
  if (op.reused != nullptr) return numbers;
  uint32_t number = 0;
  for (const v1::Hook& step : service.desired->spec->container().pre_start()) {
    ++number;
    const std::string run = StepRunId(service.desired->name, number, op.slot, op.machine->id);
    if (step.per_replica() ? !desired.jobs_done.contains(run)
                           : service.shared_steps.contains(number))
      numbers.push_back(number);
  }
  return numbers;
}

}  // namespace uc::plan
