// Formats a plan and its outcome for people.
#pragma once

#include <string>

#include "tools/uc/output/text.h"

namespace uc::cli {

// `cluster` says where the plan would run.
std::string FormatPlan(const v1::Plan& plan, const std::string& cluster, const Style& style);

// Returns the service's name, and a line for each of its `fields`.
std::string FormatFields(const v1::ServiceChange& change, const Style& style);

// Says what was committed, and lists the URLs of the plan's services.
std::string FormatSuccess(const v1::Plan& plan, const v1::Outcome& outcome, const Style& style);

// Says what failed, with its last output, what stands now, and what to do next.
std::string FormatFailure(const v1::Outcome& outcome, const Style& style);

}  // namespace uc::cli
