#pragma once

#include "machine/containers/streams/stream_call.h"
#include "machine/server/daemon/member.h"

namespace uc {

// Does the task StreamStart.OneOff on this machine.
absl::StatusOr<v1::StreamEnd> RunOneOff(Member& member, StreamCall& call);

}  // namespace uc
