// Validates a container's limits and reservations.
#include <algorithm>
#include <array>

#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/quote.h"

namespace uc::checks {
namespace {

// These are Docker's own minimums.
constexpr int64_t kMinMemoryBytes = 6 << 20;
constexpr int64_t kMinNanoCpus = 10'000'000;
constexpr int64_t kUnlimited = -1;

absl::Status CheckUlimit(const std::string& name, const v1::Resources::Ulimit& limit) {
  constexpr std::array<absl::string_view, 15> kNames = {
      "core",   "cpu",   "data", "fsize",  "locks",  "memlock",    "msgqueue", "nice",
      "nofile", "nproc", "rss",  "rtprio", "rttime", "sigpending", "stack"};
  if (std::find(kNames.begin(), kNames.end(), name) == kNames.end()) {
    return Invalid("ulimits: ", QuoteInput(name), " is not a limit such as nofile or nproc");
  }
  if (limit.soft() < kUnlimited || limit.hard() < kUnlimited) {
    return Invalid("ulimits.", name, ": must be -1 (no limit) or more");
  }
  if (limit.hard() != kUnlimited && (limit.soft() == kUnlimited || limit.soft() > limit.hard())) {
    return Invalid("ulimits.", name, ": the soft limit is above the hard one");
  }
  return absl::OkStatus();
}

absl::Status CheckBlockIo(const v1::BlockIo& io) {
  if (io.weight() != 0) {
    UC_RETURN_IF_ERROR(CheckRange("blkio_config.weight", io.weight(), 10, 1000));
  }
  for (const auto* rates : {&io.weight_device(), &io.device_read_bps(), &io.device_write_bps(),
                            &io.device_read_iops(), &io.device_write_iops()}) {
    UC_RETURN_IF_ERROR(CheckCount("blkio_config", rates->size()));
    for (const auto& [path, rate] : *rates) {
      UC_RETURN_IF_ERROR(CheckAbsolutePath("blkio_config", path));
      UC_RETURN_IF_ERROR(
          CheckRange("blkio_config", rate, 0, rates == &io.weight_device() ? 1000 : INT64_MAX));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCpu(const v1::Resources& resources) {
  if (resources.nano_cpus() != 0 && resources.nano_cpus() < kMinNanoCpus) {
    return Invalid("cpus: the least is 0.01");
  }
  constexpr int64_t kMaxNanoCpus = int64_t{100'000} * 1'000'000'000;
  if (resources.reserved_nano_cpus() < 0 || resources.reserved_nano_cpus() > kMaxNanoCpus) {
    return Invalid("reservations.cpus: must be from 0 to 100000");
  }
  if (resources.nano_cpus() != 0 && (resources.cpu_period() > 0 || resources.cpu_quota() > 0)) {
    return Invalid("cpus: Docker takes this, or cpu_period and cpu_quota, but not both");
  }
  UC_RETURN_IF_ERROR(CheckRange("cpu_shares", resources.cpu_shares(), 0));
  if (resources.cpu_period() != 0) {
    UC_RETURN_IF_ERROR(CheckRange("cpu_period", resources.cpu_period(), 1000, 1'000'000));
  }
  if (resources.cpu_quota() != 0 && resources.cpu_quota() != kUnlimited) {
    UC_RETURN_IF_ERROR(CheckRange("cpu_quota", resources.cpu_quota(), 1000));
  }
  UC_RETURN_IF_ERROR(CheckRange("cpu_rt_period", resources.cpu_rt_period(), 0));
  UC_RETURN_IF_ERROR(CheckRange("cpu_rt_runtime", resources.cpu_rt_runtime(), kUnlimited));
  return CheckPattern("cpuset", resources.cpuset(), R"(\d+(-\d+)?(,\d+(-\d+)?)*)",
                      "a list of CPUs such as 0-3,6");
}

absl::Status CheckMemory(const v1::Resources& resources) {
  const int64_t limit = resources.memory_bytes();
  if (limit != 0 && limit < kMinMemoryBytes) return Invalid("memory: the least is 6 MiB");
  UC_RETURN_IF_ERROR(
      CheckRange("reservations.memory", resources.reserved_memory_bytes(), 0, int64_t{1} << 50));
  if (limit != 0 && resources.reserved_memory_bytes() > limit) {
    return Invalid("memory: more is reserved than the limit allows");
  }
  UC_RETURN_IF_ERROR(CheckRange("memswap_limit", resources.memswap_limit(), kUnlimited));
  if (resources.memswap_limit() > 0 && (limit == 0 || resources.memswap_limit() < limit)) {
    return Invalid("memswap_limit: counts memory too, so it needs a memory limit no larger");
  }
  UC_RETURN_IF_ERROR(CheckRange("mem_swappiness", resources.mem_swappiness(), kUnlimited, 100));
  if (resources.shm_bytes() < 0) return Invalid("shm_size: cannot be negative");
  return CheckRange("oom_score_adj", resources.oom_score_adj(), -1000, 1000);
}

}  // namespace

absl::Status CheckResources(const v1::Resources& resources) {
  UC_RETURN_IF_ERROR(CheckCpu(resources));
  UC_RETURN_IF_ERROR(CheckMemory(resources));
  UC_RETURN_IF_ERROR(CheckRange("pids_limit", resources.pids_limit(), kUnlimited));
  for (const auto& [name, limit] : resources.ulimits()) {
    UC_RETURN_IF_ERROR(CheckUlimit(name, limit));
  }
  return CheckBlockIo(resources.blkio());
}

}  // namespace uc::checks
