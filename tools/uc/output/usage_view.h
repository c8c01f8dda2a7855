// The tables of `uc top`.
#pragma once

#include <cstdint>
#include <string>

#include "client/monitor.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

struct UsageLayout {
  // The order is "cpu", "memory", "requests" or "name".
  std::string sort = "cpu";
  // Whether the lower table has a row for each replica instead of each service.
  bool replicas = false;
  // The most lines that the tables may take.
  size_t rows = SIZE_MAX;
};

// Converts cores to a percentage as `docker stats` counts it: one core is 100.
double CpuPercent(double cores);

// Returns the share of the requests that got a status of 5xx, as a percentage.
double ErrorPercent(const Usage::Traffic& traffic);

// Returns a table of machines above a table of services or replicas.
std::string FormatUsage(Usage usage, const UsageLayout& layout, const Style& style);

}  // namespace uc::cli
