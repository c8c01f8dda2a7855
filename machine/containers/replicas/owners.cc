#include "machine/containers/replicas/owners.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "machine/containers/replicas/replica_state.h"
#include "resolver/joins.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

void MountVolumesOf(const Owner& owner, const docker::ContainerInfo& container,
                    v1::ContainerSpec& spec) {
  for (const v1::Mount& volume : container.volumes) {
    const auto covers = [&](const v1::Mount& own) {
      return CleanPath(own.target()) == CleanPath(volume.target());
    };
    // ContainerBuilder keeps its own mounts under /.uc.
    if (IsWithin(volume.target(), "/.uc") || std::ranges::any_of(spec.mounts(), covers)) continue;
    v1::Mount& mount = *spec.add_mounts() = volume;
    mount.set_read_only(volume.read_only() || owner.join.read_only());
    mount.mutable_volume()->set_no_copy(true);
  }
}

}  // namespace

const v1::LocalReplica* FindOwner(const v1::Join& join, const v1::Replica& joiner,
                                  const std::vector<v1::LocalReplica>& records) {
  const auto rank = [&](const v1::LocalReplica& one) {
    return std::tuple(one.end() != v1::LocalReplica::END_FAILED,
                      one.goal() == v1::LocalReplica::GOAL_RUN,
                      one.replica().slot() == joiner.slot(), one.replica().revision());
  };
  const v1::LocalReplica* best = nullptr;
  for (const v1::LocalReplica& record : records) {
    const v1::Replica& replica = record.replica();
    if (replica.name() == join.replica()) return &record;
    if (!join.replica().empty() || replica.project() != joiner.project() ||
        replica.service() != join.service() || replica.role() > v1::Replica::ROLE_JOB)
      continue;
    if (best == nullptr || rank(record) > rank(*best)) best = &record;
  }
  return best;
}

bool IsExpectedToRun(const v1::LocalReplica& record) {
  if (record.goal() != v1::LocalReplica::GOAL_RUN) return false;
  if (record.has_suspension()) return record.suspension().restart();
  return record.end() == v1::LocalReplica::END_UNSPECIFIED;
}

const Owner* OwnerWithoutContainer(const Owners& owners) {
  const auto found = std::ranges::find_if(owners, [](const Owner& one) { return !one.container; });
  return found == owners.end() ? nullptr : &*found;
}

const Owner* OwnerNotRunning(const Owners& owners) {
  const auto found = std::ranges::find_if(owners, [](const Owner& one) {
    return SharesNamespace(one.join) && !(one.container && one.container->running);
  });
  return found == owners.end() ? nullptr : &*found;
}

std::string DescribeAbsence(const v1::Join& join) {
  return absl::StrCat("it shares ", DescribeShared(join), " of ", join.service(),
                      SharesNamespace(join)
                          ? ", which is not running; see: uc ps "
                          : ", which has no container; to make one: uc deploy --recreate ",
                      join.service());
}

std::string JoinedContainers(const Owners& owners) {
  std::string ids;
  for (const Owner& owner : owners) {
    if (SharesNamespace(owner.join) && owner.container)
      absl::StrAppend(&ids, owner.container->id, " ");
  }
  return ids;
}

std::string JoinedRuns(const Owners& owners) {
  std::string runs;
  for (const Owner& owner : owners) {
    if (SharesNamespace(owner.join) && owner.container && owner.container->running)
      absl::StrAppend(&runs, RunId(*owner.container), " ");
  }
  return runs;
}

void JoinOwners(const Owners& owners, v1::ContainerSpec& spec) {
  for (const Owner& owner : owners) {
    if (!owner.container) continue;
    const std::string mode = "container:" + owner.container->id;
    if (owner.join.network()) spec.set_network_mode(mode);
    if (owner.join.pid()) spec.set_pid(mode);
    if (owner.join.ipc()) spec.set_ipc(mode);
    if (owner.join.volumes()) MountVolumesOf(owner, *owner.container, spec);
  }
}

}  // namespace uc::replicas
