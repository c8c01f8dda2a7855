#pragma once

#include "machine/daemon/member.h"
#include "machine/streams/stream_call.h"

namespace uc {

// Does the task StreamStart.OneOff on this machine.
absl::StatusOr<v1::StreamEnd> RunOneOff(Member& member, StreamCall& call);

}  // namespace uc
