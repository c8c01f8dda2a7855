#include "machine/containers/images/disk_space.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/disk.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/docker/errors.h"

namespace uc::images {
namespace {

constexpr absl::Duration kSpaceWatchInterval = absl::Milliseconds(50);

absl::Status NoSpaceError(const std::string& machine, const v1::Disk& disk, absl::string_view why) {
  return absl::ResourceExhaustedError(
      absl::StrCat("not enough disk space: ", machine, " has ", FormatBytes(disk.free_bytes()),
                   " free of ", FormatBytes(disk.total_bytes()), " in ", disk.path(), ", and ", why,
                   ". To make room: uc prune -m ", machine));
}

}  // namespace

int64_t ReserveBytesFor(int64_t total_bytes) {
  return std::clamp<int64_t>(total_bytes / 20, 32'000'000, 1'000'000'000);
}

std::vector<std::string> ImageFolders(const docker::EngineInfo& engine) {
  if (engine.containerd_store) return {engine.data_folder, "/var/lib/containerd"};
  return {engine.data_folder};
}

std::vector<v1::Disk> InspectDisks(const std::vector<std::string>& folders) {
  std::vector<v1::Disk> disks;
  std::set<dev_t> seen;
  for (const std::string& folder : folders) {
    struct stat file = {};
    const DiskUsage usage = MeasureDisk(folder).value_or(DiskUsage());
    if (stat(folder.c_str(), &file) != 0 || usage.total_bytes == 0 ||
        !seen.insert(file.st_dev).second) {
      continue;
    }
    v1::Disk& disk = disks.emplace_back();
    disk.set_path(folder);
    disk.set_total_bytes(usage.total_bytes);
    disk.set_free_bytes(usage.free_bytes);
    disk.set_reserve_bytes(ReserveBytesFor(disk.total_bytes()));
    disk.set_total_inodes(usage.total_inodes);
    disk.set_free_inodes(usage.free_inodes);
  }
  return disks;
}

absl::Status RequireSpaceForFiles(const std::string& machine, const std::string& folder,
                                  int64_t bytes) {
  for (const v1::Disk& disk : InspectDisks({folder})) {
    if (disk.free_bytes() >= bytes + disk.reserve_bytes()) continue;
    return NoSpaceError(machine, disk,
                        absl::StrCat("needs ", FormatBytes(bytes), " for the files with ",
                                     FormatBytes(disk.reserve_bytes()), " to spare"));
  }
  return absl::OkStatus();
}

absl::Status DiskSpace::Require(int64_t bytes) const {
  for (const v1::Disk& disk : inspect()) {
    if (disk.free_bytes() >= bytes + disk.reserve_bytes()) continue;
    const std::string reserve = FormatBytes(disk.reserve_bytes());
    return NoSpaceError(machine, disk,
                        bytes == 0 ? "takes no image with less than " + reserve
                                   : absl::StrCat("needs ", FormatBytes(bytes),
                                                  " for the image with ", reserve, " to spare"));
  }
  return absl::OkStatus();
}

absl::Status DiskSpace::RunTransfer(
    int64_t bytes, const std::function<absl::Status(const Cancellation&)>& transfer,
    const Cancellation& cancellation) const {
  UC_RETURN_IF_ERROR(Require(bytes));
  const std::vector<v1::Disk> before = inspect();
  Cancellation transfer_cancellation;
  const Cancellation::Hook hook(cancellation, [&] { transfer_cancellation.Cancel(); });
  std::optional<std::string> filled;
  absl::Status status;
  {
    const Worker watch([&](const Cancellation& /*stopping*/) {
      for (const v1::Disk& disk : inspect()) {
        if (disk.free_bytes() < disk.reserve_bytes() / 2) filled = disk.path();
      }
      if (filled) transfer_cancellation.Cancel();
      return filled ? absl::InfiniteDuration() : kSpaceWatchInterval;
    });
    status = transfer(transfer_cancellation);
  }

  if (status.ok() || (!filled && !docker::IsDiskFull(status))) return status;
  for (const v1::Disk& disk : before) {
    if (filled.value_or(disk.path()) == disk.path())
      return NoSpaceError(machine, disk, "the image turned out not to fit");
  }
  return status;
}

}  // namespace uc::images
