#include "machine/telemetry/metrics/usage_meter.h"

#include <unistd.h>

#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/telemetry/metrics/kernel_file.h"
#include "proto/text.h"

namespace uc::metrics {
namespace {

// Cuts a cgroup path off after the container's own folder. An init system in a container moves its
// first process to a cgroup further down.
std::string ContainerCgroupPath(const std::string& path, const std::string& container_id) {
  const size_t at = path.find(container_id);
  return at == std::string::npos ? path : path.substr(0, path.find('/', at));
}

absl::Status MeasureMachine(const std::string& root, v1::MeasureUsageResponse& response) {
  UC_ASSIGN_OR_RETURN(const KernelFile stat, KernelFile::Read(root + "/proc/stat"));
  int64_t ticks = 0;
  // Sum all columns but idle and iowait. The time of guests is already part of the first two
  // columns.
  for (const size_t column : {0, 1, 2, 5, 6, 7}) {
    UC_ASSIGN_OR_RETURN(const int64_t spent, stat.Number("cpu", column));
    ticks += spent;
  }
  response.set_cpu_nanos(ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK)));
  response.set_cpus(stat.CountKeys("cpu") - 1);
  UC_ASSIGN_OR_RETURN(const KernelFile memory, KernelFile::Read(root + "/proc/meminfo"));
  UC_ASSIGN_OR_RETURN(const int64_t total, memory.Number("MemTotal:"));
  UC_ASSIGN_OR_RETURN(const int64_t available, memory.Number("MemAvailable:"));
  response.set_memory_total_bytes(total * 1024);
  response.set_memory_bytes((total - available) * 1024);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::MeasureUsageResponse> UsageMeter::Measure(
    const std::vector<RunningReplica>& replicas) {
  v1::MeasureUsageResponse response;
  const auto report_problem = [&](const RunningReplica& replica, const absl::Status& failure) {
    response.set_problem(ValidUtf8(Annotate(failure, replica.name).message()));
  };
  std::map<std::string, Cgroup> known;
  {
    const absl::MutexLock lock(&mutex_);
    known = cgroups_;
  }
  // Finding the cgroups is slow, so it comes first. All the counters are then read at one moment.
  std::map<std::string, Cgroup> cgroups;
  for (const RunningReplica& replica : replicas) {
    const auto found = known.find(replica.container_id);
    const absl::StatusOr<Cgroup> cgroup =
        found == known.end() ? FindCgroup(replica) : found->second;
    if (cgroup.ok()) cgroups[replica.container_id] = *cgroup;
    if (!cgroup.ok() && !absl::IsNotFound(cgroup.status()))
      report_problem(replica, cgroup.status());
    if (IsTransient(cgroup.status())) break;
  }

  response.set_clock_nanos(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
  UC_RETURN_IF_ERROR(MeasureMachine(root_, response));
  for (const RunningReplica& replica : replicas) {
    const auto cgroup = cgroups.find(replica.container_id);
    if (cgroup == cgroups.end()) continue;
    v1::MeasureUsageResponse::Entry entry;
    if (const absl::Status read = Read(cgroup->second, entry); !read.ok()) {
      cgroups.erase(cgroup);
      // A container that has just ended is no problem.
      if (FindCgroup(replica).ok()) report_problem(replica, read);
      continue;
    }
    entry.set_name(replica.name);
    entry.set_project(replica.project);
    entry.set_service(replica.service);
    if (entry.memory_limit_bytes() > response.memory_total_bytes())
      entry.clear_memory_limit_bytes();
    *response.add_replicas() = std::move(entry);
  }
  const absl::MutexLock lock(&mutex_);
  cgroups_ = std::move(cgroups);
  return response;
}

absl::StatusOr<UsageMeter::Cgroup> UsageMeter::FindCgroup(const RunningReplica& replica) const {
  UC_ASSIGN_OR_RETURN(const docker::ContainerInfo container,
                      engine_.InspectContainer(replica.name));
  if (!container.running) return absl::NotFoundError("it does not run");
  UC_ASSIGN_OR_RETURN(const std::string lines,
                      ReadFile(absl::StrCat(root_, "/proc/", container.pid, "/cgroup")));
  // Each line is NUMBER:CONTROLLERS:PATH. The line of cgroups v2 has no controller.
  std::map<std::string, std::string> paths;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    for (const absl::string_view controller : absl::StrSplit(parts[1], ','))
      paths[std::string(controller)] = ContainerCgroupPath(parts[2], container.id);
  }
  const std::string top = root_ + "/sys/fs/cgroup";
  if (paths.contains("cpuacct") && paths.contains("memory"))
    return Cgroup{top + "/cpuacct" + paths["cpuacct"], top + "/memory" + paths["memory"]};
  if (paths.contains("")) return Cgroup{top + paths[""], top + paths[""], true};
  return absl::FailedPreconditionError("the kernel does not count its CPU and memory");
}

absl::Status UsageMeter::Read(const Cgroup& cgroup, v1::MeasureUsageResponse::Entry& entry) {
  const auto number = [](const std::string& path,
                         const std::string& key = "") -> absl::StatusOr<int64_t> {
    UC_ASSIGN_OR_RETURN(const KernelFile file, KernelFile::Read(path));
    return file.Number(key);
  };
  const bool v2 = cgroup.unified;
  UC_ASSIGN_OR_RETURN(const int64_t cpu, v2 ? number(cgroup.cpu + "/cpu.stat", "usage_usec")
                                            : number(cgroup.cpu + "/cpuacct.usage"));
  const std::string memory = cgroup.memory + "/memory.";
  UC_ASSIGN_OR_RETURN(const int64_t used, number(memory + (v2 ? "current" : "usage_in_bytes")));
  UC_ASSIGN_OR_RETURN(const int64_t cache,
                      number(memory + "stat", v2 ? "inactive_file" : "total_inactive_file"));
  entry.set_cpu_nanos(v2 ? cpu * 1000 : cpu);
  entry.set_memory_bytes(cache < used ? used - cache : used);
  // A container with no limit has "max" here, or a huge number in cgroups v1.
  entry.set_memory_limit_bytes(number(memory + (v2 ? "max" : "limit_in_bytes")).value_or(0));
  return absl::OkStatus();
}

}  // namespace uc::metrics
