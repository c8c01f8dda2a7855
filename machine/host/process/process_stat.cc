#include "machine/host/process/process_stat.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace uc::process {

std::optional<ProcessStat> ProcessStat::Read(pid_t pid) {
  const std::string stat = ReadFile(absl::StrCat("/proc/", pid, "/stat")).value_or("");
  // Fields are counted from the end of the process's name, which may itself hold any character.
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= 20) return std::nullopt;
  return ProcessStat{
      .state = fields[1], .group = fields[3], .session = fields[4], .start_time = fields[20]};
}

}  // namespace uc::process
