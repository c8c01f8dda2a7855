#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/bytes.h"
#include "tools/uc/output/json.h"
#include "tools/uc/status_view.h"

namespace uc::cli {
namespace {

using UsageRows = std::vector<std::vector<std::string>>;

// As `docker stats` counts: one core is 100.
double CpuPercent(double cores) { return std::round(cores * 1000) / 10; }

std::string FormatCpu(double cores) { return absl::StrFormat("%.1f%%", CpuPercent(cores)); }

std::string FormatMemory(int64_t bytes, int64_t limit) {
  return FormatBytes(bytes) + (limit == 0 ? "" : " / " + FormatBytes(limit));
}

// They come sorted by name.
template <typename Entry>
void SortUsage(std::vector<Entry>& entries, const std::string& key) {
  std::stable_sort(entries.begin(), entries.end(), [&](const Entry& a, const Entry& b) {
    if (key == "cpu") return CpuPercent(a.cpu) > CpuPercent(b.cpu);
    return key == "memory" && a.memory_bytes > b.memory_bytes;
  });
}

// In at most so many lines, of which one may say how many rows are left out.
std::string FormatFirstRows(UsageRows rows, size_t lines, const Style& style) {
  if (rows.size() <= lines) return FormatTable(rows, style);
  const size_t kept = std::max<size_t>(lines, 3) - 1;
  const size_t hidden = rows.size() - std::min(kept, rows.size());
  rows.resize(rows.size() - hidden);
  return FormatTable(rows, style) + (hidden == 0 ? "" : absl::StrCat("and ", hidden, " more\n"));
}

}  // namespace

std::string FormatUsage(Usage usage, const UsageLayout& layout, const Style& style) {
  SortUsage(usage.machines, layout.sort);
  SortUsage(usage.services, layout.sort);
  SortUsage(usage.replicas, layout.sort);
  UsageRows machines = {{"MACHINE", "REPLICAS", "CPU", "MEMORY"}};
  for (const Usage::Machine& one : usage.machines) {
    machines.push_back({one.name, "-", "no answer", "-"});
    if (!one.measured) continue;
    machines.back() = {one.name, absl::StrCat(one.replicas),
                       absl::StrCat(FormatCpu(one.cpu), " / ", one.cpus * 100, "%"),
                       FormatMemory(one.memory_bytes, one.memory_total_bytes)};
  }
  UsageRows services = {{"SERVICE", "PROJECT", "REPLICAS", "CPU", "MEMORY"}};
  for (const Usage::Service& one : usage.services) {
    services.push_back({one.service, one.project, absl::StrCat(one.replicas), FormatCpu(one.cpu),
                        FormatMemory(one.memory_bytes, one.memory_limit_bytes)});
  }
  UsageRows replicas = {{"REPLICA", "MACHINE", "CPU", "MEMORY"}};
  for (const Usage::Replica& one : usage.replicas)
    replicas.push_back({one.name, one.machine, FormatCpu(one.cpu),
                        FormatMemory(one.memory_bytes, one.memory_limit_bytes)});

  // The machines get a third of the lines, and what the others do not need.
  const UsageRows& lower = layout.replicas ? replicas : services;
  const size_t lines = std::max<size_t>(layout.rows, 7) - 1;
  const size_t upper = std::min(
      machines.size(), std::max({size_t{3}, lines / 3, lines - std::min(lines, lower.size())}));
  return absl::StrCat(FormatFirstRows(machines, upper, style), "\n",
                      FormatFirstRows(lower, lines - upper, style));
}

std::string UsageJson(const Usage& usage) {
  Json machines = Json::array();
  for (const Usage::Machine& one : usage.machines) {
    const auto figure = [&](auto value) { return one.measured ? Json(value) : Json(); };
    machines.push_back({{"machine", one.name},
                        {"problem", one.problem},
                        {"replicas", figure(one.replicas)},
                        {"cpus", figure(one.cpus)},
                        {"cpu_percent", figure(CpuPercent(one.cpu))},
                        {"memory_bytes", figure(one.memory_bytes)},
                        {"memory_total_bytes", figure(one.memory_total_bytes)}});
  }
  const auto with_figures = [](Json json, const auto& one) {
    json["cpu_percent"] = CpuPercent(one.cpu);
    json["memory_bytes"] = one.memory_bytes;
    json["memory_limit_bytes"] =
        one.memory_limit_bytes == 0 ? Json() : Json(one.memory_limit_bytes);
    return json;
  };
  Json services = Json::array();
  for (const Usage::Service& one : usage.services)
    services.push_back(with_figures(
        {{"project", one.project}, {"service", one.service}, {"replicas", one.replicas}}, one));
  Json replicas = Json::array();
  for (const Usage::Replica& one : usage.replicas) {
    replicas.push_back(with_figures({{"name", one.name},
                                     {"project", one.project},
                                     {"service", one.service},
                                     {"machine", one.machine}},
                                    one));
  }
  return JsonText({{"machines", machines}, {"services", services}, {"replicas", replicas}});
}

}  // namespace uc::cli
