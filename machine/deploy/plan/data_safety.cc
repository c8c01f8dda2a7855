#include "machine/deploy/plan/data_safety.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/deploy/plan/scheduler.h"
#include "proto/project_files.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

// Returns the names of the other projects that were deployed from the same files.
std::vector<std::string> FormerProjectNames(const v1::Deployment& deployment,
                                            const ClusterState& observed) {
  std::vector<std::string> names;
  for (const auto& [project, origin] : observed.origins) {
    if (!origin.empty() && origin == deployment.origin() && project != deployment.project())
      names.push_back(project);
  }
  return names;
}

absl::Status VolumeLeftBehindError(const v1::Deployment& deployment, const std::string& project,
                                   const std::string& volume, const ClusterState& observed) {
  return absl::FailedPreconditionError(absl::StrCat(
      "these files were deployed as the project ", project, ", whose volume ", volume,
      " would be left behind on ", JoinMachineNames(observed.volumes.at(volume)),
      "\nTo keep that project, write `name: ", project, "` at the top of the Compose file",
      "\nTo deploy a second one, with empty volumes: uc deploy --project-name ",
      deployment.project()));
}

// Checks a mount of a volume that no machine holds: fails unless it is right to create the volume.
absl::Status CheckMissingVolume(const v1::Deployment& deployment, const v1::Mount& mount,
                                const ClusterState& observed) {
  const std::string& volume = mount.source();
  if (mount.volume().external()) {
    return absl::NotFoundError(absl::StrCat("no machine has the external volume ", volume,
                                            "; make it with: uc volume create ", volume,
                                            " -m MACHINE"));
  }
  if (mount.has_files() && !HasArchive(mount.files()) && !mount.files().digest().empty()) {
    const std::string path = ShellQuote(mount.files().path());
    return absl::FailedPreconditionError(
        absl::StrCat(path,
                     " is too large to be sent with a deploy, or cannot be read; fill its volume "
                     "first, as a user who can read it: ",
                     mount.files().single_file() ? "tar -c --transform 's/.*/file/' " + path
                                                 : "tar -C " + path + " -c .",
                     " | uc volume import ", volume, " -m MACHINE"));
  }
  const std::string empty =
      absl::StrCat("\nTo go on with an empty one: uc volume create ", volume, " -m MACHINE");
  const std::string& key = mount.volume().short_name();
  if (!key.empty() && key != volume && observed.volumes.contains(key)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "no machine has the volume ", volume, ", but ", JoinMachineNames(observed.volumes.at(key)),
        " has one called ", key, "\nTo use that, give the volume `name: ", key, "`", empty));
  }
  const std::string prefix = deployment.project() + "_";
  if (!absl::StartsWith(volume, prefix)) return absl::OkStatus();
  for (const std::string& project : FormerProjectNames(deployment, observed)) {
    const std::string theirs = absl::StrCat(project, "_", volume.substr(prefix.size()));
    if (observed.volumes.contains(theirs))
      return VolumeLeftBehindError(deployment, project, theirs, observed);
  }
  return absl::OkStatus();
}

// Refuses a new service that has slot volumes under a former name of the project.
absl::Status CheckSlotVolumes(const v1::Deployment& deployment, const DesiredService& service,
                              const ClusterState& observed) {
  if (service.previous != nullptr) return absl::OkStatus();
  for (const std::string& project : FormerProjectNames(deployment, observed)) {
    const std::vector<std::string> theirs = SlotVolumes(observed.volumes, project, service.name, 1);
    if (!theirs.empty())
      return VolumeLeftBehindError(deployment, project, theirs.front(), observed);
  }
  return absl::OkStatus();
}

// Refuses to choose between volumes of one name on two machines. They hold different data, and only
// the user knows which is meant.
absl::Status CheckOneHolder(const DesiredService& service, const ClusterState& observed) {
  const v1::ServiceSpec& spec = *service.spec;
  if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL || spec.replicas() > 1) return absl::OkStatus();
  for (const std::string& volume : WritableDataOf(spec.container())) {
    const auto holders = observed.volumes.find(volume);
    const auto has_it = [&](const ObservedReplica& one) {
      return WritableDataOf(one).contains(volume);
    };
    if (holders == observed.volumes.end() ||
        std::ranges::any_of(ReplicasOf(observed, service.name), has_it))
      continue;
    const auto candidate = [&](const ObservedMachine& machine) {
      return holders->second.contains(machine.id) && !machine.evicted &&
             WhyExcluded(spec.placement(), machine).empty();
    };
    if (std::ranges::count_if(observed.machines, candidate) < 2) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(JoinMachineNames(observed.volumes.at(volume)), " each have a volume ", volume,
                     "; say in x-machines which is meant, or remove the other: uc volume rm ",
                     volume, " -m MACHINE"));
  }
  return absl::OkStatus();
}

