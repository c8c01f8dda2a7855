#include "machine/telemetry/metrics/metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/ipv4.h"
#include "machine/host/ports/ports.h"
#include "machine/telemetry/metrics/kernel_file.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::metrics {
namespace {

// Collects samples in any order, and writes them in Prometheus's text format. The format wants each
// metric's samples together, after its help and its type.
class Exposition {
 public:
  using Labels = std::vector<std::pair<const char*, std::string>>;

  // Adds a sample. The metric is a counter if its name ends in "_total", and otherwise a gauge.
  template <typename Number>
  void Add(const std::string& name, const char* help, Number value, const Labels& labels = {}) {
    std::string& text = metrics_[name];
    if (text.empty()) {
      absl::StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name,
                      name.ends_with("_total") ? " counter\n" : " gauge\n");
    }
    const std::string pairs = absl::StrJoin(labels, ",", [](std::string* out, const auto& label) {
      absl::StrAppend(out, label.first, "=\"",
                      absl::StrReplaceAll(ValidUtf8(label.second),
                                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                      "\"");
    });
    absl::StrAppendFormat(&text, "%s%s %.16g\n", name, pairs.empty() ? "" : "{" + pairs + "}",
                          static_cast<double>(value));
  }

  std::string Text() const {
    std::string all;
    for (const auto& [name, text] : metrics_) all += text;
    return all;
  }

 private:
  std::map<std::string, std::string> metrics_;
};

void AddMachineMetrics(const store::ClusterView& view, Exposition& out) {
  std::map<std::string, int> states = {
      {"up", 0}, {"down", 0}, {"joining", 0}, {"leaving", 0}, {"evicted", 0}};
  int voters = 0;
  int voters_up = 0;
  for (const auto& [id, row] : view.machines.rows) {
    const v1::Machine::Membership membership = row.value.membership();
    const bool up = membership == v1::Machine::MEMBERSHIP_ACTIVE && view.IsLive(id);
    ++states[membership == v1::Machine::MEMBERSHIP_JOINING   ? "joining"
             : membership == v1::Machine::MEMBERSHIP_LEAVING ? "leaving"
             : membership == v1::Machine::MEMBERSHIP_EVICTED ? "evicted"
             : up                                            ? "up"
                                                             : "down"];
    out.Add("uc_machine_up", "Whether the machine holds its lease in the store.", up,
            {{"machine", row.value.name()}});
    voters += view.IsVoter(id) ? 1 : 0;
    voters_up += view.IsVoter(id) && up ? 1 : 0;
  }
  for (const auto& [state, count] : states)
    out.Add("uc_machines", "The cluster's machines.", count, {{"state", state}});
  out.Add("uc_quorum", "Whether this machine is in touch with a store that takes changes.",
          view.connected);
  out.Add("uc_voters", "The machines that vote.", voters);
  out.Add("uc_voters_up", "The voters that are up.", voters_up);
}

void AddServiceMetrics(const store::ClusterView& view, const MetricsInputs& inputs,
                       Exposition& out) {
  for (const auto& service : inputs.services.services()) {
    if (service.mode() == v1::ServiceSpec::MODE_JOB ||
        (service.revision() == 0 && service.rollout().empty()))
      continue;
    const Exposition::Labels labels = {{"project", service.project()},
                                       {"service", service.service()}};
    out.Add("uc_service_replicas_wanted", "The replicas that the service should have.",
            service.desired_replicas(), labels);
    out.Add("uc_service_replicas_ready", "The replicas that get traffic.", service.ready_replicas(),
            labels);
    out.Add("uc_service_stopped", "Whether the service is stopped on purpose.", service.stopped(),
            labels);
  }
  for (const v1::ReplicaStatus& status : inputs.statuses) {
    const v1::Replica* replica = view.replicas.Find(status.name());
    if (replica == nullptr || replica->role() != v1::Replica::ROLE_SERVER) continue;
    out.Add("uc_replica_restarts_total", "How often this daemon has started the replica again.",
            status.restarts(),
            {{"project", replica->project()},
             {"service", replica->service()},
             {"replica", replica->name()}});
  }
}

void AddTrafficMetrics(const v1::MeasureUsageResponse::Traffic& traffic, Exposition& out) {
  const Exposition::Labels labels = {{"project", traffic.project()},
                                     {"service", traffic.service()}};
  // Every class is there from the start, or else rate() would miss its first response.
  for (uint32_t status_class = 1; status_class <= 5; ++status_class) {
    const auto found = traffic.responses().find(status_class);
    Exposition::Labels with_code = labels;
    with_code.emplace_back("code", absl::StrCat(status_class, "xx"));
    out.Add("uc_ingress_requests_total", "The requests that this machine's ingress has answered.",
            found == traffic.responses().end() ? 0 : found->second, with_code);
  }
  out.Add("uc_ingress_open_requests", "The requests and streams that are open.", traffic.open(),
          labels);
  out.Add("uc_ingress_latency_seconds",
          "The mean time until a response began, over about the last thousand requests.",
          absl::ToDoubleSeconds(FromProto(traffic.latency())), labels);
}

void AddRolloutMetrics(const store::ClusterView& view, RolloutCounter::Counts ended,
                       Exposition& out) {
  for (const auto& [result, word] : {std::pair(v1::Outcome::RESULT_COMMITTED, "committed"),
                                     std::pair(v1::Outcome::RESULT_ROLLED_BACK, "rolled_back"),
                                     std::pair(v1::Outcome::RESULT_PAUSED, "paused"),
                                     std::pair(v1::Outcome::RESULT_ABANDONED, "abandoned")}) {
    out.Add("uc_rollouts_total",
            "The cluster's rollouts that have ended since this daemon started.", ended[result],
            {{"result", word}});
  }
  int running = 0;
  int paused = 0;
  for (const auto& [id, row] : view.rollouts.rows) {
    const std::string& project = row.value.project();
    if (view.LastRollout(project) != &row.value) continue;
    running += row.value.finished() ? 0 : 1;
    paused += row.value.finished() && !view.UncommittedServices(project).empty() ? 1 : 0;
  }
  for (const auto& [state, count] : {std::pair("running", running), std::pair("paused", paused)})
    out.Add("uc_rollouts_open", "The projects with such a rollout.", count, {{"state", state}});
}

}  // namespace

