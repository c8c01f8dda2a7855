#include "machine/containers/replicas/restart_policy.h"

#include <algorithm>

#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// After a run shorter than the window, a restart waits, twice as long each time in a row.
constexpr absl::Duration kFirstRestartDelay = absl::Milliseconds(200);
constexpr absl::Duration kMaxRestartDelay = absl::Seconds(30);
constexpr absl::Duration kDefaultRestartWindow = absl::Seconds(10);
// While a rollout waits for the replica of a new service, its restarts come at least this often.
constexpr absl::Duration kMaxAwaitedRestartDelay = absl::Seconds(5);
// A rollout that has not asked for this long no longer waits.
constexpr absl::Duration kAwaitedFor = absl::Seconds(10);

}  // namespace

bool HasCompleted(const ReplicaState& state, const docker::ContainerInfo& container,
                  absl::Time now) {
  const v1::LocalReplica& record = state.record;
  if (container.exit_code != 0) return false;
  if (IsOnFirstRun(record) && IsMeantToServe(record)) return false;
  if (!RestartsAfter(record.runtime_spec().restart(), 0)) return true;
  // A task may listen too, so that counts against it only after its monitor period.
  return record.replica().may_complete() &&
         (!record.serves() || now < state.first_ready_at + MonitorPeriod(container));
}

bool RestartsAfter(const v1::RestartPolicy& policy, int exit_code) {
  return policy.condition() == v1::RestartPolicy::CONDITION_ALWAYS ||
         (policy.condition() == v1::RestartPolicy::CONDITION_ON_FAILURE && exit_code != 0);
}

bool HasLasted(const v1::LocalReplica& record, const docker::ContainerInfo& container,
               absl::Time now) {
  const v1::RestartPolicy& policy = record.runtime_spec().restart();
  const bool was_unhealthy = record.stopping_run() == RunId(container);
  absl::Duration steady = policy.has_window() ? FromProto(policy.window()) : kDefaultRestartWindow;
  // The time that it takes to find a run unhealthy, and to stop it, is no credit to that run.
  if (was_unhealthy) steady += ReadinessTimeout(container) + StopGracePeriod(record.runtime_spec());
  return now - container.started_at.value_or(now) >= steady &&
         (!was_unhealthy || record.ready_run() == RunId(container));
}

absl::Duration RestartDelay(const ReplicaState& state, absl::Time now) {
  const uint32_t attempts = state.run.attempts;
  const absl::Duration back_off = attempts == 0
                                      ? absl::ZeroDuration()
                                      : kFirstRestartDelay * (1 << std::min(attempts - 1, 10U));
  const absl::Duration longest =
      now < state.awaited_at + kAwaitedFor ? kMaxAwaitedRestartDelay : kMaxRestartDelay;
  return std::max(FromProto(state.record.runtime_spec().restart().delay()),
                  std::min(back_off, longest));
}

}  // namespace uc::replicas
