#include "client/setup/host_shell.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/cancellable_run.h"
#include "base/files.h"
#include "base/status.h"

namespace uc {
namespace {

// The timeout allows for packages or ucd on a slow line. ssh notices a dead line within seconds.
constexpr absl::Duration kCommandTimeout = absl::Minutes(30);
constexpr size_t kMaxOutputBytes = 4 << 20;
constexpr size_t kMaxErrorBytes = 2000;
constexpr int kSshFailed = 255;

// Returns $TMPDIR if ssh accepts a socket in it, which needs a short path with nothing to expand.
std::string TemporaryFolder() {
  constexpr size_t kMaxLength = 60;
  const char* const setting = std::getenv("TMPDIR");
  const std::string folder = setting == nullptr ? "" : setting;
  const bool usable = folder.starts_with('/') && folder.size() <= kMaxLength &&
                      folder.find_first_of(" \t\"'\\%$#") == std::string::npos;
  return usable ? folder : "/tmp";
}

void KeepTheEnd(std::string& text, size_t max_bytes) {
  text.erase(0, text.size() - std::min(text.size(), max_bytes));
}

}  // namespace

absl::StatusOr<std::unique_ptr<HostShell>> HostShell::Open(const Connection& connection,
                                                           DialOptions dial,
                                                           const Cancellation& cancellation) {
  std::unique_ptr<HostShell> shell(new HostShell(connection, std::move(dial), cancellation));
  if (connection.IsLocal()) return shell;
  std::string folder = TemporaryFolder() + "/uc-ssh-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoError(folder);
  shell->folder_ = folder;
  shell->dial_.control_path = folder + "/control";
  UC_ASSIGN_OR_RETURN(shell->master_,
                      Annotate(DialControlMaster(connection, shell->dial_, cancellation),
                               "cannot reach " + connection.ToString()));
  return shell;
}

HostShell::~HostShell() {
  master_ = {};
  if (!folder_.empty()) RemoveAll(folder_).IgnoreError();
}

absl::Status HostShell::UseSudo() {
  prefix_ = {"sudo"};
  if (!connection_.IsLocal()) prefix_.emplace_back("-n");
  return Run({"true"}).status();
}

absl::StatusOr<std::string> HostShell::Run(std::vector<std::string> words,
                                           absl::string_view input) const {
  words.insert(words.begin(), prefix_.begin(), prefix_.end());
  if (!connection_.IsLocal()) {
    std::transform(words.begin(), words.end(), words.begin(), ShellQuote);
    UC_ASSIGN_OR_RETURN(words, SshCommand(connection_, dial_, absl::StrJoin(words, " ")));
  }
  const RunOptions options = {.input = std::string(input), .timeout = kCommandTimeout};
  UC_ASSIGN_OR_RETURN(RunResult result, RunProgram(words, options, cancellation_));
  KeepTheEnd(result.out, kMaxOutputBytes);
  KeepTheEnd(result.err, kMaxErrorBytes);
  if (result.exit_code == 0) return std::move(result.out);
  const absl::string_view errors = absl::StripAsciiWhitespace(result.err);
  if (result.exit_code == kSshFailed && !connection_.IsLocal()) {
    return absl::UnavailableError(
        absl::StrCat("the connection broke", errors.empty() ? "" : ": ", errors));
  }
  return absl::FailedPreconditionError(errors.empty() ? absl::StrCat("exit code ", result.exit_code)
                                                      : std::string(errors));
}

absl::StatusOr<std::string> HostShell::RunScript(absl::string_view script,
                                                 const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = {"sh", "-eus", "--"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  // The braces keep a script that arrives only in part from running at all.
  return Run(words, absl::StrCat("{\nexport LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:"
                                 "/usr/bin:/sbin:/bin:/snap/bin\numask 022\n",
                                 script, "\n} </dev/null\n"));
}

}  // namespace uc
