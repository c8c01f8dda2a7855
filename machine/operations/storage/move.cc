#include "machine/operations/storage/move.h"

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/operations/storage/move_survey.h"
#include "proto/text.h"

namespace uc::storage {
namespace {

using Task = v1::VolumeTask;

constexpr absl::Duration kProgressInterval = absl::Seconds(5);
// The services stop once a pass has sent at most this much, or after this many passes.
constexpr int64_t kSmallPassBytes = 4 << 20;
constexpr int kMaxLivePasses = 6;

// Runs `produce` and `consume` side by side, and hands the bytes of the first to the second.
// Returns the error of whichever failed first.
absl::Status Relay(const std::function<absl::Status(const volumes::ByteSink&)>& produce,
                   const std::function<absl::Status(const volumes::ByteSource&)>& consume) {
  absl::Mutex mutex;
  std::string piece;
  bool ended = false;
  absl::Status status;
  const auto end = [&](const absl::Status& result) {
    const absl::MutexLock lock(&mutex);
    status.Update(result);
    ended = true;
  };
  const auto has_room = [&] { return piece.empty() || ended; };
  const auto has_piece = [&] { return !piece.empty() || ended; };
  std::thread producer([&] {
    end(produce([&](absl::string_view data) {
      const absl::MutexLock lock(&mutex, absl::Condition(&has_room));
      piece = std::string(data);
      return ended ? absl::AbortedError("the copy was cut off") : absl::OkStatus();
    }));
  });
  end(consume([&]() -> absl::StatusOr<std::string> {
    const absl::MutexLock lock(&mutex, absl::Condition(&has_piece));
    UC_RETURN_IF_ERROR(status);
    return std::exchange(piece, "");
  }));
  producer.join();
  return status;
}

// Carries out one call of MoveVolume. It copies the volumes under the locks of their projects,
// switches them to the target, and then starts their services there.
class Mover {
 public:
  Mover(const MoveDependencies& deps, const v1::MoveVolumeRequest& request)
      : deps_(deps),
        inventory_(deps.inventory),
        request_(request),
        locks_(deps.mirror, deps.session) {}

  absl::Status Run() {
    UC_RETURN_IF_ERROR(request_.dry_run() ? Survey() : SurveyUnderLocks());
    UC_RETURN_IF_ERROR(CheckTarget());
    v1::MoveEvent event;
    *event.mutable_plan() = survey_.ToPlan();
    deps_.send(event);
    if (request_.dry_run()) return absl::OkStatus();

    if (const absl::Status copied = Copy(); !copied.ok()) {
      return {copied.code(),
              absl::StrCat(copied.message(), "\nThe data is still on ", survey_.source.name,
                           move_records_.empty() ? ", and its services go on there."
                                                 : "; run the same command again.")};
    }
    if (const absl::Status switched = Switch(); !switched.ok()) {
      return {switched.code(),
              absl::StrCat(
                  switched.message(),
                  "\nNo data is lost, and the services stay stopped; run the same command again.")};
    }
    locks_.Release();
    StartServices();
    *event.mutable_result() = result_;
    deps_.send(event);
    return absl::OkStatus();
  }

 private:
  absl::Status Survey() {
    const std::vector<MachineVolumes> machines = inventory_.ListMachineVolumes();
    UC_ASSIGN_OR_RETURN(survey_, deps_.mirror.Read([&](const store::ClusterView& view) {
      return SurveyMove(view, machines, request_);
    }));
    return absl::OkStatus();
  }

  absl::Status SurveyUnderLocks() {
    UC_RETURN_IF_ERROR(locks_.LockVolumes());
    // Until a project is locked, a rollout may change what it uses.
    for (size_t before = 0; std::exchange(before, locks_.size()) != locks_.size();) {
      UC_RETURN_IF_ERROR(Survey());
      for (const auto& [project, services] : survey_.services)
        UC_RETURN_IF_ERROR(locks_.LockProject(project));
    }
    return absl::OkStatus();
  }

  absl::Status CheckTarget() const {
    // A move that has sealed a volume must be able to finish, whatever has changed since.
    const auto is_sealed = [&](const std::string& volume) {
      return survey_.source.MoveTargetOf(volume) == survey_.target.id;
    };
    if (survey_.volumes.empty() || std::ranges::any_of(survey_.volumes, is_sealed))
      return absl::OkStatus();
    const absl::Status checked = deps_.check_target(survey_, locks_.Revisions());
    if (checked.ok()) return checked;
    return absl::FailedPreconditionError(absl::StrCat(
        "the services of ", request_.volume(), " could not start on ", survey_.target.name,
        ", so nothing was stopped or moved: ", checked.message()));
  }

  Task TaskFor(Task::Kind kind, const std::string& volume) const {
    Task task = MakeTask(kind, volume);
    task.set_lock_revision(locks_.Revisions().at(volumes::kMoveLock));
    task.set_pass(passes_);
    if (move_records_.contains(volume)) *task.mutable_move_record() = move_records_.at(volume);
    if (const docker::Engine::Volume* old = survey_.source.Find(volume))
      *task.mutable_volume()->mutable_labels() = old->labels();
    return task;
  }

