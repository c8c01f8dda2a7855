// Finds the runs of jobs, and prints their output.
#pragma once

#include <functional>

#include "client/tasks.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// The arguments that name one run.
struct RunArguments {
  std::string job;
  uint64_t number = 0;
  std::string project;
};

void DeclareRunArguments(Syntax command, RunArguments& arguments, const std::string& number_help);

// Connects, and finds the job that NAME[.PROJECT] means.
absl::StatusOr<v1::TaskInfo> FindJob(Session& session, const std::string& project,
                                     const std::string& name);

// Passes a run's output to `print`, and returns the run as it then stands. With `follow`, it goes
// on until the run has ended.
absl::StatusOr<v1::TaskRun> ReadRunOutput(Session& session, const v1::TaskName& job,
                                          v1::TaskRun run, bool follow,
                                          const std::function<void(const v1::LogLine&)>& print);

}  // namespace uc::cli
