#include "client/transport/dial.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <optional>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/pipes.h"
#include "base/sockets.h"
#include "base/status.h"

namespace uc {
namespace {

// The command runs in sh, because the login shell is unknown and its PATH may lack /usr/local/bin.
// It uses sudo if the user is not in the group uc, or was added to the group after logging in.
constexpr char kRemoteCommand[] =
    R"sh(sh -c 'PATH="/usr/local/bin:$PATH"; s=/run/uc/uc.sock; [ -w $s ] || )sh"
    R"sh({ [ -S $s ] && sudo -n true 2>/dev/null && exec sudo -n "$(command -v ucd)" dial-stdio; }; )sh"
    R"sh(exec ucd dial-stdio')sh";
// This command sends the same first byte as a daemon does, and then keeps the connection open.
constexpr char kMasterCommand[] = "sh -c 'head -c 1 /dev/zero; exec cat >/dev/null'";
constexpr int kCommandNotFound = 127;

constexpr absl::Duration kSocketTimeout = absl::Seconds(5);
constexpr absl::Duration kSshTimeout = absl::Seconds(15);
// At a terminal, ssh may be waiting for a passphrase or a confirmation.
constexpr absl::Duration kSshPromptTimeout = absl::Seconds(90);

absl::StatusOr<DaemonStream> StartRelay(const std::vector<std::string>& argv) {
  UC_ASSIGN_OR_RETURN(auto ends, OpenSocketPair());
  UC_ASSIGN_OR_RETURN(Pipe errors, Pipe::Open());
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn({.argv = argv,
                                                 .stdin_fd = ends[1].get(),
                                                 .stdout_fd = ends[1].get(),
                                                 .stderr_fd = errors.writer.get(),
                                                 .ignore_interrupts = true}));
  return DaemonStream{
      .socket = std::move(ends[0]),
      .ssh = std::make_unique<SshProcess>(std::move(child), std::move(errors.reader))};
}

absl::StatusOr<DaemonStream> OpenSocket(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError("the path is too long for a socket");
  }
  path.copy(address.sun_path, path.size());
  Fd stream = CloseOnExec(socket(AF_UNIX, SOCK_STREAM, 0));
  if (!stream.valid()) return ErrnoError("socket");
  SetBlocking(stream, false);
  if (connect(stream.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    return DaemonStream{.socket = std::move(stream)};
  }
  const int error = errno;
  return absl::UnavailableError(absl::StrCat(
      std::generic_category().message(error),
      error == EACCES ? "; the socket is for root and the group uc" : "; is ucd running?"));
}

absl::Duration GreetingTimeout(const DaemonStream& stream) {
  if (stream.ssh == nullptr) return kSocketTimeout;
  const Fd terminal(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return terminal.valid() ? kSshPromptTimeout : kSshTimeout;
}

absl::Status AwaitInput(int fd, absl::Duration timeout, const Cancellation& cancellation) {
  absl::Status status = InputWaiter(cancellation).Await(fd, absl::Now() + timeout);
  if (!absl::IsDeadlineExceeded(status)) return status;
  return absl::UnavailableError(absl::StrCat("no answer in ", absl::FormatDuration(timeout)));
}

// An HTTP/2 server sends first, so its first byte proves the connection without an extra round
// trip.
absl::Status AwaitGreeting(const DaemonStream& stream, const Cancellation& cancellation) {
  if (const absl::Status waited =
          AwaitInput(stream.socket.get(), GreetingTimeout(stream), cancellation);
      !waited.ok()) {
    const std::string errors = stream.ssh == nullptr ? "" : stream.ssh->Errors();
    return errors.empty() ? waited : Annotate(waited, errors);
  }
  char first = 0;
  if (recv(stream.socket.get(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1) {
    return absl::UnavailableError(stream.ssh == nullptr ? "the daemon closed the connection"
                                                        : stream.ssh->ExplainExit());
  }
  // A daemon's first byte is the top byte of the length of a SETTINGS frame.
  if (first == 0) return absl::OkStatus();
  return absl::UnavailableError(
      stream.ssh == nullptr
          ? "what listens there is not ucd"
          : "the login prints text where ucd should answer; silence the shell's start-up files");
}

absl::StatusOr<DaemonStream> Greeted(absl::StatusOr<DaemonStream> stream,
                                     const Cancellation& cancellation) {
  const absl::Status status = stream.ok() ? AwaitGreeting(*stream, cancellation) : stream.status();
  if (status.ok()) return stream;
  if (cancellation.cancelled()) return absl::CancelledError("interrupted");
  return absl::UnavailableError(status.message());
}

absl::StatusOr<DaemonStream> StartSsh(const Connection& connection, const DialOptions& options,
                                      const std::string& command) {
  UC_ASSIGN_OR_RETURN(const auto argv, SshCommand(connection, options, command));
  return StartRelay(argv);
}

}  // namespace

SshProcess::SshProcess(Child child, Fd errors)
    : child_(std::move(child)), errors_(std::move(errors)) {
  reader_.Run([this](const Cancellation& stopping) {
    const InputWaiter waiter(stopping);
    while (waiter.Await(errors_.get()).ok() && ReadErrors()) {
    }
  });
}

SshProcess::~SshProcess() {
  // SIGTERM lets ssh restore the terminal if it is prompting.
  child_.Signal(SIGTERM);
  child_.Wait(absl::Milliseconds(200));
}

bool SshProcess::ReadErrors() const {
  constexpr size_t kKeptBytes = 1000;
  constexpr size_t kMaxReadBytes = 1 << 20;
  const absl::MutexLock lock(&mutex_);
  const bool open = ReadAvailable(errors_, tail_, kMaxReadBytes);
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kKeptBytes));
  return open;
}

std::string SshProcess::Errors() const {
  ReadErrors();
  const absl::MutexLock lock(&mutex_);
  std::vector<absl::string_view> lines;
  for (const absl::string_view line : absl::StrSplit(tail_, '\n', absl::SkipWhitespace())) {
    if (!absl::StartsWith(line, "Warning: Permanently added")) {
      lines.push_back(absl::StripAsciiWhitespace(line));
    }
  }
  return absl::StrJoin(lines, " ");
}

std::string SshProcess::ExplainExit() {
  const std::optional<int> exit_code = child_.Wait(absl::Seconds(2));
  std::string errors = Errors();
  // The loader exits with the same code if ucd lacks a shared library.
  if (exit_code == kCommandNotFound) {
    return absl::StrCat("ucd is not installed there, or cannot start", errors.empty() ? "" : ": ",
                        errors);
  }
  if (!errors.empty()) return errors;
  return exit_code ? absl::StrCat("ssh exited ", *exit_code) : "ssh closed the connection";
}

absl::StatusOr<DaemonStream> Dial(const Connection& connection, const DialOptions& options,
                                  const Cancellation& cancellation) {
  if (cancellation.cancelled()) return absl::CancelledError("interrupted");
  if (!connection.ssh.empty()) {
    return Greeted(StartSsh(connection, options, kRemoteCommand), cancellation);
  }
  if (connection.IsLocal() && access(connection.unix_socket.c_str(), W_OK) != 0 &&
      errno == EACCES) {
    absl::StatusOr<DaemonStream> relayed =
        Greeted(StartRelay({"sudo", "-n", "/usr/local/bin/ucd", "dial-stdio"}), cancellation);
    if (relayed.ok()) return relayed;
  }
  return Greeted(OpenSocket(connection.unix_socket), cancellation);
}

absl::StatusOr<std::vector<std::string>> SshCommand(const Connection& connection,
                                                    const DialOptions& options,
                                                    const std::string& command) {
  UC_ASSIGN_OR_RETURN(const SshTarget target, SshTarget::Parse(connection.ssh));
  std::vector<std::string> argv = {options.ssh_program, "-T"};
  const auto set = [&](const std::string& option) { argv.insert(argv.end(), {"-o", option}); };
  // These options detect a dead machine within seconds, both while connecting and afterwards.
  set("ConnectTimeout=4");
  set("ServerAliveInterval=3");
  set("ServerAliveCountMax=3");
  // Forwardings and commands from the user's ssh config would disturb the stream.
  set("ClearAllForwardings=yes");
  set("RemoteCommand=none");
  if (options.accept_new_host_key) set("StrictHostKeyChecking=accept-new");
  if (options.never_ask) set("BatchMode=yes");
  if (!options.control_path.empty()) {
    set("ControlPath=" + options.control_path);
    set(command == kMasterCommand ? "ControlMaster=yes" : "ControlMaster=no");
    set("ControlPersist=no");
  }
  if (!connection.ssh_key_file.empty()) {
    set("IdentitiesOnly=yes");
    argv.insert(argv.end(), {"-i", connection.ssh_key_file});
  }
  if (!target.user.empty()) argv.insert(argv.end(), {"-l", target.user});
  if (!target.port.empty()) argv.insert(argv.end(), {"-p", target.port});
  argv.insert(argv.end(), {"--", target.host, command});
  return argv;
}

absl::StatusOr<DaemonStream> DialControlMaster(const Connection& connection,
                                               const DialOptions& options,
                                               const Cancellation& cancellation) {
  return Greeted(StartSsh(connection, options, kMasterCommand), cancellation);
}

}  // namespace uc