  absl::StatusOr<v1::VolumeReport> RunTask(const MachineVolumes& machine, Task::Kind kind,
                                           const std::string& volume,
                                           const volumes::TaskStreams& streams = {}) const {
    return inventory_.Perform(machine, TaskFor(kind, volume), streams);
  }

  template <typename... Parts>
  void ReportProgress(const Parts&... parts) const {
    v1::MoveEvent event;
    event.set_progress(absl::StrCat(parts...));
    deps_.send(event);
  }

  absl::Status CheckStillWanted() const {
    return deps_.gone() ? absl::CancelledError("the move was cancelled") : absl::OkStatus();
  }

  // Leaves each volume sealed on the source, and its copy staged on the target.
  absl::Status Copy() {
    const MachineVolumes& source = survey_.source;
    std::vector<std::string> wanted;
    for (const std::string& volume : survey_.volumes) {
      if (source.MoveTargetOf(volume) == survey_.target.id) {
        move_records_[volume] = source.report.move_records().at(volume);
      } else {
        wanted.push_back(volume);
      }
    }
    if (wanted.empty()) return absl::OkStatus();
    if (const absl::Status copied = CopyInPasses(wanted); !copied.ok()) {
      DiscardCopies();
      return copied;
    }
    for (const auto& [volume, staging] : stagings_) {
      v1::MoveRecord& move_record = move_records_[volume];
      move_record.set_target_id(survey_.target.id);
      move_record.set_staging(staging);
      move_record.set_kept(KeptName(volume, "moved"));
      UC_RETURN_IF_ERROR(RunTask(source, Task::KIND_SEAL, volume).status());
    }
    return absl::OkStatus();
  }

  // Copies the volumes while their services run, then stops those and copies what has changed.
  absl::Status CopyInPasses(const std::vector<std::string>& volumes) {
    const std::string names = absl::StrJoin(volumes, ", ");
    ReportProgress("Copying ", names, " to ", survey_.target.name);
    for (int64_t before = INT64_MAX;;) {
      UC_ASSIGN_OR_RETURN(const int64_t sent, RunPass(volumes, /*last=*/false));
      // Another pass is of no use if the services write nearly as fast as the copy goes.
      if (sent <= kSmallPassBytes || sent > before / 4 * 3 || passes_ == kMaxLivePasses) break;
      before = sent;
      ReportProgress("Copied ", sent >> 20, " MiB; copying what has changed meanwhile");
    }
    ReportProgress("Stopping what uses ", names, " on ", survey_.source.name);
    UC_RETURN_IF_ERROR(Hold(volumes));
    ReportProgress("Copying the last changes");
    UC_RETURN_IF_ERROR(RunPass(volumes, /*last=*/true).status());
    for (const std::string& volume : volumes) {
      const absl::Status unchanged =
          RunTask(survey_.source, Task::KIND_CHECK_UNCHANGED, volume).status();
      if (!absl::IsDataLoss(unchanged)) UC_RETURN_IF_ERROR(unchanged);
      UC_RETURN_IF_ERROR(Annotate(
          unchanged, absl::StrCat("the copy of ", volume,
                                  " differs from the original, because something writes to it")));
    }
    return CheckStillWanted();
  }

  // Returns once the volumes' replicas have stopped, and no earlier move's record is left.
  absl::Status Hold(const std::vector<std::string>& volumes) const {
    const MachineVolumes& source = survey_.source;
    for (bool busy = true; std::exchange(busy, false);) {
      UC_RETURN_IF_ERROR(CheckStillWanted());
      for (const std::string& volume : volumes) {
        UC_ASSIGN_OR_RETURN(const v1::VolumeReport report,
                            RunTask(source, Task::KIND_HOLD, volume));
        busy = busy || report.busy();
      }
      if (busy) absl::SleepFor(absl::Milliseconds(50));
    }
    for (const std::string& volume : volumes) {
      if (source.report.move_records().contains(volume))
        UC_RETURN_IF_ERROR(RunTask(source, Task::KIND_UNSEAL, volume).status());
    }
    return absl::OkStatus();
  }

  // Brings each volume's copy up to date, and returns how many bytes that took.
  absl::StatusOr<int64_t> RunPass(const std::vector<std::string>& volumes, bool last) {
    int64_t bytes = 0;
    absl::Time reported_at = absl::Now();
    const auto count = [&](absl::string_view piece) {
      bytes += std::ssize(piece);
      if (absl::Now() - reported_at >= kProgressInterval) {
        reported_at = absl::Now();
        ReportProgress("Copied ", bytes >> 20, " MiB");
      }
      return CheckStillWanted();
    };
    for (const std::string& volume : volumes) UC_RETURN_IF_ERROR(CopyChanges(volume, last, count));
    ++passes_;
    return bytes;
  }

