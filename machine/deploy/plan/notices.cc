#include "machine/deploy/plan/notices.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/exposure.h"
#include "machine/deploy/plan/outgoing.h"
#include "machine/deploy/plan/suspension.h"
#include "resolver/traits.h"

namespace uc {
namespace {

using Config = v1::RolloutConfig;

// Adds the notices of one service to a plan, and drops repeats.
class Notices {
 public:
  Notices(v1::Plan& plan, std::string service) : plan_(plan), service_(std::move(service)) {}

  template <typename... Parts>
  void Warn(const Parts&... parts) {
    Add(v1::Notice::LEVEL_WARNING, absl::StrCat(parts...));
  }

  template <typename... Parts>
  void Note(const Parts&... parts) {
    Add(v1::Notice::LEVEL_NOTE, absl::StrCat(parts...));
  }

 private:
  void Add(v1::Notice::Level level, const std::string& message) {
    if (!said_.insert(message).second) return;
    v1::Notice& notice = *plan_.add_notices();
    notice.set_level(level);
    notice.set_service(service_);
    notice.set_message(message);
  }

  v1::Plan& plan_;
  const std::string service_;
  std::set<std::string> said_;
};

const v1::Mount* FindVolume(const v1::ServiceSpec* spec, const v1::Mount& like) {
  if (spec == nullptr || like.type() != v1::Mount::TYPE_VOLUME || like.source().empty())
    return nullptr;
  for (const v1::Mount& mount : spec->container().mounts()) {
    if (mount.type() == like.type() && mount.source() == like.source()) return &mount;
  }
  return nullptr;
}

std::string WhyStopFirst(const ServiceMoves& service) {
  const v1::ServiceSpec& spec = *service.aim->spec;
  const auto first = std::ranges::find_if(service.moves, &Move::stop_first);
  if (first == service.moves.end()) return "a port or a volume of its changes hands";
  if (spec.update().order() == Config::ORDER_STOP_FIRST) return "its order is stop-first";
  if (UsesHostNetwork(spec.container())) return "it uses the host's network";
  if (std::any_of(spec.ports().begin(), spec.ports().end(), IsHostPort))
    return "it has a host port";
  const auto& mounts = spec.container().mounts();
  const auto writable = std::find_if(mounts.begin(), mounts.end(), HoldsData);
  return writable == mounts.end() ? "it has a writable volume"
                                  : absl::StrCat("it writes to ", writable->target());
}

void NoteOrder(const ServiceMoves& service, bool interrupted, Notices& notices) {
  const Config& config = service.aim->spec->update();
  if (interrupted) {
    notices.Warn(WhyStopFirst(service),
                 ", so each replica is down from its stop until its replacement is ready");
  }
  if (config.failure_action() == Config::FAILURE_ACTION_CONTINUE && service.StartsContainers()) {
    notices.Warn(
        "its failure_action is continue: a replica that fails replaces the old one anyway");
  }
  for (const Move& move : service.moves) {
    if (!move.Retires()) continue;
    const absl::Duration grace = StopGracePeriod(*move.old->container);
    if (MayLinger(*move.old) && !move.stop_first) {
      notices.Note("its old containers have ", absl::FormatDuration(grace),
                   " to finish, and may still run after the commit");
    }
  }
}

void NoteReplacedData(const ServiceMoves& service, Notices& notices) {
  const v1::ServiceSpec& spec = *service.aim->spec;
  for (const Move& move : service.moves) {
    if (move.action != v1::ReplicaChange::ACTION_REPLACE) continue;
    const ObservedReplica& old = *move.old;
    const std::string shared = SharedData(DataOf(old), DataOf(spec.container()));
    if (shared.empty() && !HasSlotVolume(old)) continue;
    if (old.replica.machine_id() != move.machine->id) {
      if (HasSlotVolume(old)) {
        notices.Warn(spec.name(), "/", move.slot, " moves to ", move.machine->name,
                     " without its anonymous volumes");
      }
      continue;
    }
    if (!move.stop_first) {
      notices.Warn(
          "its order is start-first, so the old and the new container write to the same "
          "data for a while");
    }
    if (old.replica.image() == spec.container().image()) continue;
    if (spec.update().failure_action() == Config::FAILURE_ACTION_ROLLBACK) {
      notices.Warn("an undo would start the old image on data that the new one has had");
    } else {
      notices.Warn("once the new image has started on its data, an undo pauses and asks you first");
    }
  }
}

void NoteVolumes(const ServiceMoves& service, const ClusterState& observed, Notices& notices) {
  std::map<std::string, std::string> machines;
  for (const Move& move : service.moves) {
    if (move.Starts()) machines[move.machine->name] = move.machine->id;
  }
  if (service.job) machines[service.job->machine->name] = service.job->machine->id;
  const v1::ServiceSpec& spec = *service.aim->spec;
  for (const v1::Mount& mount : spec.container().mounts()) {
    if (mount.type() != v1::Mount::TYPE_VOLUME || mount.source().empty() ||
        !mount.local().subpath().empty() || mount.local().nested()) {
      continue;
    }
    const auto holders = observed.volumes.find(mount.source());
    std::vector<std::string> lacking;
    for (const auto& [name, id] : machines) {
      if (holders == observed.volumes.end() || !holders->second.contains(id))
        lacking.push_back(name);
    }
    const v1::Mount* before = FindVolume(service.aim->previous, mount);
    if (!lacking.empty()) {
      const std::string& seed = mount.files().path();
      notices.Warn("the volume ", mount.source(), " is made on ", absl::StrJoin(lacking, ", "),
                   mount.files().archive().empty() ? ", empty" : ", from " + seed);
    } else if (before != nullptr && (before->volume().driver() != mount.volume().driver() ||
                                     std::map(before->volume().driver_opts().begin(),
                                              before->volume().driver_opts().end()) !=
                                         std::map(mount.volume().driver_opts().begin(),
                                                  mount.volume().driver_opts().end()))) {
      notices.Warn("the volume ", mount.source(), " exists, and keeps its driver and options");
    }
    if (spec.replicas() > 1 && machines.size() == 1 && !lacking.empty()) {
      notices.Note("its replicas share the volume ", mount.source(), ", and so one machine");
    }
  }
}

// Anonymous volumes, and those that an image declares, belong to a service's name and slot. So
// adding or removing a replica decides who gets their data.
void NoteSlotVolumes(const ServiceMoves& service, const Fleet& fleet, Notices& notices) {
  const VolumeHolders& volumes = fleet.state().volumes;
  const std::string& name = service.aim->name;
  for (const Move& move : service.moves) {
    const bool removed = move.action == v1::ReplicaChange::ACTION_REMOVE && move.old->committed;
    if (!removed && move.action != v1::ReplicaChange::ACTION_ADD) continue;
    const std::vector<std::string> had = SlotVolumes(volumes, fleet.aim().project, name, move.slot);
    for (const std::string& volume : had) {
      const bool here = volumes.at(volume).contains(move.machine->id);
      if (removed && here) {
        notices.Warn("the anonymous volume ", volume, " stays on ", move.machine->name,
                     ", and no other service gets its data");
      } else if (here) {
        notices.Note(name, "/", move.slot, " gets its anonymous volume ", volume, " back");
      } else if (!removed) {
        notices.Warn(name, "/", move.slot, " starts without its anonymous volume ", volume,
                     ", which is on ", HolderNames(volumes, volume));
      }
    }
    if (removed || !had.empty()) continue;
    for (const v1::Mount& mount : service.aim->spec->container().mounts()) {
      if (IsAnonymous(mount))
        notices.Warn("a new replica has a new anonymous volume at ", mount.target());
    }
  }
}

// A replacement gets only the anonymous volumes whose targets stay the same.
void NoteAnonymousTargets(const ServiceAim& service, Notices& notices) {
  if (service.previous == nullptr) return;
  for (const v1::Mount& old : service.previous->container().mounts()) {
    const auto same = [&](const v1::Mount& mount) {
      return mount.target() == old.target() && mount.type() == old.type() && mount.source().empty();
    };
    const auto& mounts = service.spec->container().mounts();
    if (IsAnonymous(old) && std::none_of(mounts.begin(), mounts.end(), same))
      notices.Warn("its new containers do not get the data of the anonymous volume at ",
                   old.target());
  }
}

void NoteMachinePaths(const ServiceMoves& service, const ClusterState& observed, Notices& notices) {
  const v1::ServiceSpec& spec = *service.aim->spec;
  if (observed.machines.size() < 2 || spec.mode() == v1::ServiceSpec::MODE_GLOBAL) return;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    for (const Move& move : service.moves) {
      if (!move.Starts()) continue;
      const bool had = move.old != nullptr && MachinePaths(*move.old->container).contains(path);
      if (had && move.old->replica.machine_id() == move.machine->id) continue;
      if (!move.machine->filled_paths.contains(path)) {
        notices.Warn(path, " is empty or missing on ", move.machine->name);
      } else if (had) {
        notices.Warn(spec.name(), "/", move.slot, " moves to ", move.machine->name,
                     ", and gets what that machine has in ", path);
      } else {
        notices.Note("it uses ", path, " of ", move.machine->name, ", and stays on that machine");
      }
      if (spec.replicas() > 1 && !had)
        notices.Note("its replicas share the path ", path, ", and so one machine");
    }
  }
}

// Warns if an undo would replace replicas in a different order than the update does.
void NoteUndo(const ServiceMoves& service, Notices& notices) {
  const ServiceAim& aim = *service.aim;
  if (aim.previous == nullptr) return;
  const Config::Order order = UndoConfig(*aim.previous, aim.spec).order();
  for (const Move& move : service.moves) {
    if (move.action != v1::ReplicaChange::ACTION_REPLACE) continue;
    if (order == Config::ORDER_STOP_FIRST && !move.stop_first)
      notices.Warn("an undo would go stop-first, with each replica out for a while");
    if (order == Config::ORDER_START_FIRST && move.stop_first && !DataOf(*move.old).empty())
      notices.Warn("an undo would go start-first, with two containers writing to the same data");
  }
}

// A deploy of the old files after a pause has the effect of an undo, and the same risk to data.
void NoteOldImageOnNewData(const ServiceMoves& service, const ClusterState& observed,
                           Notices& notices) {
  const ServiceAim& aim = *service.aim;
  if (aim.previous == nullptr || !observed.paused.contains(aim.name) ||
      aim.previous->container().image() != aim.spec->container().image()) {
    return;
  }
  if (const std::string data = DataAtRisk(service, observed); !data.empty()) {
    notices.Warn(
        "this starts the old image on ", data,
        " after the image of the paused rollout has had it; it may not be able to read that");
  }
}

// A deploy never removes a volume, so the plan says where an unused one stays.
void NoteVolumesLeft(const ServiceAim& service, const ClusterState& observed, Notices& notices) {
  if (service.previous == nullptr) return;
  for (const v1::Mount& mount : service.previous->container().mounts()) {
    if (FindVolume(service.spec, mount) != nullptr || !observed.volumes.contains(mount.source()))
      continue;
    notices.Note("it no longer uses the volume ", mount.source(), ", which stays on ",
                 HolderNames(observed.volumes, mount.source()));
  }
}

void NoteJob(const ServiceMoves& service, const ClusterState& observed, Notices& notices) {
  if (!service.job) return;
  const v1::ServiceSpec& spec = *service.aim->spec;
  const bool hook = spec.mode() != v1::ServiceSpec::MODE_JOB;
  notices.Warn(hook ? "what its x-pre_deploy does" : "what this job does", " cannot be undone");
  const std::set<std::string> data = DataOf(spec.container());
  for (const auto& [name, replicas] : observed.replicas) {
    for (const ObservedReplica& other : replicas) {
      if (data.empty() || other.replica.phase() != v1::Replica::PHASE_ROUTED ||
          other.replica.machine_id() != service.job->machine->id) {
        continue;
      }
      if (const std::string shared = SharedData(data, DataOf(other)); !shared.empty())
        notices.Warn(hook ? "its x-pre_deploy" : "it", " has ", shared, " while ", name,
                     " still runs on it");
    }
  }
}

void NoteStopped(const ServiceMoves& service, const Fleet& fleet, Notices& notices) {
  const auto is_stopped = [](const Move& move) {
    return move.action == v1::ReplicaChange::ACTION_REPLACE && move.old->suspended;
  };
  if (std::ranges::none_of(service.moves, is_stopped)) return;
  if (StaysStopped(fleet.aim(), *service.aim)) {
    notices.Note("it is stopped, and stays so");
  } else {
    notices.Warn("it is stopped, and this starts it again");
  }
}

// A container has three name servers at most, and the cluster's is the first.
void NoteNameServers(const v1::ContainerSpec& container, Notices& notices) {
  if (UsesHostNetwork(container) && !container.dns().empty()) {
    notices.Warn("on the host's network, its dns servers are asked only if the machine's fail");
  } else if (container.dns_size() > 2) {
    notices.Warn("only the first two of its dns servers are asked");
  }
}

}  // namespace

