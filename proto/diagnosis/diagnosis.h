// Finds what is wrong with a cluster, and what to do about it. docs/reference/monitoring.md gives
// the rules.
#pragma once

#include <string>
#include <vector>

#include "uc/v1/monitor.pb.h"

namespace uc {

struct Finding {
  // A fixed word, such as "no_quorum" or "crash_loop". The docs list the kinds.
  std::string kind;
  // A machine, SERVICE.PROJECT, PROJECT/REVISION or a hostname. It is empty for the whole cluster.
  std::string subject;
  // The message may include text from a container or from another program.
  std::string message;
  // The next step: a phrase such as "See its output", and the command that does so.
  std::string advice;
  std::string command;
};

struct Diagnosis {
  // The findings that need action, with causes before their effects. If there are none, all is
  // well.
  std::vector<Finding> problems;
  // The findings that are worth knowing, but are not faults.
  std::vector<Finding> notes;
};

// This is a pure function: it takes even the current time from the report.
Diagnosis Diagnose(const v1::ClusterReport& report);

}  // namespace uc
