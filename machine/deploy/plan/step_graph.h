// Turns the operations on replicas into the graph of steps that a rollout runs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

struct StepOptions {
  // If false, the stage ends with neither a commit nor a settle step, and removes no container.
  bool finalize = true;
  // The name of a replica whose container is not removed, so that its output can be read.
  std::string keep_replica;
};

struct StepGraph {
  std::vector<v1::Step> steps;
  // The services that have a serving replica stopped before another takes its place.
  std::set<std::string> interrupted;
};

// Expands the services' operations into steps, each with the steps that it waits for.
//
// Every image is fetched before any container changes. Services proceed in parallel, except where
// service_order.h makes one wait. Within a service, the job or hook runs first, replicas are
// replaced a batch at a time, and surplus replicas stop once the new ones serve. Then comes the
// commit, and after it the removal of the stopped containers.
StepGraph MakeSteps(const std::vector<ServicePlan>& services, const Scheduler& scheduler,
                    const StepOptions& options = {});

}  // namespace uc::plan
