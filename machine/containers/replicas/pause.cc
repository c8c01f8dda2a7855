#include "machine/containers/replicas/pause.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/pipes.h"
#include "base/status.h"
#include "machine/containers/replicas/freezer.h"

namespace uc::replicas {
namespace {

// $1 is the limit in seconds, $2 the word that thaws, and $3 the file that takes it.
constexpr char kThawScript[] =
    R"sh(trap '' TERM HUP INT; timeout -s KILL "$1" cat; echo "$2" >"$3")sh";
constexpr absl::Duration kFreezeTimeout = absl::Seconds(10);
// The guard leaves the daemon this long to end a pause that has reached its limit.
constexpr absl::Duration kGuardMargin = absl::Seconds(5);

}  // namespace

absl::StatusOr<std::map<std::string, docker::ContainerInfo>> Pause::WritersOf(
    const ReplicaHost& host, const std::set<std::string>& volumes) {
  std::map<std::string, docker::ContainerInfo> writers;
  for (const std::shared_ptr<Controller>& controller : host.Controllers()) {
    const v1::LocalReplica record = controller->record();
    if (std::ranges::find_first_of(record.writable_volumes(), volumes) ==
        record.writable_volumes().end())
      continue;
    absl::StatusOr<docker::ContainerInfo> found = host.engine_.InspectContainer(controller->name());
    if (absl::IsNotFound(found.status())) continue;
    UC_ASSIGN_OR_RETURN(writers[controller->name()], std::move(found));
  }
  return writers;
}

absl::StatusOr<std::unique_ptr<Pause>> Pause::Begin(ReplicaHost& host,
                                                    std::set<std::string> volumes,
                                                    absl::Duration limit) {
  std::unique_ptr<Pause> pause(new Pause(host, std::move(volumes)));
  UC_ASSIGN_OR_RETURN(const auto writers, WritersOf(host, pause->volumes_));
  for (const auto& [name, container] : writers) {
    if (container.running)
      UC_RETURN_IF_ERROR(Annotate(pause->Freeze(name, container, limit), "pausing " + name));
  }
  return pause;
}

absl::Status Pause::Freeze(const std::string& name, const docker::ContainerInfo& container,
                           absl::Duration limit) {
  const std::optional<Freezer> freezer = Freezer::Of(container.pid, container.id);
  std::shared_ptr<Controller> controller = host_.Find(name);
  if (!freezer || controller == nullptr) return absl::AbortedError("its cgroup cannot be found");
  // Whoever has paused the container is to end that.
  if (freezer->IsFrozen()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(Pipe pipe, Pipe::Open());
  UC_ASSIGN_OR_RETURN(
      Child guard, Child::Spawn({.argv = {"sh", "-c", kThawScript, "uc-thaw",
                                          absl::StrCat(absl::ToInt64Seconds(limit + kGuardMargin)),
                                          freezer->thaw_word(), freezer->control()},
                                 .stdin_fd = pipe.reader.get(),
                                 .new_session = true}));
  controller->SetPausedUntil(absl::Now() + limit + kGuardMargin);
  frozen_.push_back({std::move(controller), std::move(pipe.writer), std::move(guard)});
  // With version 1 of cgroups, a freeze may have to be asked for again.
  for (const absl::Time deadline = absl::Now() + std::min(limit, kFreezeTimeout);
       absl::Now() < deadline; absl::SleepFor(absl::Milliseconds(5))) {
    const Fd control(open(freezer->control().c_str(), O_WRONLY | O_CLOEXEC));
    if (!control.valid()) return absl::AbortedError(ErrnoError(freezer->control()).message());
    UC_RETURN_IF_ERROR(WriteAll(control.get(), freezer->freeze_word()));
    if (freezer->IsFrozen()) return absl::OkStatus();
  }
  return absl::AbortedError("its processes do not come to a halt");
}

Pause::~Pause() {
  for (Frozen& one : frozen_) one.guard_input.Reset();
  for (Frozen& one : frozen_) {
    one.guard.Wait();
    one.controller->SetPausedUntil(absl::Now());
  }
}

absl::Status Pause::CheckUnbroken() const {
  UC_ASSIGN_OR_RETURN(const auto writers, WritersOf(host_, volumes_));
  for (const auto& [name, container] : writers) {
    const std::optional<Freezer> freezer = Freezer::Of(container.pid, container.id);
    if (container.running ? !freezer || !freezer->IsFrozen() : container.finished_at > began_)
      return absl::AbortedError(name + " ran while its volumes were being copied");
  }
  return absl::OkStatus();
}

}  // namespace uc::replicas
