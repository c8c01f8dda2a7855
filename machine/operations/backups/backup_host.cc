#include "machine/operations/backups/backup_host.h"

#include "absl/time/clock.h"

namespace uc::backups {
namespace {

// restic takes a lock of another machine for stale after half an hour.
constexpr absl::Duration kLockPatience = absl::Hours(2);
constexpr absl::Duration kLongestLockDelay = absl::Minutes(2);

}  // namespace

absl::StatusOr<std::unique_ptr<Restic>> OpenRepository(const Host& host,
                                                       const Cancellation& cancellation) {
  const v1::BackupRepository repository = host.mirror.Read(
      [](const store::ClusterView& view) { return view.backup_settings.Get("").repository(); });
  if (repository.url().empty()) {
    return absl::FailedPreconditionError(
        "backups are off; run: uc backup set --to REPOSITORY --password-file FILE");
  }
  return OpenRepository(host, repository, cancellation);
}

absl::StatusOr<std::unique_ptr<Restic>> OpenRepository(const Host& host,
                                                       const v1::BackupRepository& repository,
                                                       const Cancellation& cancellation) {
  // A restic that outlived the daemon would save a copy of files that are no longer paused, or a
  // dump that has been cut short.
  return Restic::Open(repository, {.temporary_folder = host.folders.run,
                                   .cache_folder = host.folders.data + kCacheFolder,
                                   .launcher = {"setpriv", "--pdeathsig", "KILL"},
                                   .cancellation = &cancellation});
}

absl::Status RetryWhileLocked(const Restic& restic, const std::function<absl::Status()>& work,
                              const Cancellation& cancellation) {
  const absl::Time deadline = absl::Now() + kLockPatience;
  for (absl::Duration delay = absl::Seconds(1);; delay = std::min(2 * delay, kLongestLockDelay)) {
    absl::Status status = work();
    if (!absl::IsAborted(status) || absl::Now() > deadline) return status;
    restic.Run({.arguments = {"unlock"}, .timeout = absl::Minutes(1)}).IgnoreError();
    if (!cancellation.Sleep(delay)) return status;
  }
}

}  // namespace uc::backups
