#include "machine/server/daemon/logs.h"

#include <optional>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/host/process/log_file.h"
#include "proto/text.h"

namespace uc::daemon {
namespace {

constexpr uint64_t kMaxBytes = 1 << 20;

// Returns the offset at which the last `lines` lines of `text` begin.
size_t StartOfTail(const std::string& text, uint32_t lines) {
  size_t start = text.size();
  for (; lines > 0 && start > 0; --lines) start = start < 2 ? 0 : text.rfind('\n', start - 2) + 1;
  return start;
}

}  // namespace

absl::StatusOr<v1::ReadLogResponse> ReadLog(const process::Folders& folders,
                                            const v1::ReadLogRequest& request) {
  const std::set<std::string> programs = {"caddy", "dns", "etcd",        "haproxy",
                                          "relay", "ucd", "wireguard-go"};
  if (!programs.contains(request.program())) {
    return absl::InvalidArgumentError(
        absl::StrCat("the programs with a log are ", absl::StrJoin(programs, ", ")));
  }
  const process::LogFile log(absl::StrCat(folders.log, "/", request.program(), ".log"));
  UC_ASSIGN_OR_RETURN(
      process::LogFile::Part part,
      log.Read(request.has_offset() ? std::optional(request.offset()) : std::nullopt, kMaxBytes));
  std::string& text = part.text;
  v1::ReadLogResponse response;
  // Only whole lines are sent, except that a line that fills the whole limit is sent in parts.
  if (const size_t whole = text.rfind('\n') + 1; whole > 0 || text.size() < kMaxBytes)
    text.resize(whole);
  response.set_offset(part.offset + text.size());
  if (part.after_gap) text.erase(0, text.find('\n') + 1);
  response.set_text(
      ValidUtf8(request.has_offset() ? text : text.substr(StartOfTail(text, request.tail()))));
  return response;
}

}  // namespace uc::daemon
