// How tasks and their runs are printed.
#pragma once

#include <string>

#include "tools/uc/output/json.h"
#include "uc/v1/task.pb.h"

namespace uc::cli {

Json RunJson(const v1::TaskRun& run);
Json TaskJson(const v1::TaskInfo& task);

// Returns text such as "failed: exited 1".
std::string DescribeRun(const v1::TaskRun& run);

// Returns text such as "3h ago", or "never" for a time that is not set.
std::string AgeOrNever(const google::protobuf::Timestamp& time, absl::Time now);
// Returns text such as "in 3h", "overdue" or "-".
std::string DescribeNext(const v1::TaskInfo& task, absl::Time now);

}  // namespace uc::cli
