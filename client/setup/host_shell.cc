#include "client/setup/host_shell.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/cancellable_run.h"
#include "base/files.h"
#include "base/host_setup/host_facts.h"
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

// Returns the host's IPv4 address if it has one, or else another, or else an empty string.
std::string LookUpAddress(const std::string& host) {
  std::array<char, 256> text = {};
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) continue;
    getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    freeaddrinfo(found);
    break;
  }
  return text.data();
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

std::string HostShell::DialedAddress() const {
  absl::StatusOr<std::vector<std::string>> command = SshCommand(connection_, dial_, "true");
  if (connection_.IsLocal() || !command.ok()) return "";
  // With -G, ssh prints its settings for the host, a line each, and does not connect.
  command->insert(command->begin() + 1, "-G");
  const std::string printed = RunChecked(*command, {}, cancellation_).value_or("");
  std::map<std::string, std::string> settings;
  for (const absl::string_view line : absl::StrSplit(printed, '\n'))
    settings.insert(
        std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(' ', 1))));
  if (!settings.contains("hostname") || settings.contains("proxycommand") ||
      settings.contains("proxyjump"))
    return "";
  // The variable ends with the port on which the host took the connection.
  const std::string seen = Run({"printenv", "SSH_CONNECTION"}).value_or("");
  return seen.ends_with(" " + settings["port"] + "\n") ? LookUpAddress(settings["hostname"]) : "";
}

absl::StatusOr<std::string> HostShell::RunScript(absl::string_view script,
                                                 const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = {"sh", "-eus", "--"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  // The braces keep a script that arrives only in part from running at all.
  return Run(words, absl::StrCat("{\n", kScriptPrologue, script, "\n} </dev/null\n"));
}

}  // namespace uc