// Refuses a new service that would write to an orphan's volume. Most likely the service was renamed
// in the files, and still runs under its old name.
absl::Status CheckOrphans(const std::set<std::string>& orphans, const DesiredService& service,
                          const ClusterState& observed) {
  if (orphans.empty() || service.previous != nullptr) return absl::OkStatus();
  for (const auto& [name, spec] : observed.committed) {
    if (!orphans.contains(name) || spec.mode() == v1::ServiceSpec::MODE_JOB) continue;
    const std::string data = FirstSharedData(WritableDataOf(spec.container()),
                                             WritableDataOf(service.spec->container()));
    if (data.empty() || data.front() == '/') continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "the volume ", data, " is in use by ", name, ", which is no longer in the project's files",
        "\nTo stop that service before this one starts, deploy with --remove-orphans"));
  }
  return absl::OkStatus();
}

}  // namespace

std::set<std::string> WritableDataOf(const v1::ContainerSpec& container) {
  std::set<std::string> data;
  for (const v1::Mount& mount : container.mounts()) {
    const bool socket =
        mount.type() == v1::Mount::TYPE_BIND && absl::EndsWith(mount.source(), ".sock");
    const bool system = mount.type() == v1::Mount::TYPE_BIND && !CreatesMachineAffinity(mount) &&
                        !mount.bind().everywhere();
    if (HoldsData(mount) && !mount.source().empty() && !socket && !system)
      data.insert(mount.source());
  }
  return data;
}

std::set<std::string> WritableDataOf(const ObservedReplica& replica) {
  std::set<std::string> data = WritableDataOf(*replica.container);
  data.insert(replica.writable_volumes.begin(), replica.writable_volumes.end());
  return data;
}

std::string FirstSharedData(const std::set<std::string>& a, const std::set<std::string>& b) {
  const auto found = std::ranges::find_if(a, [&](const auto& one) { return b.contains(one); });
  return found == a.end() ? "" : *found;
}

bool IsAnonymous(const v1::Mount& mount) { return HoldsData(mount) && mount.source().empty(); }

bool HasSlotVolume(const ObservedReplica& replica) {
  return std::ranges::any_of(replica.container->mounts(), IsAnonymous) ||
         WritableDataOf(replica).size() > WritableDataOf(*replica.container).size();
}

std::vector<std::string> SlotVolumes(const VolumeHolders& volumes, const std::string& project,
                                     const std::string& service, uint32_t slot) {
  const std::string prefix = SlotVolumePrefix(project, service, slot);
  std::vector<std::string> names;
  for (auto volume = volumes.lower_bound(prefix);
       volume != volumes.end() && absl::StartsWith(volume->first, prefix); ++volume) {
    if (volume->first.find('.', prefix.size()) == std::string::npos) names.push_back(volume->first);
  }
  return names;
}

std::map<uint32_t, std::vector<std::string>> SlotVolumesInUse(const VolumeHolders& volumes,
                                                              const std::string& project,
                                                              const v1::ServiceSpec& spec) {
  const std::string prefix = absl::StrCat(project, ".", spec.name(), ".");
  std::map<uint32_t, std::vector<std::string>> by_slot;
  for (auto entry = volumes.lower_bound(prefix);
       entry != volumes.end() && absl::StartsWith(entry->first, prefix); ++entry) {
    const std::string& volume = entry->first;
    const std::vector<std::string> parts = absl::StrSplit(volume.substr(prefix.size()), '.');
    uint32_t slot = 0;
    if (parts.size() != 2 || !absl::SimpleAtoi(parts[0], &slot) || slot == 0) continue;
    const auto replaces = [&](const v1::Mount& mount) {
      const bool anonymous = mount.type() == v1::Mount::TYPE_VOLUME && mount.source().empty();
      return !anonymous && SlotVolumeName(project, spec.name(), slot, mount.target()) == volume;
    };
    if (std::ranges::none_of(spec.container().mounts(), replaces)) by_slot[slot].push_back(volume);
  }
  return by_slot;
}

