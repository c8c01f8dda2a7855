#include "machine/ingress/handover/visitors.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::handover {

bool HasVisitors(absl::string_view tcp_table, const std::set<std::string>& inodes) {
  enum Column : uint8_t { kLocalAddress = 1, kState = 3, kInode = 9 };
  constexpr absl::string_view kListening = "0A";
  std::set<std::string> listening;
  std::set<std::string> connected;
  for (const absl::string_view line : absl::StrSplit(tcp_table, '\n')) {
    const std::vector<std::string> columns = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (columns.size() <= kInode) continue;
    const std::string port = columns[kLocalAddress].substr(columns[kLocalAddress].find(':') + 1);
    if (columns[kState] == kListening) {
      listening.insert(port);
    } else if (inodes.contains(columns[kInode])) {
      connected.insert(port);
    }
  }
  listening.erase(absl::StrFormat("%04X", routes::kLoopbackPort));
  return std::ranges::find_first_of(connected, listening) != connected.end();
}

bool HasVisitors(pid_t pid) {
  const std::string folder = absl::StrCat("/proc/", pid);
  std::set<std::string> inodes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder + "/fd", error), end; entry != end;
       entry.increment(error)) {
    const std::string target = std::filesystem::read_symlink(entry->path(), error);
    absl::string_view inode = target;
    if (absl::ConsumePrefix(&inode, "socket:[") && absl::ConsumeSuffix(&inode, "]")) {
      inodes.emplace(inode);
    }
  }
  return HasVisitors(
      ReadFile(folder + "/net/tcp").value_or("") + ReadFile(folder + "/net/tcp6").value_or(""),
      inodes);
}

}  // namespace uc::handover
