// The VolumeManager's part in the passes that copy a volume for a move.
#include "base/status.h"
#include "machine/containers/volumes/staging.h"
#include "machine/containers/volumes/tree_receiver.h"
#include "machine/containers/volumes/tree_sender.h"
#include "machine/containers/volumes/volume_manager.h"

namespace uc::volumes {
namespace {

absl::Status CopyForgottenError() {
  return absl::AbortedError(
      "its daemon has restarted during the copy, or the move has lost its lock");
}

}  // namespace

absl::StatusOr<VolumeManager::Copy> VolumeManager::TakeCopy(const v1::VolumeTask& task) {
  if (task.pass() == 0) return Copy{.lock_revision = task.lock_revision()};
  const absl::MutexLock lock(&mutex_);
  const auto found = copies_.find(task.volume().name());
  if (found == copies_.end() || found->second.lock_revision != task.lock_revision() ||
      found->second.passes != task.pass())
    return CopyForgottenError();
  return std::move(copies_.extract(found).mapped());
}

void VolumeManager::KeepCopy(const std::string& volume, Copy copy) {
  ++copy.passes;
  const absl::MutexLock lock(&mutex_);
  Copy& kept = copies_[volume];
  if (kept.lock_revision <= copy.lock_revision) kept = std::move(copy);
}

void VolumeManager::ForgetEndedCopies() {
  const absl::MutexLock lock(&mutex_);
  if (copies_.empty()) return;
  const auto locked_at = mirror_.Read([](const store::ClusterView& view) {
    return std::pair(view.locks.ModRevision(kMoveLock), view.revision);
  });
  std::erase_if(copies_, [&](const auto& copy) {
    // A mirror that lags has yet to show the lock.
    return copy.second.lock_revision != locked_at.first &&
           copy.second.lock_revision <= locked_at.second;
  });
}

absl::Status VolumeManager::SendChanges(const v1::VolumeTask& task, const ByteSink& sink,
                                        const Cancellation& cancellation,
                                        v1::VolumeReport& report) {
  UC_ASSIGN_OR_RETURN(Copy copy, TakeCopy(task));
  if (task.pass() == 0) {
    UC_ASSIGN_OR_RETURN(const std::string folder, FolderOf(task.volume().name()));
    copy.sender = std::make_shared<TreeSender>(folder);
  }
  if (copy.sender == nullptr) return CopyForgottenError();
  UC_ASSIGN_OR_RETURN(const TreeSender::Pass pass, copy.sender->Send(sink, cancellation));
  report.set_digest(pass.digest);
  KeepCopy(task.volume().name(), std::move(copy));
  return absl::OkStatus();
}

absl::Status VolumeManager::ApplyChanges(const v1::VolumeTask& task, const ByteSource& source,
                                         const Cancellation& cancellation,
                                         v1::VolumeReport& report) {
  UC_ASSIGN_OR_RETURN(Copy copy, TakeCopy(task));
  const bool first = task.pass() == 0;
  if (!first && copy.receiver == nullptr) return CopyForgottenError();
  if (first) copy.staging = NewStagingName();
  const auto apply = [&](const std::string& folder) -> absl::Status {
    if (first)
      copy.receiver = std::make_shared<TreeReceiver>(folder + kPartialFolder, folder + "/spare");
    UC_ASSIGN_OR_RETURN(const TreeReceiver::Pass pass,
                        copy.receiver->Receive(source, LimitToFreeSpace({}, folder), cancellation));
    report.set_digest(pass.digest);
    if (!task.last_pass()) return absl::OkStatus();
    return RenameTree(folder + kPartialFolder, folder + kCompleteFolder);
  };
  UC_RETURN_IF_ERROR(FillStaging(task.volume().name(), copy.staging, first, apply));
  report.set_staging(copy.staging);
  if (!task.last_pass()) KeepCopy(task.volume().name(), std::move(copy));
  return absl::OkStatus();
}

absl::Status VolumeManager::CheckUnchanged(const v1::VolumeTask& task) {
  UC_ASSIGN_OR_RETURN(const Copy copy, TakeCopy(task));
  return copy.sender == nullptr ? CopyForgottenError() : copy.sender->CheckUnchanged();
}

}  // namespace uc::volumes