std::string JoinMachineNames(const std::map<std::string, std::string>& machines) {
  std::set<std::string> names;
  for (const auto& [id, name] : machines) names.insert(name);
  return absl::StrJoin(names, " and ");
}

absl::Status CheckVolumes(const v1::Deployment& deployment, const DesiredState& desired,
                          const std::set<std::string>& orphans, const ClusterState& observed) {
  for (const auto& [name, service] : desired.services) {
    if (service.spec == nullptr) continue;
    absl::Status status = CheckOrphans(orphans, service, observed);
    status.Update(CheckSlotVolumes(deployment, service, observed));
    status.Update(CheckOneHolder(service, observed));
    for (const v1::Mount& mount : service.spec->container().mounts()) {
      if (mount.type() != v1::Mount::TYPE_VOLUME || mount.source().empty()) continue;
      // Only the mount of a local path's whole volume carries the files, so the other mounts need
      // no check.
      if (!mount.local().subpath().empty() || mount.local().nested()) continue;
      if (observed.volumes.contains(mount.source())) continue;
      status.Update(CheckMissingVolume(deployment, mount, observed));
    }
    UC_RETURN_IF_ERROR(Annotate(status, "service " + name));
  }
  return absl::OkStatus();
}

absl::Status CheckNoneVanished(const std::string& project, const ServicePlan& service,
                               const ClusterState& observed) {
  // The rollout that is under way may have made a volume since its machine answered.
  if (service.desired->spec == nullptr || observed.vanished_volumes.empty() ||
      observed.rollout_open)
    return absl::OkStatus();
  const v1::ServiceSpec& spec = *service.desired->spec;
  auto by_slot = SlotVolumesInUse(observed.vanished_volumes, project, spec);
  std::vector<ReplicaOp> starts = service.ops;
  std::erase_if(starts, std::not_fn(&ReplicaOp::Starts));
  if (service.job) starts.push_back(*service.job);
  for (const ReplicaOp& op : starts) {
    std::vector<std::string> volumes = NamedVolumes(spec.container());
    volumes.insert(volumes.end(), by_slot[op.slot].begin(), by_slot[op.slot].end());
    for (const std::string& volume : volumes) {
      const auto had = observed.vanished_volumes.find(volume);
      if (had == observed.vanished_volumes.end()) continue;
      const bool here = had->second.contains(op.machine->id);
      if (!here && observed.volumes.contains(volume)) continue;
      const std::string where =
          absl::StrCat(volume, " -m ", here ? op.machine->name : had->second.begin()->second);
      return absl::FailedPreconditionError(absl::StrCat(
          "service ", spec.name(), ": the volume ", volume, " was on ",
          JoinMachineNames(observed.vanished_volumes.at(volume)),
          ", and has been deleted there without uc", "\nTo restore it: uc volume import ", where,
          " < FILE.tar", "\nTo go on with a new one: uc volume rm ", where));
    }
  }
  return absl::OkStatus();
}

std::string DataAtRisk(const ServicePlan& service, const ClusterState& observed) {
  const DesiredService& desired = *service.desired;
  for (const ReplicaOp& op : service.ops) {
    if (!op.Starts()) continue;
    // A reused replica that was never stopped is on that data already.
    if (op.reused != nullptr && op.reused->replica.phase() == v1::Replica::PHASE_DRAINING) continue;
    const std::set<std::string> data = op.reused != nullptr
                                           ? WritableDataOf(*op.reused)
                                           : WritableDataOf(desired.spec->container());
    for (const auto& [name, replicas] : observed.replicas) {
      // The data of a service that was being removed may have passed to another.
      if (data.empty() || (name != desired.name && desired.previous != nullptr)) continue;
      for (const ObservedReplica& other : replicas) {
        // A step of `pre_start` counts as the service's image that it prepares the data for.
        const std::string& image =
            other.replica.pre_start_step() == 0 ? other.replica.image() : other.container->image();
        if (other.committed || !other.may_have_run ||
            other.replica.machine_id() != op.machine->id ||
            image == desired.spec->container().image()) {
          continue;
        }
        if (std::string shared = FirstSharedData(data, WritableDataOf(other)); !shared.empty())
          return shared;
      }
    }
  }
  return "";
}

}  // namespace uc::plan
