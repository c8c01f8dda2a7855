#include "proto/diagnosis/diagnosis.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/bytes.h"
#include "proto/convert.h"
#include "proto/diagnosis/certificate_diagnosis.h"
#include "proto/diagnosis/task_diagnosis.h"

namespace uc {
namespace {

using ListedMachine = v1::ListMachinesResponse::Entry;
using ListedReplica = v1::ListReplicasResponse::Entry;
using ReplicaState = v1::ReplicaStatus;

constexpr int kLoopRestarts = 3;
constexpr absl::Duration kLoopWindow = absl::Minutes(10);
// A replica that has run for this long has left its crash loop.
constexpr absl::Duration kSteadyRun = absl::Minutes(1);
// A disk with this much free space is not low, even if that is less than a tenth of it.
constexpr int64_t kPlentyOfBytes = 5'000'000'000;
// A webhook fails this often in about two minutes.
constexpr uint32_t kWebhookFailures = 8;
// Fewer 5xx answers than this say nothing about a service.
constexpr uint64_t kFewErrors = 10;

bool IsActive(const ListedMachine& entry) {
  return entry.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

void DiagnoseQuorum(const v1::ClusterReport& report, Diagnosis& found) {
  const std::string& self = report.machine().name();
  if (report.machine().membership() == v1::Machine::MEMBERSHIP_EVICTED) {
    found.problems.push_back({"machine_evicted", self,
                              self + " is evicted, and shows the cluster as it last knew it",
                              "Take it back", "uc machine rejoin " + self});
    return;
  }
  if (report.machines().quorum()) return;
  std::vector<std::string> silent;
  int voters = 0;
  int voters_up = 0;
  for (const ListedMachine& entry : report.machines().machines()) {
    if (IsActive(entry) && !entry.up()) silent.push_back(entry.machine().name());
    voters += entry.machine().voter() ? 1 : 0;
    voters_up += entry.machine().voter() && entry.up() ? 1 : 0;
  }
  if (2 * voters_up > voters || silent.empty()) {
    found.problems.push_back({"no_quorum", "",
                              self + " gets no answer from the store, so it takes no changes",
                              "See why", "uc machine logs --program etcd"});
    return;
  }
  found.problems.push_back({"no_quorum", "",
                            absl::StrCat("There is no quorum, and so no change: ", self,
                                         " reaches ", voters_up, " of ", voters, " voters"),
                            "Bring them back. If they are lost for good",
                            "uc cluster recover --lost " + absl::StrJoin(silent, " ")});
}

void DiagnoseStore(const v1::ClusterReport& report, Diagnosis& found) {
  for (const v1::UnreadableValue& value : report.unreadable()) {
    found.problems.push_back(
        {"store_damaged", value.key(), "A value in the store cannot be read: " + value.reason(),
         value.has_earlier() ? "Put its last good value back" : "Delete it", "uc cluster repair"});
  }
  if (report.store_limit_bytes() > 0 && report.store_bytes() > report.store_limit_bytes() / 5 * 4) {
    found.problems.push_back(
        {"store_nearly_full", "",
         absl::StrCat("The store holds ", FormatBytes(report.store_bytes()),
                      ", and takes no more files from ", FormatBytes(report.store_limit_bytes())),
         "Remove projects, put large files into images, or keep fewer revisions",
         "uc cluster set --keep-revisions 1"});
  }
  if (report.drill()) {
    found.notes.push_back({"drill", "", "This cluster is a drill, and starts no service unasked",
                           "To make it the real one", "uc cluster set --drill off"});
  }
  if (report.webhooks_off()) {
    found.notes.push_back({"webhooks_off", "", "The webhooks are off", "To post to them",
                           "uc cluster set --webhooks on"});
  }
}

void DiagnoseMachine(const ListedMachine& entry, const v1::ClusterReport& report,
                     Diagnosis& found) {
  const bool quorum = report.machines().quorum();
  const v1::Machine& machine = entry.machine();
  const std::string& name = machine.name();
  const std::string remove = "uc machine rm " + name;
  if (machine.membership() == v1::Machine::MEMBERSHIP_EVICTED && machine.from_backup()) {
    (report.drill() ? found.notes : found.problems)
        .push_back({"machine_evicted", name,
                    name + " belongs to the cluster that the backup was made from",
                    report.drill()
                        ? "To drop it from this cluster alone"
                        : "Take it over with `uc machine add`, or else drop it from this cluster",
                    remove});
  } else if (machine.membership() == v1::Machine::MEMBERSHIP_EVICTED) {
    found.problems.push_back({"machine_evicted", name, name + " was evicted by a recovery",
                              "Take it back, or else remove it", "uc machine rejoin " + name});
  } else if (machine.membership() == v1::Machine::MEMBERSHIP_LEAVING) {
    found.problems.push_back(
        {"machine_leaving", name, name + " is half removed", "Finish that", remove});
  } else if (!IsActive(entry)) {
    found.notes.push_back(
        {"machine_joining", name, name + " is joining", "If that was cut off", remove});
  } else if (!entry.up()) {
    const bool drained = machine.cordon().stage() == v1::Cordon::STAGE_DRAINED && !machine.voter();
    // Nothing can be removed without quorum.
    (drained ? found.notes : found.problems)
        .push_back(
            {"machine_down", name,
             absl::StrCat(name, drained ? " is drained, and down" : " is down: " + entry.problem()),
             quorum ? "Start it. If it is lost for good" : "Start it, or check its link",
             quorum ? remove : "uc wg show"});
  } else if (!entry.problem().empty()) {
    const bool other_build = machine.daemon_build() != report.machine().daemon_build();
    found.problems.push_back(
        {"machine_impaired", name, absl::StrCat(name, ": ", entry.problem()),
         other_build ? "Give it the build of the others" : "See its log",
         (other_build ? "uc machine upgrade " : "uc machine logs -m ") + name});
  } else if (machine.has_cordon()) {
    const std::string& reason = machine.cordon().reason();
    found.notes.push_back({"machine_cordoned", name,
                           absl::StrCat(name, " is cordoned", reason.empty() ? "" : ": ", reason),
                           "To use it again", "uc machine uncordon " + name});
  }
}

void DiagnoseDisk(const std::string& machine, const v1::Disk& disk, Diagnosis& found) {
  const int64_t low =
      std::max(2 * disk.reserve_bytes(), std::min(disk.total_bytes() / 10, kPlentyOfBytes));
  const bool full = disk.free_bytes() < disk.reserve_bytes();
  std::string message;
  if (disk.free_bytes() < low) {
    message = absl::StrCat(machine, " has only ", FormatBytes(disk.free_bytes()), " free of ",
                           FormatBytes(disk.total_bytes()), " in ", disk.path(),
                           full ? ", and takes no new image" : "");
  } else if (disk.free_inodes() < disk.total_inodes() / 50) {
    message = absl::StrCat(machine, " has room for only ", disk.free_inodes(), " more files in ",
                           disk.path());
  } else {
    return;
  }
  found.problems.push_back(
      {full ? "disk_full" : "disk_low", machine, message, "Make room", "uc prune -m " + machine});
}

bool IsLooping(const v1::ReplicaStatus& status, absl::Time now) {
  const auto recent = std::ranges::count_if(
      status.restarted_at(), [&](const auto& time) { return now - FromProto(time) < kLoopWindow; });
  if (recent < kLoopRestarts || status.suspended()) return false;
  return status.state() == ReplicaState::STATE_RESTARTING ||
         status.state() == ReplicaState::STATE_STARTING ||
         status.state() == ReplicaState::STATE_UNHEALTHY ||
         (status.state() == ReplicaState::STATE_RUNNING &&
          now - FromProto(status.started_at()) < kSteadyRun);
}

std::string WhereIs(const ListedReplica& entry) {
  return absl::StrCat(entry.replica().service(), "/", entry.replica().slot(), " on ",
                      entry.machine());
}

std::string LastExit(const v1::ReplicaStatus& status) {
  return status.has_exit_code() ? absl::StrCat(" (exit code ", status.exit_code(), ")") : "";
}

// Returns true if the replica's machine has been removed or evicted.
bool IsStranded(const ListedReplica& entry, const v1::ListMachinesResponse& machines) {
  return std::ranges::none_of(machines.machines(), [&](const ListedMachine& one) {
    return one.machine().name() == entry.machine() &&
           one.machine().membership() != v1::Machine::MEMBERSHIP_EVICTED;
  });
}

// Fills in the advice for a replica whose machine does not answer, and returns why the replica is
// not ready.
std::string ExplainUnseen(const ListedReplica& entry, const v1::ClusterReport& report,
                          Finding& finding) {
  const v1::ListMachinesResponse& machines = report.machines();
  const std::string& machine = entry.machine();
  const bool stranded = IsStranded(entry, machines);
  if (!machines.quorum()) {
    finding.advice = "Nothing can move without quorum. See which machines are down";
    finding.command = "uc machine ls";
  } else if (stranded) {
    finding.advice = "Replace it, from the project's folder";
    finding.command = "uc deploy";
  } else if (!entry.immovable().empty()) {
    finding.advice = absl::StrCat("It ", entry.immovable(), ", so bring ", machine,
                                  " back. If that is lost for good");
    finding.command = "uc machine rm " + machine;
  } else {
    finding.advice = "Bring its machine back, or move it";
    const bool others_stay = std::ranges::any_of(report.replicas(), [&](const ListedReplica& one) {
      return one.machine() == machine && !one.immovable().empty();
    });
    finding.command =
        absl::StrCat("uc machine drain ", machine, others_stay ? " --leave-replicas" : "");
  }
  return stranded ? "is lost with its machine" : "cannot be seen";
}

// Adds to the finding why the replica is not ready, and what to do.
void Explain(const ListedReplica& entry, const v1::ClusterReport& report, Finding& finding) {
  const v1::ReplicaStatus& status = entry.status();
  finding.advice = "See its output";
  finding.command = "uc logs " + finding.subject;
  std::string why = "is not ready yet";
  if (status.state() == ReplicaState::STATE_UNKNOWN) {
    why = ExplainUnseen(entry, report, finding);
  } else if (status.state() == ReplicaState::STATE_MISSING) {
    why = "has no container";
    finding.advice = "See why";
    finding.command = "uc machine logs -m " + entry.machine();
  } else if (!status.problem().empty()) {
    why = "cannot answer: " + status.problem();
    const bool impaired = std::ranges::any_of(report.machines().machines(), [&](const auto& one) {
      return one.machine().name() == entry.machine() && !one.problem().empty();
    });
    finding.advice =
        impaired ? "See what is wrong with its machine" : "Replace it, from the project's folder";
    finding.command = impaired ? "uc machine logs -m " + entry.machine() : "uc deploy";
  } else if (status.state() == ReplicaState::STATE_UNHEALTHY) {
    why = "fails its health check";
  } else if (status.state() == ReplicaState::STATE_STOPPING) {
    why = "is stopping";
  } else if (status.state() != ReplicaState::STATE_STARTING) {
    why = "has ended" + LastExit(status);
  }
  absl::StrAppend(&finding.message, ": ", WhereIs(entry), " ", why);
}

// Replicas whose data was on a removed machine are gone, and only a deploy makes new ones.
void AdviseOnLoss(const v1::ListServicesResponse::Entry& service, bool has_unready,
                  const v1::ClusterReport& report, Finding& finding) {
  for (const v1::ClusterReport::LostData& lost : report.lost_data()) {
    if (lost.project() != service.project() || lost.service() != service.service()) continue;
    finding.advice =
        absl::StrCat("Its data is on ", lost.machine(),
                     ", which is out of the cluster. To deploy it without that data, first");
    finding.command =
        absl::StrCat("uc volume rm ", absl::StrJoin(lost.names(), " "), " -m ", lost.machine());
    return;
  }
  if (has_unready || service.ready_replicas() > 0) return;
  finding.advice = "Start it again, from the project's folder";
  finding.command = "uc deploy";
}

void DiagnoseService(const v1::ListServicesResponse::Entry& service,
                     const std::vector<const ListedReplica*>& replicas,
                     const v1::ClusterReport& report, Diagnosis& found) {
  const std::string name = absl::StrCat(service.service(), ".", service.project());
  if (service.stopped()) {
    found.notes.push_back(
        {"service_stopped", name, name + " is stopped", "To start it", "uc start " + name});
    return;
  }
  // A replica that was stopped on purpose, or has completed, does not count as missing.
  uint32_t accounted = service.ready_replicas();
  const ListedReplica* unready = nullptr;
  const ListedReplica* looping = nullptr;
  for (const ListedReplica* entry : replicas) {
    const v1::ReplicaStatus& status = entry->status();
    if (IsLooping(status, FromProto(report.time()))) looping = entry;
    if (status.state() == ReplicaState::STATE_RUNNING) continue;
    if (status.suspended() || status.state() == ReplicaState::STATE_COMPLETED) {
      ++accounted;
    } else if (unready == nullptr) {
      unready = entry;
    }
  }
  const std::string count =
      absl::StrCat(service.ready_replicas(), " of ", service.desired_replicas(), " replicas ready");
  if (looping != nullptr) {
    found.problems.push_back(
        {"crash_loop", name,
         absl::StrCat(name, " is in a crash loop, with ", count, ": ", WhereIs(*looping),
                      " has restarted ", looping->status().restarts(), " times",
                      LastExit(looping->status())),
         "See its output", "uc logs " + name});
    return;
  }
  // An open rollout has its own note, and reports its own outcome when it ends.
  if (accounted >= service.desired_replicas() || service.revision() == 0 ||
      service.mode() == v1::ServiceSpec::MODE_JOB || service.rollout() == "running") {
    return;
  }
  Finding finding = {"short_of_replicas", name, absl::StrCat(name, " has ", count),
                     "See where they are", "uc inspect " + name};
  if (unready != nullptr) Explain(*unready, report, finding);
  if (report.machines().quorum() && service.rollout().empty())
    AdviseOnLoss(service, /*has_unready=*/unready != nullptr, report, finding);
  found.problems.push_back(std::move(finding));
}

void DiagnoseRollout(const v1::RolloutInfo& rollout, Diagnosis& found) {
  const std::string name = absl::StrCat(rollout.project(), "/", rollout.revision());
  if (rollout.state() != v1::RolloutInfo::STATE_ENDED) {
    found.notes.push_back(
        {"rollout_open", name,
         absl::StrCat("The rollout ", name,
                      rollout.undo() ? " is being undone: " : " is under way: ",
                      rollout.steps_done(), " of ", rollout.steps(), " steps done"),
         "To follow it", "uc rollout attach " + name});
    return;
  }
  // Only a project's latest rollout can be resumed or cancelled.
  found.problems.push_back(
      {"rollout_paused", name,
       absl::StrCat("The rollout ", name, " is paused: ",
                    rollout.outcome().failure().substr(0, rollout.outcome().failure().find('\n'))),
       !rollout.latest() ? "Deploy its services again. To see how it ended"
       : rollout.undo()  ? "Deploy a fixed version, or go on with its undo"
                         : "Resume it, deploy a fixed version, or undo it",
       !rollout.latest() ? "uc rollout status " + name
       : rollout.undo()  ? "uc rollout resume " + name
                         : "uc rollout cancel " + name});
}

// Errors are a problem from 5% of the answers, or from 1% if that is five times their earlier
// share.
void DiagnoseErrors(const v1::CountErrorsResponse::Entry& counts, Diagnosis& found) {
  if (counts.recent_errors() < kFewErrors) return;
  const auto share = [](uint64_t errors, uint64_t responses) {
    return static_cast<double>(errors) / static_cast<double>(std::max<uint64_t>(responses, 1));
  };
  const double recent = share(counts.recent_errors(), counts.recent_responses());
  const bool rose = counts.earlier_responses() >= 100 &&
                    recent >= 5 * share(counts.earlier_errors(), counts.earlier_responses());
  if (recent < (rose ? 0.01 : 0.05)) return;
  const std::string name = absl::StrCat(counts.service(), ".", counts.project());
  found.problems.push_back(
      {"http_errors", name,
       absl::StrCat(name, " answered ", counts.recent_errors(), " of ", counts.recent_responses(),
                    " requests with a 5xx in the last five minutes, and ", counts.earlier_errors(),
                    " of ", counts.earlier_responses(), " in the hour before"),
       "See those requests", absl::StrCat("uc logs --access --status 5xx ", name)});
}

void DiagnoseSharedFate(const v1::ClusterReport::SharedFate& fate, Diagnosis& found) {
  const std::string name = absl::StrCat(fate.service(), ".", fate.project());
  found.notes.push_back(
      {"single_machine", name,
       absl::StrCat("All replicas of ", name, " are on ", fate.machine(), ", and stop with it"),
       "To spread those that no volume or placement ties there", "uc rebalance"});
}

void DiagnoseWebhook(const v1::WebhookInfo& hook, Diagnosis& found) {
  if (hook.failures() < kWebhookFailures || hook.off()) return;
  found.problems.push_back(
      {"webhook_failing", hook.name(),
       absl::StrCat("The webhook ", hook.name(), " keeps failing: ", hook.error()), "Try it",
       "uc webhook test " + hook.name()});
}

}  // namespace

Diagnosis Diagnose(const v1::ClusterReport& report) {
  Diagnosis found;
  DiagnoseQuorum(report, found);
  DiagnoseStore(report, found);
  for (const ListedMachine& entry : report.machines().machines())
    DiagnoseMachine(entry, report, found);
  for (const v1::MachineReply& reply : report.disks()) {
    for (const v1::Disk& disk : reply.payload().inspect_disks().disks())
      DiagnoseDisk(reply.machine(), disk, found);
  }
  for (const v1::RolloutInfo& rollout : report.rollouts()) DiagnoseRollout(rollout, found);
  std::map<std::pair<std::string, std::string>, std::vector<const ListedReplica*>> replicas;
  for (const ListedReplica& entry : report.replicas())
    replicas[{entry.replica().project(), entry.replica().service()}].push_back(&entry);
  for (const auto& service : report.services())
    DiagnoseService(service, replicas[{service.project(), service.service()}], report, found);
  for (const auto& counts : report.errors()) DiagnoseErrors(counts, found);
  DiagnoseCertificates(report, found);
  DiagnoseTasks(report, found);
  for (const v1::WebhookInfo& hook : report.failing_webhooks()) DiagnoseWebhook(hook, found);
  for (const auto& fate : report.shared_fates()) DiagnoseSharedFate(fate, found);
  return found;
}

}  // namespace uc
