#include "machine/containers/replicas/hooks.h"

#include "base/status.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "resolver/traits.h"

namespace uc::replicas {

absl::Status RunHooks(docker::Engine& engine, const std::string& container,
                      const google::protobuf::RepeatedPtrField<v1::Hook>& hooks,
                      const Cancellation& stopping) {
  for (const v1::Hook& hook : hooks) {
    const docker::ExecConfig config = {
        .command = {hook.command().values().begin(), hook.command().values().end()},
        .environment = {hook.environment().begin(), hook.environment().end()},
        .user = hook.user(),
        .working_dir = hook.working_dir(),
        .privileged = hook.privileged(),
        .timeout = hook.has_timeout() ? FromProto(hook.timeout()) : kDefaultHookTimeout};
    const absl::StatusOr<docker::ExecResult> result = engine.Exec(container, config, stopping);
    if (absl::IsDeadlineExceeded(result.status()))
      return absl::UnknownError("took over " + absl::FormatDuration(config.timeout));
    UC_RETURN_IF_ERROR(Annotate(result.status(), "could not run"));
    if (result->exit_code != 0) return absl::UnknownError(Describe(*result));
  }
  return absl::OkStatus();
}

}  // namespace uc::replicas
