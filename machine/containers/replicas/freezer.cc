#include "machine/containers/replicas/freezer.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace uc::replicas {

std::optional<Freezer> Freezer::Of(int pid, const std::string& container_id) {
  const std::string cgroups = ReadFile(absl::StrCat("/proc/", pid, "/cgroup")).value_or("");
  std::optional<Freezer> found;
  for (const absl::string_view line : absl::StrSplit(cgroups, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::string path = fields[2];
    if (!container_id.empty()) {
      const size_t id = path.find(container_id);
      if (id == std::string::npos) continue;
      path = path.substr(0, path.find('/', id));
    }
    if (fields[1] == "freezer") return Freezer{"/sys/fs/cgroup/freezer" + path};
    if (fields[1].empty()) found = {"/sys/fs/cgroup" + path, /*unified=*/true};
  }
  return found;
}

bool Freezer::IsFrozen() const {
  return absl::StrContains(ReadFile(unified ? folder + "/cgroup.events" : control()).value_or(""),
                           unified ? "frozen 1" : "FROZEN");
}

}  // namespace uc::replicas