RolloutCounter::Counts RolloutCounter::Count(const store::ClusterView& view) {
  const absl::MutexLock lock(&mutex_);
  std::set<std::pair<std::string, absl::Time>> ends;
  for (const auto& [id, row] : view.rollouts.rows) {
    const absl::Time ended = FromProto(row.value.ended_at());
    if (!row.value.finished() || ended < since_) continue;
    if (!seen_.contains(*ends.emplace(id, ended).first)) ++counts_[row.value.outcome().result()];
  }
  seen_ = std::move(ends);
  return counts_;
}

std::string FormatMetrics(const store::ClusterView& view, const MetricsInputs& inputs) {
  Exposition out;
  out.Add("uc_daemon_info", "This machine, and its daemon's version.", 1,
          {{"machine", inputs.machine.name()}, {"version", inputs.machine.daemon_version()}});
  out.Add("uc_docker_up", "Whether this machine can start containers.", inputs.engine_up);
  AddMachineMetrics(view, out);
  AddServiceMetrics(view, inputs, out);
  AddRolloutMetrics(view, inputs.rollouts, out);
  for (const auto& traffic : inputs.traffic) AddTrafficMetrics(traffic, out);
  for (const v1::Disk& disk : inputs.disks.disks()) {
    const Exposition::Labels labels = {{"path", disk.path()}};
    out.Add("uc_disk_size_bytes", "The size of a disk that holds images or uc's data.",
            disk.total_bytes(), labels);
    out.Add("uc_disk_free_bytes", "What is free of it.", disk.free_bytes(), labels);
    out.Add("uc_disk_reserve_bytes", "What images must leave free of it.", disk.reserve_bytes(),
            labels);
  }
  for (const auto& certificate : inputs.ingress.certificates()) {
    const Exposition::Labels labels = {{"hostname", certificate.hostname()}};
    out.Add("uc_certificate_valid", "Whether the site has a valid certificate from its authority.",
            certificate.state() == v1::InspectIngressResponse::Certificate::STATE_VALID, labels);
    if (!certificate.has_expires_at()) continue;
    out.Add("uc_certificate_expiry_timestamp_seconds", "When the site's certificate ends.",
            certificate.expires_at().seconds(), labels);
  }
  return out.Text();
}

std::string FormatProcessMetrics() {
  Exposition out;
  const auto add = [&](const char* name, const char* help, const char* path, const char* key,
                       size_t column, double unit, double origin = 0) {
    const absl::StatusOr<KernelFile> file = KernelFile::Read(path);
    const absl::StatusOr<int64_t> number = file.ok() ? file->Number(key, column) : file.status();
    if (number.ok()) out.Add(name, help, origin + static_cast<double>(*number) * unit);
  };
  constexpr char kStatus[] = "/proc/self/status";
  add("process_resident_memory_bytes", "The daemon's memory in RAM.", kStatus, "VmRSS:", 0, 1024);
  add("process_virtual_memory_bytes", "The daemon's address space.", kStatus, "VmSize:", 0, 1024);
  add("process_threads", "The daemon's threads.", kStatus, "Threads:", 0, 1);
  if (const absl::StatusOr<KernelFile> stat = KernelFile::Read("/proc/stat"); stat.ok()) {
    add("process_start_time_seconds", "When the daemon started.", "/proc/self/stat", "", 21,
        1 / static_cast<double>(sysconf(_SC_CLK_TCK)),
        static_cast<double>(stat->Number("btime").value_or(0)));
  }
  if (rusage usage = {}; getrusage(RUSAGE_SELF, &usage) == 0) {
    out.Add("process_cpu_seconds_total", "The daemon's time on a CPU.",
            absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                  absl::DurationFromTimeval(usage.ru_stime)));
  }
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0)
    out.Add("process_max_fds", "How many files the daemon may have open.", limit.rlim_cur);
  int open_files = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    ++open_files;
  }
  if (!error) out.Add("process_open_fds", "How many it has.", open_files);
  return out.Text();
}

std::string FormatTargets(const store::ClusterView& view, uint16_t port) {
  nlohmann::json groups = nlohmann::json::array();
  for (const v1::Machine& machine : view.ActiveMachines()) {
    const absl::StatusOr<Ipv4Prefix> subnet = Ipv4Prefix::Parse(machine.subnet());
    if (!subnet.ok()) continue;
    groups.push_back(
        {{"targets", {absl::StrCat(ports::MachineAddress(*subnet).ToString(), ":", port)}},
         {"labels", {{"instance", machine.name()}}}});
  }
  return groups.dump() + "\n";
}

}  // namespace uc::metrics
