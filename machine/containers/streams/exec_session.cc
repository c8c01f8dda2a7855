#include "machine/containers/streams/exec_session.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "machine/host/process/process_stat.h"

namespace uc::streams {
namespace {

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

enum class SignalScope : uint8_t { kGroup, kSession };

// Signals the processes of the group or session, and returns whether any of them was alive.
bool SignalMembers(const ExecSession& session, SignalScope scope, int signal) {
  if (session.leader <= 1 || session.container_id.empty()) return false;
  const std::string leader = absl::StrCat(session.leader);
  std::vector<pid_t> members;
  for (const std::string& name : NamesIn("/proc")) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(name, &pid)) continue;
    const std::optional<process::ProcessStat> stat = process::ProcessStat::Read(pid);
    if (!stat || stat->state == "Z") continue;
    if (name != leader && (scope == SignalScope::kGroup ? stat->group : stat->session) != leader)
      continue;
    if (absl::StrContains(ReadFile("/proc/" + name + "/cgroup").value_or(""), session.container_id))
      members.push_back(pid);
  }
  for (const pid_t pid : members) kill(pid, signal);
  return !members.empty();
}

}  // namespace

void ExecSession::Signal(int signal) const { SignalMembers(*this, SignalScope::kGroup, signal); }

void ExecSession::HangUp(absl::Duration grace) const {
  const auto signal = [&](int number) {
    return SignalMembers(*this, SignalScope::kSession, number);
  };
  if (!signal(SIGHUP)) return;
  const absl::Time kill_at = absl::Now() + grace;
  // The signal is repeated, to reach the processes that are forked meanwhile.
  while (absl::Now() < kill_at + absl::Seconds(2) &&
         signal(absl::Now() < kill_at ? SIGCONT : SIGKILL)) {
    absl::SleepFor(absl::Milliseconds(100));
  }
}

SessionFile::SessionFile(const std::string& folder, const ExecSession& session)
    : path_(absl::StrCat(folder, "/", session.leader, ".", session.container_id)) {
  absl::Status written = MakeFolders(folder);
  if (written.ok()) written = WriteFileAtomically(path_, "");
  LogIfError("writing the session file of a command", written);
}

SessionFile::~SessionFile() { RemoveAll(path_).IgnoreError(); }

std::vector<ExecSession> TakeSessionFiles(const std::string& folder) {
  std::vector<ExecSession> sessions;
  for (const std::string& name : NamesIn(folder)) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(name, '.');
    ExecSession session = {.container_id = parts.second};
    if (absl::SimpleAtoi(parts.first, &session.leader)) sessions.push_back(session);
  }
  LogIfError("removing the session files of commands", RemoveAll(folder));
  return sessions;
}

}  // namespace uc::streams
