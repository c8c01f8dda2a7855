// What is wrong with a cluster, and what to do about it. See docs/reference/monitoring.md.
#pragma once

#include <string>
#include <vector>

#include "uc/v1/monitor.pb.h"

namespace uc {

struct Finding {
  // Such as "no_quorum" or "crash_loop". The docs list them.
  std::string kind;
  // A machine, SERVICE.PROJECT, PROJECT/REVISION or a hostname; or empty for the cluster.
  std::string subject;
  // It may hold text from a container or from another program.
  std::string message;
  // The next step: what leads up to the command, such as "See its output", and the command.
  std::string advice;
  std::string command;
};

struct Diagnosis {
  // What needs someone, the causes before their effects. None means that all is well.
  std::vector<Finding> problems;
  // What is worth knowing, and is no fault.
  std::vector<Finding> notes;
};

// A pure function: even the time is the report's.
Diagnosis Diagnose(const v1::ClusterReport& report);

}  // namespace uc
