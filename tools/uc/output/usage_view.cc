#include "tools/uc/output/usage_view.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/bytes.h"
#include "tools/uc/output/table.h"

namespace uc::cli {
namespace {

std::string FormatCpu(double cores) { return absl::StrFormat("%.1f%%", CpuPercent(cores)); }

std::string FormatMemory(int64_t bytes, int64_t limit) {
  return FormatBytes(bytes) + (limit == 0 ? "" : " / " + FormatBytes(limit));
}

// Returns the cells for requests a second, the share of errors, and the latency.
std::vector<std::string> FormatTraffic(const std::optional<Usage::Traffic>& traffic) {
  if (!traffic) return {"-", "-", "-"};
  if (traffic->requests_per_second == 0) return {"0.0", "-", "-"};
  return {absl::StrFormat("%.1f", traffic->requests_per_second),
          absl::StrFormat("%.1f%%", ErrorPercent(*traffic)),
          absl::StrFormat("%.0fms", absl::ToDoubleMilliseconds(traffic->latency))};
}

Table ServiceTable(const std::vector<Usage::Service>& services) {
  const bool has_sites = std::ranges::any_of(
      services, [](const Usage::Service& one) { return one.traffic.has_value(); });
  Table table = {{"SERVICE", "PROJECT", "REPLICAS", "CPU", "MEMORY"}};
  if (has_sites) table.back().insert(table.back().end(), {"REQ/S", "5XX", "LATENCY"});
  for (const Usage::Service& one : services) {
    table.push_back({one.service, one.project, absl::StrCat(one.replicas), FormatCpu(one.cpu),
                     FormatMemory(one.memory_bytes, one.memory_limit_bytes)});
    if (!has_sites) continue;
    for (const std::string& cell : FormatTraffic(one.traffic)) table.back().push_back(cell);
  }
  return table;
}

// The entries arrive sorted by name, and the stable sort keeps that order among equals.
template <typename Entry>
void SortUsage(std::vector<Entry>& entries, const std::string& key) {
  std::ranges::stable_sort(entries, [&](const Entry& a, const Entry& b) {
    if (key == "cpu") return CpuPercent(a.cpu) > CpuPercent(b.cpu);
    return key == "memory" && a.memory_bytes > b.memory_bytes;
  });
}

// Formats the table in at most `lines` lines, of which one may say how many rows are left out.
std::string FormatFirstRows(Table rows, size_t lines, const Style& style) {
  if (rows.size() <= lines) return FormatTable(rows, style);
  const size_t kept = std::max<size_t>(lines, 3) - 1;
  const size_t hidden = rows.size() - std::min(kept, rows.size());
  rows.resize(rows.size() - hidden);
  return FormatTable(rows, style) + (hidden == 0 ? "" : absl::StrCat("and ", hidden, " more\n"));
}

}  // namespace

double CpuPercent(double cores) { return std::round(cores * 1000) / 10; }

double ErrorPercent(const Usage::Traffic& traffic) {
  if (traffic.errors_per_second == 0) return 0;
  // A rare error is rounded up, so that it shows.
  const double share = traffic.errors_per_second / traffic.requests_per_second;
  return std::max(std::round(share * 1000), 1.0) / 10;
}

std::string FormatUsage(Usage usage, const UsageLayout& layout, const Style& style) {
  SortUsage(usage.machines, layout.sort);
  SortUsage(usage.services, layout.sort);
  SortUsage(usage.replicas, layout.sort);
  Table machines = {{"MACHINE", "REPLICAS", "CPU", "MEMORY"}};
  for (const Usage::Machine& one : usage.machines) {
    machines.push_back({one.name, "-", "no answer", "-"});
    if (!one.measured) continue;
    machines.back() = {one.name, absl::StrCat(one.replicas),
                       absl::StrCat(FormatCpu(one.cpu), " / ", one.cpus * 100, "%"),
                       FormatMemory(one.memory_bytes, one.memory_total_bytes)};
  }
  if (layout.sort == "requests") {
    std::ranges::stable_sort(usage.services, std::greater(), [](const Usage::Service& one) {
      return one.traffic ? one.traffic->requests_per_second : -1;
    });
  }
  const Table services = ServiceTable(usage.services);
  Table replicas = {{"REPLICA", "MACHINE", "CPU", "MEMORY"}};
  for (const Usage::Replica& one : usage.replicas)
    replicas.push_back({one.name, one.machine, FormatCpu(one.cpu),
                        FormatMemory(one.memory_bytes, one.memory_limit_bytes)});

  // The machines get a third of the lines, and any that the lower table does not need.
  const Table& lower = layout.replicas ? replicas : services;
  const size_t lines = std::max<size_t>(layout.rows, 7) - 1;
  const size_t upper = std::min(
      machines.size(), std::max({size_t{3}, lines / 3, lines - std::min(lines, lower.size())}));
  return absl::StrCat(FormatFirstRows(machines, upper, style), "\n",
                      FormatFirstRows(lower, lines - upper, style));
}

}  // namespace uc::cli
