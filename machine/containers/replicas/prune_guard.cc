#include "machine/containers/replicas/prune_guard.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/docker/anchor_names.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A rollout changes several things in a row, and each new set of volumes costs a container.
constexpr absl::Duration kGuardSettleTime = absl::Milliseconds(100);
constexpr absl::Duration kGuardRetryDelay = absl::Seconds(10);
constexpr absl::Duration kGuardWatchTime = absl::Minutes(1);

}  // namespace

DeployedVolumes DeployedVolumes::In(const store::ClusterView& view, const std::string& machine_id) {
  DeployedVolumes volumes;
  const auto add = [&](const std::string& project, uint64_t revision, const std::string& service) {
    const v1::ServiceSpec& spec = view.specs.Get(store::keys::SpecId(project, revision, service));
    for (const std::string& volume : NamedVolumes(spec.container())) volumes.named.insert(volume);
    volumes.prefixes.insert(absl::StrCat(project, ".", service, "."));
  };
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [service, revision] : head.value.services()) add(project, revision, service);
  }
  for (const auto& [name, row] : view.replicas.rows) {
    const v1::Replica& replica = row.value;
    if (replica.machine_id() == machine_id)
      add(replica.project(), replica.revision(), replica.service());
  }
  return volumes;
}

bool DeployedVolumes::Contains(const std::string& volume) const {
  if (named.contains(volume)) return true;
  // An anonymous volume is PROJECT.SERVICE.SLOT.PATH, with no dot in PATH.
  const size_t last_dot = volume.rfind('.');
  if (last_dot == std::string::npos || last_dot == 0) return false;
  const size_t slot = volume.rfind('.', last_dot - 1) + 1;
  return absl::ascii_isdigit(volume[slot]) && prefixes.contains(volume.substr(0, slot));
}

PruneGuard::PruneGuard(docker::Engine& engine, store::Mirror& mirror, Options options)
    : engine_(engine),
      mirror_(mirror),
      options_(std::move(options)),
      protector_([this](const Cancellation& stopping) { return ProtectVolumes(stopping); }),
      anchor_watcher_([this](const Cancellation& stopping) { return WatchAnchor(stopping); }),
      network_watcher_([this](const Cancellation& stopping) { return WatchNetwork(stopping); }),
      changes_(mirror, {store::keys::kProjects, store::keys::kStatuses + options_.machine_id + "/"},
               [this] { protector_.Wake(); }) {}

absl::Duration PruneGuard::ProtectVolumes(const Cancellation& stopping) {
  if (!stopping.Sleep(kGuardSettleTime)) return absl::InfiniteDuration();
  DeployedVolumes deployed = mirror_.Read([&](const store::ClusterView& view) {
    return DeployedVolumes::In(view, options_.machine_id);
  });
  std::set<std::string> in_use = options_.volumes_in_use();
  if (!stale_.exchange(false) && deployed == deployed_ && in_use == in_use_)
    return absl::InfiniteDuration();
  deployed_ = std::move(deployed);
  in_use_ = std::move(in_use);
  const absl::Status status = Protect();
  if (status.ok()) return absl::InfiniteDuration();
  stale_ = true;
  if (IsTransient(status)) return absl::Seconds(1);
  LogIfError("protecting volumes from a prune", status);
  // An anchor container that cannot start causes events. The pause is a sleep, so that those events
  // do not cut it short.
  stopping.Sleep(kGuardRetryDelay);
  return absl::ZeroDuration();
}

absl::Status PruneGuard::Protect() const {
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, engine_.ListVolumes());
  std::set<std::string> names;
  for (const docker::Engine::Volume& volume : volumes) {
    if (in_use_.contains(volume.name()) || deployed_.Contains(volume.name()))
      names.insert(volume.name());
  }
  return engine_.ProtectVolumes(names);
}

absl::Duration PruneGuard::WatchAnchor(const Cancellation& stopping) {
  const auto recheck = [this](const std::string& /*container*/) {
    stale_ = true;
    protector_.Wake();
  };
  const absl::Status ended = engine_.WatchContainers(docker::kAnchorLabel, absl::Now(),
                                                     kGuardWatchTime, recheck, stopping);
  // This extra pass also finds a volume that someone has created or imported meanwhile.
  recheck("");
  return absl::IsDeadlineExceeded(ended) ? absl::ZeroDuration() : absl::Seconds(1);
}

absl::Duration PruneGuard::WatchNetwork(const Cancellation& stopping) {
  if (!engine_.AwaitNetworkRemoval(options_.network.name, stopping).ok())
    return absl::Milliseconds(500);
  const absl::Status made = engine_.EnsureNetwork(options_.network);
  LogIfError("making the Docker network " + options_.network.name, made);
  if (!made.ok()) return absl::Seconds(1);
  options_.on_network_created();
  return absl::ZeroDuration();
}

}  // namespace uc::replicas
