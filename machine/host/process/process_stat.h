#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace uc::process {

// Some fields of /proc/PID/stat, as the kernel writes them.
struct ProcessStat {
  // Returns nullopt if the process is gone, or is not visible from here.
  static std::optional<ProcessStat> Read(pid_t pid);

  std::string state;
  std::string group;
  std::string session;
  // When the process started, in ticks since boot.
  std::string start_time;
};

}  // namespace uc::process
