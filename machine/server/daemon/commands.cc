#include "machine/server/daemon/commands.h"

#include <string>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/blobs/blob_manager.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/replicas/image_volumes.h"
#include "machine/server/daemon/image_host.h"
#include "machine/telemetry/events/reporter.h"
#include "proto/convert.h"
#include "proto/project_files.h"
#include "proto/text.h"
#include "resolver/http_options.h"

namespace uc::daemon {
namespace {

absl::StatusOr<v1::CommandResult> WithDetail(const absl::StatusOr<std::string>& detail) {
  UC_RETURN_IF_ERROR(detail.status());
  v1::CommandResult result;
  result.set_detail(ValidUtf8(*detail));
  return result;
}

absl::Duration DrainTimeOf(const v1::MachineCommand& command) {
  return command.has_duration() ? FromProto(command.duration()) : kDefaultDrainTime;
}

absl::StatusOr<v1::CommandResult> ConfirmRoutes(Member& member, const v1::MachineCommand& command) {
  const v1::MachineCommand::ConfirmRoutes& routes = command.confirm_routes();
  UC_ASSIGN_OR_RETURN(v1::CommandResult result,
                      WithDetail(member.router().Confirm(
                          {.routed = {routes.routed().begin(), routes.routed().end()},
                           .drain = {routes.drain().begin(), routes.drain().end()},
                           .await_drain = !command.no_wait(),
                           .timeout = DrainTimeOf(command),
                           .cancellation = &member.closing()})));
  result.set_still_open(!routes.drain().empty() && !result.detail().empty());
  return result;
}

// ConfirmOnceObserved cannot be cancelled, so it leaves the wait for open requests to Confirm.
absl::StatusOr<std::string> ConfirmControl(Member& member, const v1::MachineCommand& command) {
  const v1::MachineCommand::Control& control = command.control();
  const std::vector<std::string> replicas(control.replicas().begin(), control.replicas().end());
  const bool routed = control.action() == v1::MachineCommand::Control::ACTION_CONFIRM_ROUTED;
  UC_ASSIGN_OR_RETURN(std::string warning,
                      member.router().ConfirmOnceObserved(replicas, routed, absl::ZeroDuration()));
  if (routed || warning.empty()) return warning;
  return member.router().Confirm(
      {.drain = replicas, .timeout = DrainTimeOf(command), .cancellation = &member.closing()});
}

absl::StatusOr<v1::CommandResult> ExecuteControl(Member& member,
                                                 const v1::MachineCommand& command) {
  using Control = v1::MachineCommand::Control;
  const Control& control = command.control();
  switch (control.action()) {
    case Control::ACTION_SUSPEND:
    case Control::ACTION_SUSPEND_TO_RESTART:
    case Control::ACTION_STOP:
    case Control::ACTION_START:
      return member.replicas().Control(control, member.closing(), DrainTimeOf(command));
    case Control::ACTION_CONFIRM_UNROUTED:
    case Control::ACTION_CONFIRM_ROUTED:
      return WithDetail(ConfirmControl(member, command));
    case Control::ACTION_CONFIRM_KNOWN:
      member.router().Refresh();
      return v1::CommandResult();
    default:
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
  }
}

absl::StatusOr<std::string> FetchFiles(Member& member, const v1::ProjectFiles& files) {
  std::string how;
  for (const v1::Blob& blob : BlobsOf(files)) {
    UC_ASSIGN_OR_RETURN(how, member.blobs().Fetch(blob));
  }
  // Read-only files are unpacked now, so that no service is down meanwhile.
  if (!files.has_listing_blob())
    UC_RETURN_IF_ERROR(member.replicas().files().Unpack(files).status());
  return how;
}

absl::StatusOr<v1::CommandResult> DispatchCommand(Member& member,
                                                  const v1::MachineCommand& command) {
  switch (command.command_case()) {
    case v1::MachineCommand::kFetchImage: {
      const absl::Time started = absl::Now();
      const auto fetched =
          images::FetchImage(ImageHostOf(member), command.fetch_image(), member.closing());
      member.reporter().RecordPull(command.project(), command.fetch_image().image(),
                                   {started, absl::Now()});
      if (!fetched.ok()) return fetched.status();
      const absl::Status usable =
          replicas::CheckImageVolumes(member.engine(), member.mirror(), member.machine().id(),
                                      command.project(), command.fetch_image().image());
      if (!absl::IsFailedPrecondition(usable)) return WithDetail(usable.ok() ? fetched : usable);
      v1::CommandResult result;
      result.set_failure(ValidUtf8(usable.message()));
      return result;
    }
    case v1::MachineCommand::kFetchFiles:
      return WithDetail(FetchFiles(member, command.fetch_files()));
    case v1::MachineCommand::kConfirmRoutes:
      return ConfirmRoutes(member, command);
    case v1::MachineCommand::kControl:
      return ExecuteControl(member, command);
    case v1::MachineCommand::kStart:
      return replicas::ReplicaHost::PendingIfNoAddress(
          member.replicas().Start(command, member.closing()), member.closing());
    case v1::MachineCommand::kRunJob:
      return replicas::ReplicaHost::PendingIfNoAddress(
          member.replicas().RunJob(command, member.closing()), member.closing());
    case v1::MachineCommand::kMonitor:
      return member.replicas().Monitor(command, member.closing());
    case v1::MachineCommand::kCheck:
      return member.replicas().Check(command, member.closing());
    case v1::MachineCommand::kStop:
    case v1::MachineCommand::kRemove:
      return member.replicas().Retire(command, member.closing());
    default:
      break;
  }
  return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
}

absl::Status CheckFence(Member& member, const v1::MachineCommand& command) {
  absl::Status passed = member.fences().CheckAndAdvance(command.project(), command.fence());
  if (passed.ok() || absl::IsAborted(passed)) return passed;
  // The fence could not be saved, as happens on a full disk. Confirming routes changes nothing that
  // a fence guards, so one full disk must not fail the deploys on other machines.
  if (command.has_confirm_routes()) return absl::OkStatus();
  // If the disk is full, this check gives an error that says what to do.
  if (command.has_fetch_image())
    UC_RETURN_IF_ERROR(images::SpaceForSpool(ImageHostOf(member)).Require(0));
  return passed;
}

}  // namespace

absl::StatusOr<v1::CommandResult> ExecuteCommand(Member& member,
                                                 const v1::MachineCommand& command) {
  const store::Mirror::WakeLock awake(member.mirror());
  if (!command.has_control()) UC_RETURN_IF_ERROR(CheckFence(member, command));
  if (!command.has_control() || command.store_revision() != 0)
    UC_RETURN_IF_ERROR(member.mirror().AwaitRevision(command.store_revision()));
  absl::StatusOr<v1::CommandResult> result = DispatchCommand(member, command);
  // The next Member will execute the command when it is sent again.
  if (absl::IsCancelled(result.status())) return absl::UnavailableError("the daemon is restarting");
  return result;
}

}  // namespace uc::daemon
