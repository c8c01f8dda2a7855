// What `uc status` and `uc top` print.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/diagnosis.h"
#include "client/monitor.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

// With a screen, it leaves out the findings that do not fit, and says how many.
std::string FormatStatus(const v1::ClusterReport& report, const Diagnosis& diagnosis,
                         const Style& style, std::optional<ScreenSize> screen);
std::string StatusJson(const v1::ClusterReport& report, const Diagnosis& diagnosis);

struct UsageLayout {
  // "cpu", "memory" or "name".
  std::string sort = "cpu";
  // A row for each replica, and not for each service.
  bool replicas = false;
  // The most lines that it may take.
  size_t rows = SIZE_MAX;
};

// In top_view.cc.
std::string FormatUsage(Usage usage, const UsageLayout& layout, const Style& style);
std::string UsageJson(const Usage& usage);

}  // namespace uc::cli
