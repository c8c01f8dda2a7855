#include "machine/operations/backups/scratch.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/disk.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/readiness.h"
#include "machine/containers/replicas/sandbox.h"
#include "machine/containers/streams/tasks.h"
#include "proto/text.h"

namespace uc::backups {
namespace {

constexpr char kScratchPrefix[] = "uc-scratch-";
// A database may first have to recover, which takes longer the larger it is.
constexpr absl::Duration kRecoveryTime = absl::Minutes(2);
constexpr int64_t kRecoveredBytesPerSecond = 20'000'000;
constexpr absl::Duration kHealthInterval = absl::Milliseconds(500);
// An image's first start may run a server for a moment, only to set it up. So a container has to
// pass this many probes in a row, or more if running is all that they show.
constexpr int kPassesWithCheck = 3;
constexpr int kPassesWithoutCheck = 10;
constexpr absl::Duration kCheckPatience = absl::Minutes(1);
constexpr absl::Duration kCheckTimeout = absl::Hours(1);
constexpr size_t kQuotedOutputBytes = 300;

}  // namespace

Scratch::Scratch(const Host& host, const Restic& restic, const v1::Snapshot& snapshot,
                 const char* purpose, const Cancellation& cancellation)
    : host_(host),
      restic_(restic),
      snapshot_(snapshot),
      prefix_(absl::StrCat(kScratchPrefix, purpose, "-", RandomId().substr(0, 6), "-")),
      cancellation_(cancellation) {
  RemoveVolumes(absl::StrCat(kScratchPrefix, purpose, "-"));
}

Scratch::~Scratch() {
  LogIfError("removing a scratch container", Stop());
  if (!released_) RemoveVolumes(prefix_);
}

void Scratch::RemoveVolumes(const std::string& prefix) const {
  for (const auto& volume :
       host_.engine.ListVolumes().value_or(std::vector<docker::Engine::Volume>())) {
    if (volume.name().starts_with(prefix))
      LogIfError("removing " + volume.name(), host_.engine.RemoveVolume(volume.name()));
  }
}

absl::StatusOr<std::string> Scratch::CreateVolume(const std::string& volume) {
  UC_ASSIGN_OR_RETURN(
      const docker::Engine::Volume made,
      host_.replicas.volumes().Ensure({.name = replicas::ScratchVolumeName(prefix_, volume)}));
  return made.mountpoint();
}

absl::Status Scratch::FetchFiles() {
  // restic restores each folder under its whole path.
  UC_ASSIGN_OR_RETURN(const std::string root, CreateVolume("/"));
  const DiskUsage disk = MeasureDisk(root).value_or(DiskUsage());
  const int64_t reserve = std::min<int64_t>(disk.total_bytes / 20, 1'000'000'000);
  if (disk.free_bytes - reserve < snapshot_.bytes()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "a copy needs ", FormatBytes(snapshot_.bytes() + reserve), ", and the machine has ",
        FormatBytes(disk.free_bytes), " free; make room with: uc prune"));
  }
  UC_RETURN_IF_ERROR(restic_
                         .Run({.arguments = {"restore", "--no-lock", "--quiet", "--target=" + root,
                                             "--", snapshot_.id()}})
                         .status());
  for (const std::string& volume : snapshot_.volumes()) {
    const auto path = std::ranges::find_if(
        snapshot_.paths(),
        [&](const std::filesystem::path& one) { return one.parent_path().filename() == volume; });
    if (path == snapshot_.paths().end())
      return absl::DataLossError("the backup has no folder for the volume " + volume);
    UC_ASSIGN_OR_RETURN(const std::string folder, CreateVolume(volume));
    UC_RETURN_IF_ERROR(volumes::RenameTree(root + *path, folder));
  }
  return host_.engine.RemoveVolume(replicas::ScratchVolumeName(prefix_, "/"));
}

