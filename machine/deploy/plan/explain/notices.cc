#include "machine/deploy/plan/explain/notices.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/explain/exposure_notices.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/relocation.h"
#include "machine/deploy/plan/suspension.h"
#include "proto/project_files.h"
#include "resolver/http_options.h"
#include "resolver/notice.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

using Config = v1::RolloutConfig;

// Adds the notices of one service to a plan, and drops repeats.
class NoticeWriter {
 public:
  NoticeWriter(v1::Plan& plan, std::string service) : plan_(plan), service_(std::move(service)) {}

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
    if (written_.insert(message).second)
      *plan_.add_notices() = MakeNotice(level, service_, message);
  }

  v1::Plan& plan_;
  const std::string service_;
  std::set<std::string> written_;
};

const v1::Mount* FindVolume(const v1::ServiceSpec* spec, const v1::Mount& like) {
  if (spec == nullptr || like.type() != v1::Mount::TYPE_VOLUME || like.source().empty())
    return nullptr;
  for (const v1::Mount& mount : spec->container().mounts()) {
    if (mount.type() == like.type() && mount.source() == like.source()) return &mount;
  }
  return nullptr;
}

std::string WhyStopFirst(const ServicePlan& service) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  if (std::ranges::none_of(service.ops, &ReplicaOp::stop_first))
    return "a port or a volume of its changes hands";
  if (!service.joined_stop_reason.empty()) return service.joined_stop_reason;
  if (spec.update().order() == Config::ORDER_STOP_FIRST) return "its order is stop-first";
  if (UsesHostNetwork(spec.container())) return "it uses the host's network";
  if (std::ranges::any_of(spec.ports(), IsHostPort)) return "it has a host port";
  if (!spec.container().mac_address().empty()) return "it has a fixed MAC address";
  const auto& mounts = spec.container().mounts();
  const auto writable = std::ranges::find_if(mounts, HoldsData);
  return writable == mounts.end() ? "it has a writable volume"
                                  : absl::StrCat("it writes to ", writable->target());
}

void AddUpdateOrderNotices(const ServicePlan& service, bool interrupted, NoticeWriter& notices) {
  if (interrupted) {
    notices.Warn(WhyStopFirst(service), ", so ", DescribeDowntime(service.desired->previous));
  }
  for (const ReplicaOp& op : service.ops) {
    if (!op.Retires()) continue;
    const absl::Duration grace = StopGracePeriod(*op.old->container);
    if (MayStopInBackground(*op.old) && !op.stop_first) {
      notices.Note("its old containers have ", absl::FormatDuration(grace),
                   " to finish, and may still run after the commit");
    }
  }
}