void NoteChange(const ServiceMoves& service, bool interrupted, const Fleet& fleet, v1::Plan& plan) {
  const ServiceAim& aim = *service.aim;
  Notices notices(plan, aim.name);
  if (aim.spec != nullptr) {
    NoteStopped(service, fleet, notices);
    NoteJob(service, fleet.state(), notices);
    NoteOrder(service, interrupted, notices);
    NoteUndo(service, notices);
    NoteAnonymousTargets(aim, notices);
    NoteMachinePaths(service, fleet.state(), notices);
    NoteReplacedData(service, notices);
    NoteOldImageOnNewData(service, fleet.state(), notices);
    NoteVolumes(service, fleet.state(), notices);
    NoteNameServers(aim.spec->container(), notices);
  } else if (interrupted) {
    notices.Warn(
        "another service takes its port or its data, so it is down before that one serves");
  }
  NoteSlotVolumes(service, fleet, notices);
  NoteVolumesLeft(aim, fleet.state(), notices);
  for (v1::Notice& notice : ExposureNotices(aim.spec, aim.name, fleet.state()))
    *plan.add_notices() = std::move(notice);
}

void NoteSeeds(const ServiceAim& service, v1::Plan& plan) {
  if (service.spec == nullptr) return;
  Notices notices(plan, service.name);
  for (const v1::Mount& mount : service.spec->container().mounts()) {
    if (!mount.local().withheld()) continue;
    notices.Warn(mount.local().path(),
                 " is not sent: it is too large, unreadable, or unlike what the volume ",
                 mount.source(), " was made from. To change a file there, use: uc cp");
  }
}

void NoteSurroundings(const Aim& aim, const std::set<std::string>& orphans,
                      const ClusterState& observed, v1::Plan& plan) {
  Notices notices(plan, "");
  if (aim.skip_health && !plan.steps().empty()) {
    notices.Warn("health is not waited for: requests may fail, and a broken replica is committed");
  }
  for (const std::string& name : observed.paused) {
    if (aim.services.contains(name) || plan.steps().empty()) continue;
    Notices(plan, name)
        .Warn(
            "it stays as a paused rollout left it, which can then no longer be resumed or "
            "cancelled; to settle it afterwards: uc deploy ",
            name);
  }
  for (const ObservedMachine& machine : observed.machines) {
    if (machine.absence.empty() || machine.evicted) continue;
    notices.Warn(machine.name, " is unavailable (", machine.absence,
                 "): nothing starts there, and what is to stop there stops when it returns");
  }
  for (const std::string& name : orphans) {
    Notices(plan, name)
        .Note(
            "it is no longer in the project's files, and is left as it is; to remove it, deploy "
            "with --remove-orphans, or run: uc rm ",
            name, ".", aim.project);
  }
}

}  // namespace uc