absl::Status Scratch::Start(uint64_t revision, const std::string& image) {
  v1::ServiceSpec spec = host_.mirror.Read([&](const store::ClusterView& view) {
    return view.specs.Get(store::keys::SpecId(snapshot_.project(), revision, snapshot_.service()));
  });
  spec.mutable_container()->set_image(image);
  UC_RETURN_IF_ERROR(Annotate(host_.fetch_image(spec, cancellation_), "fetching " + image));
  v1::LocalReplica settings;
  v1::Replica& replica = *settings.mutable_replica();
  replica.set_project(snapshot_.project());
  replica.set_service(snapshot_.service());
  replica.set_revision(revision);
  replica.set_slot(std::max(snapshot_.slot(), 1U));
  replica.set_image(image);
  settings.mutable_overrides()->set_image(image);
  settings.mutable_sandbox()->set_scratch_prefix(prefix_);
  *settings.mutable_sandbox()->mutable_volumes() = snapshot_.volumes();
  UC_ASSIGN_OR_RETURN(container_,
                      replicas::OneOff::Create(host_.replicas, settings, cancellation_));
  UC_ASSIGN_OR_RETURN(const bool started, container_->Start(cancellation_));
  if (!started)
    return absl::FailedPreconditionError("the container " + container_->record().failure());
  return AwaitHealthy();
}

absl::Status Scratch::AwaitHealthy() {
  const std::string& name = container_->name();
  const absl::Time began = absl::Now();
  for (int passes = 0; cancellation_.Sleep(kHealthInterval);) {
    UC_ASSIGN_OR_RETURN(const docker::ContainerInfo info, host_.engine.InspectContainer(name));
    has_health_check_ = info.healthcheck.has_value();
    const absl::Status healthy =
        info.running
            ? replicas::ProbeReadiness(host_.engine, container_->record(), info, cancellation_)
            : absl::UnknownError(absl::StrCat("it exited ", info.exit_code));
    passes = healthy.ok() ? passes + 1 : 0;
    if (passes == (has_health_check_ ? kPassesWithCheck : kPassesWithoutCheck)) return healthy;
    const absl::Duration patience = std::max(replicas::ReadinessTimeout(info), kRecoveryTime) +
                                    absl::Seconds(snapshot_.bytes() / kRecoveredBytesPerSecond);
    if (healthy.ok() || (info.running && absl::Now() < began + patience)) continue;
    std::string output = host_.engine.LastOutput(name, 3).value_or("");
    output.erase(0, output.size() - std::min(output.size(), kQuotedOutputBytes));
    return absl::FailedPreconditionError(absl::StrCat(
        "the service does not come up on the restored data: ", healthy.message(),
        output.empty() ? "" : "; it wrote: ", ValidUtf8(absl::StripAsciiWhitespace(output))));
  }
  return absl::CancelledError("it was cancelled");
}

absl::Status Scratch::LoadDump(const v1::Arguments& command) {
  const auto input = [&](const Restic::Sink& sink) { return restic_.Dump(snapshot_, sink); };
  return Annotate(streams::RunPiped(*host_.engine.streams(), container_->name(), command,
                                    {.input = input}, cancellation_),
                  "`restore`");
}

absl::Status Scratch::Check(const v1::Arguments& command) {
  // Without a health check, the service may not be ready yet.
  const absl::Time deadline =
      absl::Now() + (has_health_check_ ? absl::ZeroDuration() : kCheckPatience);
  while (true) {
    UC_ASSIGN_OR_RETURN(
        const docker::ExecResult result,
        host_.engine.Exec(container_->name(),
                          {.command = {command.values().begin(), command.values().end()},
                           .timeout = kCheckTimeout},
                          cancellation_));
    if (result.exit_code == 0) return absl::OkStatus();
    if (absl::Now() >= deadline || !cancellation_.Sleep(absl::Seconds(2)))
      return absl::FailedPreconditionError("`check` " + replicas::Describe(result));
  }
}

absl::Status Scratch::Stop() {
  if (container_ == nullptr) return absl::OkStatus();
  return std::exchange(container_, nullptr)->Remove(cancellation_);
}

absl::StatusOr<std::map<std::string, std::string>> Scratch::FilledVolumes() const {
  std::map<std::string, std::string> filled;
  for (const std::string& volume : snapshot_.volumes()) {
    const auto found = host_.engine.InspectVolume(replicas::ScratchVolumeName(prefix_, volume));
    if (absl::IsNotFound(found.status())) continue;
    UC_RETURN_IF_ERROR(found.status());
    std::error_code error;
    if (snapshot_.kind() == v1::Snapshot::KIND_FILES ||
        !std::filesystem::is_empty(found->mountpoint(), error))
      filled[volume] = found->name();
  }
  return filled;
}

}  // namespace uc::backups
