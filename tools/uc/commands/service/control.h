// Starts, stops or restarts the replicas of services, for the three commands of those names.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::cli {

// Declares the command `name`, which applies `action` to the services that the user names.
Syntax DeclareControl(Syntax parent, const std::string& name, v1::ControlRequest::Action action,
                      const std::string& help);

}  // namespace uc::cli