void AddReplacedDataNotices(const ServicePlan& service, NoticeWriter& notices) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  for (const ReplicaOp& op : service.ops) {
    if (op.action != v1::ReplicaChange::ACTION_REPLACE) continue;
    const ObservedReplica& old = *op.old;
    const std::string shared =
        FirstSharedData(WritableDataOf(old), WritableDataOf(spec.container()));
    if (shared.empty() && !HasSlotVolume(old)) continue;
    if (old.replica.machine_id() != op.machine->id) {
      if (HasSlotVolume(old)) {
        notices.Warn(spec.name(), "/", op.slot, " moves to ", op.machine->name,
                     " without its anonymous volumes");
      }
      continue;
    }
    if (!op.stop_first) {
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

void AddVolumeNotices(const ServicePlan& service, const ClusterState& observed,
                      NoticeWriter& notices) {
  std::map<std::string, std::string> machines;
  for (const ReplicaOp& op : service.ops) {
    if (op.Starts()) machines[op.machine->name] = op.machine->id;
  }
  if (service.job) machines[service.job->machine->name] = service.job->machine->id;
  const v1::ServiceSpec& spec = *service.desired->spec;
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
    const v1::Mount* before = FindVolume(service.desired->previous, mount);
    if (!lacking.empty()) {
      const std::string& seed = mount.files().path();
      notices.Warn("the volume ", mount.source(), " is made on ", absl::StrJoin(lacking, ", "),
                   HasArchive(mount.files()) ? ", from " + seed : ", empty");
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
void AddSlotVolumeNotices(const ServicePlan& service, const Scheduler& scheduler,
                          NoticeWriter& notices) {
  const VolumeHolders& volumes = scheduler.state().volumes;
  const std::string& name = service.desired->name;
  for (const ReplicaOp& op : service.ops) {
    const bool removed = op.action == v1::ReplicaChange::ACTION_REMOVE && op.old->committed;
    if (!removed && op.action != v1::ReplicaChange::ACTION_ADD) continue;
    const std::vector<std::string> had =
        SlotVolumes(volumes, scheduler.desired().project, name, op.slot);
    for (const std::string& volume : had) {
      const bool here = volumes.at(volume).contains(op.machine->id);
      if (removed && here) {
        notices.Warn("the anonymous volume ", volume, " stays on ", op.machine->name,
                     ", and no other service gets its data");
      } else if (here) {
        notices.Note(name, "/", op.slot, " gets its anonymous volume ", volume, " back");
      } else if (!removed) {
        notices.Warn(name, "/", op.slot, " starts without its anonymous volume ", volume,
                     ", which is on ", JoinMachineNames(volumes.at(volume)));
      }
    }
    if (removed || !had.empty()) continue;
    for (const v1::Mount& mount : service.desired->spec->container().mounts()) {
      if (IsAnonymous(mount))
        notices.Warn("a new replica has a new anonymous volume at ", mount.target());
    }
  }
}

// A replacement gets only the anonymous volumes whose targets stay the same.
void AddAnonymousTargetNotices(const DesiredService& service, NoticeWriter& notices) {
  if (service.previous == nullptr) return;
  for (const v1::Mount& old : service.previous->container().mounts()) {
    const auto same = [&](const v1::Mount& mount) {
      return mount.target() == old.target() && mount.type() == old.type() && mount.source().empty();
    };
    if (IsAnonymous(old) && std::ranges::none_of(service.spec->container().mounts(), same))
      notices.Warn("its new containers do not get the data of the anonymous volume at ",
                   old.target());
  }
}

void AddHostPathNotices(const ServicePlan& service, const ClusterState& observed,
                        NoticeWriter& notices) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  if (observed.machines.size() < 2 || spec.mode() == v1::ServiceSpec::MODE_GLOBAL) return;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    for (const ReplicaOp& op : service.ops) {
      if (!op.Starts()) continue;
      const bool had = op.old != nullptr && MachinePaths(*op.old->container).contains(path);
      if (had && op.old->replica.machine_id() == op.machine->id) continue;
      if (!op.machine->filled_paths.contains(path)) {
        notices.Warn(path, " is empty or missing on ", op.machine->name);
      } else if (had) {
        notices.Warn(spec.name(), "/", op.slot, " moves to ", op.machine->name,
                     ", and gets what that machine has in ", path);
      } else {
        notices.Note("it uses ", path, " of ", op.machine->name, ", and stays on that machine");
      }
      if (spec.replicas() > 1 && !had)
        notices.Note("its replicas share the path ", path, ", and so one machine");
    }
  }
}

// Warns if the undo of this update would have two containers write to the same data.
void AddUndoNotices(const ServicePlan& service, NoticeWriter& notices) {
  const DesiredService& desired = *service.desired;
  if (desired.previous == nullptr ||
      UndoConfig(*desired.previous, desired.spec).order() != Config::ORDER_START_FIRST) {
    return;
  }
  for (const ReplicaOp& op : service.ops) {
    if (op.action == v1::ReplicaChange::ACTION_REPLACE && op.stop_first &&
        !WritableDataOf(*op.old).empty())
      notices.Warn("an undo would go start-first, with two containers writing to the same data");
  }
}

// A deploy of the old files after a pause has the effect of an undo, and the same risk to data.
void AddOldImageNotices(const ServicePlan& service, const ClusterState& observed,
                        NoticeWriter& notices) {
  const DesiredService& desired = *service.desired;
  if (desired.previous == nullptr || !observed.unsettled_services.contains(desired.name) ||
      desired.previous->container().image() != desired.spec->container().image()) {
    return;
  }
  if (const std::string data = DataAtRisk(service, observed); !data.empty()) {
    notices.Warn(
        "this starts the old image on ", data,
        " after the image of the paused rollout has had it; it may not be able to read that");
  }
}

// A deploy never removes a volume, so the plan says where an unused one stays.
void AddUnusedVolumeNotices(const DesiredService& service, const ClusterState& observed,
                            NoticeWriter& notices) {
  if (service.previous == nullptr) return;
  for (const v1::Mount& mount : service.previous->container().mounts()) {
    if (FindVolume(service.spec, mount) != nullptr || !observed.volumes.contains(mount.source()))
      continue;
    notices.Note("it no longer uses the volume ", mount.source(), ", which stays on ",
                 JoinMachineNames(observed.volumes.at(mount.source())));
  }
}

void AddJobNotices(const ServicePlan& service, const ClusterState& observed,
                   NoticeWriter& notices) {
  if (!service.shared_steps.empty() && (service.job || service.StartsContainers()))
    notices.Note("its pre_start runs first, and what that does cannot be undone");
  if (!service.job) return;
  const v1::ServiceSpec& spec = *service.desired->spec;
  const bool hook = spec.mode() != v1::ServiceSpec::MODE_JOB;
  notices.Warn(hook ? "what its x-pre_deploy does" : "what this job does", " cannot be undone");
  const std::set<std::string> data = WritableDataOf(spec.container());
  for (const auto& [name, replicas] : observed.replicas) {
    for (const ObservedReplica& other : replicas) {
      if (data.empty() || other.replica.phase() != v1::Replica::PHASE_ROUTED ||
          other.replica.machine_id() != service.job->machine->id) {
        continue;
      }
      if (const std::string shared = FirstSharedData(data, WritableDataOf(other)); !shared.empty())
        notices.Warn(hook ? "its x-pre_deploy" : "it", " has ", shared, " while ", name,
                     " still runs on it");
    }
  }
}

void AddSuspensionNotices(const ServicePlan& service, const Scheduler& scheduler,
                          NoticeWriter& notices) {
  const auto is_stopped = [](const ReplicaOp& op) {
    return op.action == v1::ReplicaChange::ACTION_REPLACE && op.old->suspended;
  };
  if (std::ranges::none_of(service.ops, is_stopped)) return;
  if (StaysStopped(scheduler.desired(), *service.desired)) {
    notices.Note("it is stopped, and stays so");
  } else {
    notices.Warn("it is stopped, and this starts it again");
  }
}

// Returns the warnings that follow from a spec alone, whatever a deploy does. `previous` is the
// spec that an undo would go back to.
std::set<std::string> SettingWarnings(const v1::ServiceSpec& spec,
                                      const v1::ServiceSpec& previous) {
  std::set<std::string> warnings;
  if (spec.mode() != v1::ServiceSpec::MODE_JOB) {
    if (spec.update().failure_action() == Config::FAILURE_ACTION_CONTINUE) {
      warnings.insert(
          "its failure_action is continue: a replica that fails replaces the old one anyway");
    }
    if (UndoConfig(previous, &spec).order() == Config::ORDER_STOP_FIRST && !StopsFirst(spec))
      warnings.insert("an undo would go stop-first, with each replica out for a while");
  }
  // A container has three name servers at most, and the cluster's is the first.
  if (UsesHostNetwork(spec.container()) && !spec.container().dns().empty()) {
    warnings.insert("on the host's network, its dns servers are asked only if the machine's fail");
  } else if (spec.container().dns_size() > 2) {
    warnings.insert("only the first two of its dns servers are asked");
  }
  return warnings;
}

// Warns of a setting only in the deploy that brings it.
void AddSettingNotices(const DesiredService& service, NoticeWriter& notices) {
  const v1::ServiceSpec& previous =
      service.previous == nullptr ? v1::ServiceSpec::default_instance() : *service.previous;
  const std::set<std::string> known = SettingWarnings(previous, previous);
  for (const std::string& warning : SettingWarnings(*service.spec, previous)) {
    if (!known.contains(warning)) notices.Warn(warning);
  }
}

}  // namespace

std::string DescribeDowntime(const v1::ServiceSpec* committed) {
  std::string text = "each replica is down from its stop until its replacement is ready";
  if (committed == nullptr || std::ranges::none_of(committed->ports(), IsProxiedSite)) return text;
  const absl::Duration hold = HoldTime(committed->http());
  if (hold == absl::ZeroDuration()) return text;
  return absl::StrCat(text, "; while none is ready, requests to its sites wait up to ",
                      absl::FormatDuration(hold), " (x-http.hold)");
}

void AddChangeNotices(const ServicePlan& service, bool interrupted, const Scheduler& scheduler,
                      v1::Plan& plan) {
  const DesiredService& desired = *service.desired;
  NoticeWriter notices(plan, desired.name);
  if (desired.spec != nullptr) {
    AddSuspensionNotices(service, scheduler, notices);
    AddJobNotices(service, scheduler.state(), notices);
    AddUpdateOrderNotices(service, interrupted, notices);
    AddUndoNotices(service, notices);
    AddAnonymousTargetNotices(desired, notices);
    AddHostPathNotices(service, scheduler.state(), notices);
    AddReplacedDataNotices(service, notices);
    AddOldImageNotices(service, scheduler.state(), notices);
    AddVolumeNotices(service, scheduler.state(), notices);
    AddSettingNotices(desired, notices);
  } else if (interrupted) {
    notices.Warn(
        "another service takes its port or its data, so it is down before that one serves");
  }
  AddSlotVolumeNotices(service, scheduler, notices);
  AddUnusedVolumeNotices(desired, scheduler.state(), notices);
  for (v1::Notice& notice : ExposureNotices(desired.spec, desired.name, scheduler.state()))
    *plan.add_notices() = std::move(notice);
}

void AddFirstAddressNotice(const std::vector<ServicePlan>& changed, const ClusterState& observed,
                           v1::Plan& plan) {
  const auto runs = [](const ObservedReplica& one) {
    return one.replica.phase() == v1::Replica::PHASE_ROUTED && !one.suspended &&
           one.state == v1::ReplicaStatus::STATE_RUNNING;
  };
  std::set<std::string> replaced;
  std::set<const ObservedReplica*> outgoing;
  for (const ServicePlan& service : changed) {
    const DesiredService& desired = *service.desired;
    for (const ReplicaOp& op : service.ops) {
      if (op.Retires()) outgoing.insert(op.old);
      if (op.action == v1::ReplicaChange::ACTION_REPLACE && runs(*op.old) &&
          observed.unaddressed_services.contains(desired.name) &&
          desired.spec->endpoint_mode() != v1::ServiceSpec::ENDPOINT_MODE_DNSRR &&
          !UsesHostNetwork(desired.spec->container())) {
        replaced.insert(desired.name);
      }
    }
  }
  std::string callers;
  for (const auto& [name, replicas] : observed.replicas) {
    const auto stays = [&](const ObservedReplica& one) {
      return runs(one) && !outgoing.contains(&one);
    };
    if (!replaced.contains(name) && std::ranges::any_of(replicas, stays))
      absl::StrAppend(&callers, " ", name, ".", plan.project());
  }
  if (replaced.empty() || callers.empty()) return;
  NoticeWriter(plan, "").Warn(
      "containers that keep running may have cached the addresses of the old replicas of ",
      absl::StrJoin(replaced, ", "),
      ", as nginx does. From now on a name keeps one address, so once after this deploy, run: uc "
      "restart",
      callers);
}

void AddWithheldFileNotices(const DesiredService& service, v1::Plan& plan) {
  if (service.spec == nullptr) return;
  NoticeWriter notices(plan, service.name);
  for (const v1::Mount& mount : service.spec->container().mounts()) {
    if (!mount.local().withheld()) continue;
    notices.Warn(mount.local().path(),
                 " is not sent: it is too large, unreadable, or unlike what the volume ",
                 mount.source(), " was made from. To change a file there, use: uc cp");
  }
}

void AddProjectNotices(const DesiredState& desired, const std::set<std::string>& orphans,
                       const ClusterState& observed, v1::Plan& plan) {
  NoticeWriter notices(plan, "");
  if (desired.skip_health && !plan.steps().empty()) {
    notices.Warn("health is not waited for: requests may fail, and a broken replica is committed");
  }
  for (const std::string& name : observed.unsettled_services) {
    if (desired.services.contains(name) || plan.steps().empty()) continue;
    NoticeWriter(plan, name)
        .Warn(
            "it stays as a paused rollout left it, which can then no longer be resumed or "
            "cancelled; to settle it afterwards: uc deploy ",
            name);
  }
  for (const ObservedMachine& machine : observed.machines) {
    if (machine.available() || machine.evicted) continue;
    notices.Warn(machine.name, " is unavailable (", machine.unavailable_reason,
                 "): nothing starts there, and what is to stop there stops when it returns");
  }
  for (const std::string& name : orphans) {
    NoticeWriter(plan, name)
        .Note(
            "it is no longer in the project's files, and is left as it is; to remove it, deploy "
            "with --remove-orphans, or run: uc rm ",
            name, ".", desired.project);
  }
}

}  // namespace uc::plan
