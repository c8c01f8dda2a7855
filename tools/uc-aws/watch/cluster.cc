#include "tools/uc-aws/watch/cluster.h"

#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/status.h"
#include "client/notes.h"
#include "client/upkeep.h"
#include "proto/convert.h"

namespace uc::aws {
namespace {

std::string Describe(const v1::DrainReport::Entry& entry) {
  if (entry.service().empty() && !entry.volumes().empty())
    return absl::StrCat("the volume ", entry.volumes(0), ": ", entry.detail());
  return absl::StrCat(entry.service(), ".", entry.project(), "/", entry.slot(), ": ",
                      entry.detail());
}

class SdkCluster final : public Cluster {
 public:
  explicit SdkCluster(Client& client) : client_(client) {}

  absl::StatusOr<std::vector<Machine>> ListMachines() override {
    UC_ASSIGN_OR_RETURN(const v1::ListMachinesResponse list, client_.ListMachines());
    if (!list.quorum()) return absl::UnavailableError("the cluster has no quorum");
    std::vector<Machine> machines;
    for (const auto& entry : list.machines()) {
      const v1::Machine& one = entry.machine();
      if (one.labels().count(kInstanceLabel) == 0) continue;
      Machine& machine = machines.emplace_back(
          Machine{.id = one.id(),
                  .name = one.name(),
                  .instance = one.labels().at(kInstanceLabel),
                  .up = entry.up(),
                  .ready = entry.up() && entry.problem().empty() &&
                           one.membership() == v1::Machine::MEMBERSHIP_ACTIVE});
      if (one.has_cordon()) machine.cordon = one.cordon().reason();
    }
    return machines;
  }

  absl::Status Cordon(const std::string& machine, const std::string& reason) override {
    return Upkeep(client_).Cordon(machine, reason).status();
  }

  absl::Status Uncordon(const std::string& machine) override {
    return Upkeep(client_).Uncordon(machine).status();
  }

  absl::StatusOr<DrainResult> Drain(const std::string& machine, const Step& step,
                                    const Cancellation& cancellation) override {
    client_.Avoid(machine);
    v1::DrainRequest request;
    request.set_machine(machine);
    request.set_reason(step.text);
    request.set_move_volumes(step.move_volumes);
    *request.mutable_timeout() = ToProto(step.timeout);
    std::string name;
    const auto on_event = [&](const v1::DrainEvent& event) {
      if (event.has_plan()) name = event.plan().machine();
      if (event.has_progress()) LogInfo("draining ", name, ": ", event.progress());
    };
    UC_ASSIGN_OR_RETURN(const v1::DrainReport report,
                        Upkeep(client_).Drain(request, on_event, cancellation));
    UC_ASSIGN_OR_RETURN(const v1::ListMachinesResponse after, client_.ListMachines(cancellation));
    return MakeDrainResult(machine, report, after);
  }

  absl::Status Remove(const std::string& machine, const Cancellation& cancellation) override {
    v1::RemoveMachineRequest request;
    request.set_machine(machine);
    // If the machine is still running after all, it keeps its data.
    request.set_no_reset(true);
    const absl::Status status = client_.RemoveMachine(request, cancellation).status();
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

  absl::StatusOr<std::vector<Note>> ListNotes(const std::string& prefix) override {
    UC_ASSIGN_OR_RETURN(const v1::ListNotesResponse list, Notes(client_).List(prefix));
    std::vector<Note> notes;
    for (const v1::Note& note : list.notes())
      notes.push_back({note.key(), note.value(), note.version()});
    return notes;
  }

  absl::StatusOr<uint64_t> PutNote(const Note& note, absl::Duration lifetime) override {
    v1::PutNoteRequest request;
    request.set_key(note.key);
    request.set_value(note.value);
    request.set_if_version(note.version);
    if (lifetime != absl::InfiniteDuration()) *request.mutable_lifetime() = ToProto(lifetime);
    UC_ASSIGN_OR_RETURN(const v1::Note written, Notes(client_).Put(request));
    return written.version();
  }

 private:
  Client& client_;
};

}  // namespace

DrainResult MakeDrainResult(const std::string& machine, const v1::DrainReport& report,
                            const v1::ListMachinesResponse& after) {
  DrainResult result = {
      .warnings = {report.warnings().begin(), report.warnings().end()},
      .volumes_left = {report.volumes_left().begin(), report.volumes_left().end()}};
  for (const auto& entry : report.failed()) result.failed.push_back(Describe(entry));
  for (const auto& entry : report.left()) result.warnings.push_back("left " + Describe(entry));
  for (const auto& entry : after.machines()) {
    if (entry.machine().id() == machine && entry.critical() && after.machines_size() > 1)
      result.failed.emplace_back("its vote, without which the cluster has no quorum");
  }
  return result;
}

std::unique_ptr<Cluster> MakeCluster(Client& client) {
  return std::make_unique<SdkCluster>(client);
}

}  // namespace uc::aws
