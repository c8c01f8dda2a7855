// A plan and its outcome, for people to read.
#pragma once

#include <string>

#include "tools/uc/output/text.h"
#include "uc/v1/plan.pb.h"

namespace uc::cli {

// `cluster` says where the plan would run.
std::string FormatPlan(const v1::Plan& plan, const std::string& cluster, const Style& style);

// The service's name, and a line for each of its `fields`.
std::string FormatFields(const v1::ServiceChange& change, const Style& style);

// What was committed, and the URLs at which the plan's services answer.
std::string FormatSuccess(const v1::Plan& plan, const v1::Outcome& outcome, const Style& style);

// What failed, its last output, what stands, and what to do next.
std::string FormatFailure(const v1::Outcome& outcome, const Style& style);

}  // namespace uc::cli
