#include "client/monitor.h"

#include <algorithm>
#include <map>
#include <utility>

#include "client/transport/calls.h"
#include "proto/convert.h"
#include "uc/v1/monitor.grpc.pb.h"

namespace uc {
namespace {

using Reading = v1::MeasureUsageResponse;
using TrafficByService = std::map<std::pair<std::string, std::string>, Usage::Traffic>;

constexpr absl::Duration kFirstSample = absl::Seconds(1);

void AddUsageOf(const Reading& before, const Reading& after, Usage& usage) {
  Usage::Machine& machine = usage.machines.back();
  const auto cores = [&](int64_t from, int64_t to) {
    // A container that has restarted counts from zero again.
    const auto spent = static_cast<double>(to >= from ? to - from : to);
    return std::min<double>(spent / static_cast<double>(after.clock_nanos() - before.clock_nanos()),
                            after.cpus());
  };
  machine.measured = true;
  machine.problem = after.problem();
  machine.replicas = after.replicas_size();
  machine.cpus = after.cpus();
  machine.cpu = cores(before.cpu_nanos(), after.cpu_nanos());
  machine.memory_bytes = after.memory_bytes();
  machine.memory_total_bytes = after.memory_total_bytes();
  std::map<std::string, int64_t> spent;
  for (const Reading::Entry& entry : before.replicas()) spent[entry.name()] = entry.cpu_nanos();
  for (const Reading::Entry& entry : after.replicas()) {
    // A replica that is new in this reading has no baseline, so its use counts as zero.
    const int64_t from = spent.try_emplace(entry.name(), entry.cpu_nanos()).first->second;
    usage.replicas.push_back({entry.name(), entry.project(), entry.service(), machine.name,
                              cores(from, entry.cpu_nanos()), entry.memory_bytes(),
                              entry.memory_limit_bytes()});
  }
}

// Returns how many responses of each class there were between two readings of a service.
std::map<uint32_t, uint64_t> ResponsesBetween(const Reading::Traffic& before,
                                              const Reading::Traffic& after) {
  std::map<uint32_t, uint64_t> responses(after.responses().begin(), after.responses().end());
  // A daemon that has restarted counts from zero again.
  for (const auto& [status_class, count] : before.responses()) {
    if (responses[status_class] < count) return responses;
  }
  for (const auto& [status_class, count] : before.responses()) responses[status_class] -= count;
  return responses;
}

void AddTrafficOf(const Reading& before, const Reading& after, TrafficByService& traffic) {
  constexpr uint32_t kServerErrors = 5;
  const double seconds =
      absl::ToDoubleSeconds(absl::Nanoseconds(after.clock_nanos() - before.clock_nanos()));
  std::map<std::pair<std::string, std::string>, const Reading::Traffic*> earlier;
  for (const Reading::Traffic& entry : before.traffic()) {
    earlier[{entry.project(), entry.service()}] = &entry;
  }
  for (const Reading::Traffic& entry : after.traffic()) {
    const std::pair name(entry.project(), entry.service());
    Usage::Traffic& sum = traffic[name];
    sum.open += entry.open();
    // A service that is new in this reading has no baseline, so its requests count as zero.
    const Reading::Traffic& baseline = *earlier.try_emplace(name, &entry).first->second;
    for (const auto& [status_class, count] : ResponsesBetween(baseline, entry)) {
      if (count == 0) continue;
      const double rate = static_cast<double>(count) / seconds;
      sum.requests_per_second += rate;
      if (status_class == kServerErrors) sum.errors_per_second += rate;
      sum.latency += (FromProto(entry.latency()) - sum.latency) * (rate / sum.requests_per_second);
    }
  }
}

std::vector<Usage::Service> SumByService(const std::vector<Usage::Replica>& replicas,
                                         const TrafficByService& traffic) {
  std::map<std::pair<std::string, std::string>, Usage::Service> sums;
  for (const Usage::Replica& replica : replicas) {
    Usage::Service& sum = sums[{replica.project, replica.service}];
    const bool limited =
        replica.memory_limit_bytes > 0 && (sum.replicas == 0 || sum.memory_limit_bytes > 0);
    sum = {replica.project,
           replica.service,
           sum.replicas + 1,
           sum.cpu + replica.cpu,
           sum.memory_bytes + replica.memory_bytes,
           limited ? sum.memory_limit_bytes + replica.memory_limit_bytes : 0};
  }
  for (const auto& [name, requests] : traffic) {
    if (!sums.contains(name) && requests.requests_per_second == 0 && requests.open == 0) continue;
    sums.try_emplace(name, Usage::Service{name.first, name.second}).first->second.traffic =
        requests;
  }
  std::vector<Usage::Service> services;
  for (auto& [name, sum] : sums) services.push_back(std::move(sum));
  return services;
}

}  // namespace

Usage UsageBetween(const std::vector<v1::MachineReply>& before,
                   const std::vector<v1::MachineReply>& after) {
  Usage usage;
  TrafficByService traffic;
  for (const v1::MachineReply& reply : after) {
    Usage::Machine& machine = usage.machines.emplace_back();
    machine.name = reply.machine();
    const auto earlier =
        std::ranges::find(before, reply.machine_id(), &v1::MachineReply::machine_id);
    const Reading& reading = reply.payload().measure_usage();
    if (!reply.has_payload()) {
      machine.problem = reply.status().message();
    } else if (earlier == before.end() || !earlier->has_payload() ||
               earlier->payload().measure_usage().clock_nanos() >= reading.clock_nanos()) {
      machine.problem = "it has only just answered";
    } else {
      AddUsageOf(earlier->payload().measure_usage(), reading, usage);
      AddTrafficOf(earlier->payload().measure_usage(), reading, traffic);
    }
  }
  std::ranges::sort(usage.machines, {}, &Usage::Machine::name);
  std::ranges::sort(usage.replicas, {}, &Usage::Replica::name);
  usage.services = SumByService(usage.replicas, traffic);
  return usage;
}

absl::StatusOr<v1::ClusterReport> Monitor::Report(const Cancellation& cancellation) {
  return Call(TransportOf(client_), &v1::Monitoring::Stub::GetReport, v1::GetReportRequest(),
              cancellation);
}

absl::Status Monitor::WatchUsage(const UsageOptions& options,
                                 const std::function<bool(const Usage&)>& on_sample,
                                 const Cancellation& cancellation) {
  v1::Query query;
  query.mutable_measure_usage();
  absl::Time next = absl::Now() + std::min(options.interval, kFirstSample);
  UC_ASSIGN_OR_RETURN(auto before, client_.Ask(options.machines, query, cancellation));
  // After a slow reply, the next sample still needs enough time to be meaningful.
  while (cancellation.Sleep(
      std::max(next - absl::Now(), std::min(options.interval, kFirstSample) / 2))) {
    next = absl::Now() + options.interval;
    UC_ASSIGN_OR_RETURN(auto after, client_.Ask(options.machines, query, cancellation));
    if (!on_sample(UsageBetween(before, after))) return absl::OkStatus();
    before = std::move(after);
  }
  return absl::CancelledError("cancelled");
}

}  // namespace uc