  // Makes one pass over one volume, and verifies the copy. `observe` sees each piece on its way.
  absl::Status CopyChanges(const std::string& volume, bool last, const volumes::ByteSink& observe) {
    v1::VolumeReport original;
    v1::VolumeReport copy;
    const auto send = [&](const volumes::ByteSink& sink) -> absl::Status {
      const auto pass_on = [&](absl::string_view piece) {
        UC_RETURN_IF_ERROR(observe(piece));
        return sink(piece);
      };
      UC_ASSIGN_OR_RETURN(
          original, RunTask(survey_.source, Task::KIND_SEND_CHANGES, volume, {.out = pass_on}));
      return absl::OkStatus();
    };
    const auto apply = [&](const volumes::ByteSource& source) -> absl::Status {
      Task task = TaskFor(Task::KIND_APPLY_CHANGES, volume);
      task.set_last_pass(last);
      UC_ASSIGN_OR_RETURN(copy, inventory_.Perform(survey_.target, task, {.in = source}));
      return absl::OkStatus();
    };
    UC_RETURN_IF_ERROR(Relay(send, apply));
    stagings_[volume] = copy.staging();
    if (original.digest() == copy.digest()) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat("the copy of ", volume, " differs from the original: the disk of ",
                     survey_.target.name, " cannot hold all that its files have"));
  }

  // Removes the copies from the target. The listing has the source free what it knows of them.
  void DiscardCopies() {
    // The services start again as soon as the locks are gone.
    locks_.Release();
    for (const auto& [volume, staging] : stagings_) {
      const absl::Status removed =
          inventory_.Perform(survey_.target, MakeTask(Task::KIND_REMOVE, staging)).status();
      if (!absl::IsNotFound(removed)) LogIfError("removing an unfinished copy", removed);
    }
    inventory_.Perform(survey_.source, MakeTask(Task::KIND_LIST, "")).IgnoreError();
  }

  // Makes the staged copies the real volumes on the target, and sets the originals aside on the
  // source.
  absl::Status Switch() {
    const MachineVolumes& source = survey_.source;
    const MachineVolumes& target = survey_.target;
    for (const std::string& volume : survey_.volumes) {
      // The location is written first, because no other move takes the move record back while that
      // location exists.
      UC_RETURN_IF_ERROR(inventory_.WriteLocation(volume, target, true, locks_.Guards()));
      const absl::Status adopted = RunTask(target, Task::KIND_ADOPT, volume).status();
      if (absl::IsNotFound(adopted)) {
        UC_RETURN_IF_ERROR(inventory_.WriteLocation(volume, target, false, locks_.Guards()));
        UC_RETURN_IF_ERROR(RunTask(source, Task::KIND_UNSEAL, volume).status());
        return absl::AbortedError(
            absl::StrCat("the copy of ", volume, " has been removed from ", target.name));
      }
      UC_RETURN_IF_ERROR(adopted);
    }
    for (const std::string& volume : survey_.volumes) {
      UC_RETURN_IF_ERROR(inventory_.WriteLocation(volume, source, false, locks_.Guards()));
      UC_RETURN_IF_ERROR(RunTask(source, Task::KIND_SET_ASIDE, volume).status());
      (*result_.mutable_kept())[volume] = move_records_.at(volume).kept();
    }
    // Moving a volume to the machine that it is on cancels an earlier move whose copy was never
    // adopted.
    for (const std::string& volume : survey_.arrived) {
      if (target.report.move_records().contains(volume))
        UC_RETURN_IF_ERROR(RunTask(target, Task::KIND_UNSEAL, volume).status());
      UC_RETURN_IF_ERROR(inventory_.WriteLocation(volume, target, true, locks_.Guards()));
    }
    return absl::OkStatus();
  }

  void StartServices() {
    for (const auto& [project, all] : survey_.services) {
      std::vector<std::string> services;
      for (const std::string& service : all) {
        if (!survey_.excluded_services.contains(absl::StrCat(service, ".", project)))
          services.push_back(service);
      }
      if (services.empty()) continue;
      ReportProgress("Starting ", absl::StrJoin(services, ", "), " of ", project, " on ",
                     survey_.target.name);
      v1::Deployment deployment;
      deployment.set_project(project);
      deployment.mutable_author()->set_command("volume move");
      deployment.mutable_restore()->Add(services.begin(), services.end());
      const absl::Status deployed = Annotate(deps_.deploy(deployment), project);
      if (!deployed.ok()) result_.add_problems(ValidUtf8(deployed.message()));
    }
  }

  const MoveDependencies& deps_;
  const Inventory& inventory_;
  const v1::MoveVolumeRequest& request_;
  DataLocks locks_;
  MoveSurvey survey_;
  // How many passes the copy has made, and the staging volume of each volume that it has copied.
  int passes_ = 0;
  std::map<std::string, std::string> stagings_;
  // The move records of the volumes that are, or may be, sealed.
  std::map<std::string, v1::MoveRecord> move_records_;
  v1::MoveResult result_;
};

}  // namespace

absl::Status MoveVolume(const MoveDependencies& deps, const v1::MoveVolumeRequest& request) {
  return Mover(deps, request).Run();
}

}  // namespace uc::storage
