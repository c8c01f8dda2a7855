#include "machine/containers/replicas/strays.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "machine/containers/replicas/freezer.h"

namespace uc::replicas {

int KillStrays(const std::string& container_id) {
  int killed = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    int pid = 0;
    if (!container_id.empty() && absl::SimpleAtoi(entry->path().filename().string(), &pid) &&
        Freezer::Of(pid, container_id) && kill(pid, SIGKILL) == 0)
      ++killed;
  }
  return killed;
}

}  // namespace uc::replicas
