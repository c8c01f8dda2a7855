// Runs the one-off containers of `uc job run`, and of scheduled jobs.
#pragma once

#include "machine/containers/replicas/one_off.h"
#include "machine/containers/streams/stream_call.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

// Runs the task StreamStart.OneOff on this machine, and returns when its container has ended.
absl::StatusOr<v1::StreamEnd> RunOneOff(Member& member, streams::StreamCall& call);

// Starts the container of a job's run, unless an earlier daemon has, and waits for its end. The
// container stays.
absl::StatusOr<replicas::OneOff::ExitResult> RunDetached(Member& member, const v1::TaskName& job,
                                                         const v1::TaskRun& run,
                                                         const Cancellation& cancellation);

absl::Status FetchImageOf(Member& member, const v1::ServiceSpec& spec,
                          const Cancellation& cancellation);

}  // namespace uc::daemon
