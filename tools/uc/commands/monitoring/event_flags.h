// The flags that select events, which `uc events` and `uc webhook add` share.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/event.pb.h"

namespace uc::cli {

struct EventFlags {
  Words projects;
  Words services;
  Words machines;
  Words kinds;
  v1::EventStart since;
};

void DeclareEventFlags(Syntax command, EventFlags& flags, const std::string& since_help);

// Fails if --kind names an unknown kind.
absl::StatusOr<v1::EventSelector> SelectorOf(const EventFlags& flags);

}  // namespace uc::cli
