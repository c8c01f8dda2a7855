// The freezer of a container's cgroup, with either version of cgroups.
#pragma once

#include <optional>
#include <string>

namespace uc::replicas {

struct Freezer {
  // Finds the freezer of the process's cgroup, or of the one above it that is named after
  // `container_id`. Returns nothing if the process has ended.
  static std::optional<Freezer> Of(int pid, const std::string& container_id = "");

  // Returns whether all of the cgroup's processes have come to a halt.
  bool IsFrozen() const;

  // The file that controls the freezer, and what to write there.
  std::string control() const { return folder + (unified ? "/cgroup.freeze" : "/freezer.state"); }
  const char* freeze_word() const { return unified ? "1" : "FROZEN"; }
  const char* thaw_word() const { return unified ? "0" : "THAWED"; }

  std::string folder;
  bool unified = false;
};

}  // namespace uc::replicas
