#include "tools/uc-lab/enter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/processes.h"

namespace uc::lab {
namespace {

constexpr absl::Duration kStepTimeout = absl::Minutes(3);

// Returns whether mounting the caller's `folder` over the host's would hide the host's own system
// files.
bool IsSystemFolder(const std::string& folder) {
  constexpr std::array kFolders = {"/",    "/etc",     "/opt",       "/run",          "/usr",
                                   "/var", "/var/lib", "/usr/local", "/usr/local/bin"};
  constexpr std::array kTrees = {"/dev/", "/proc/", "/sys/"};
  return std::ranges::count(kFolders, folder) > 0 ||
         std::ranges::any_of(
             kTrees, [&](const char* tree) { return absl::StartsWith(folder + "/", tree); });
}

absl::Status JoinNamespaces(const Fd& init, int namespaces) {
  return setns(init.get(), namespaces) == 0 ? absl::OkStatus() : ErrnoError("entering the host");
}

// Mounts `tree` at `folder`, visible only to this process and its children.
absl::Status AttachMountTree(const Fd& tree, const std::string& folder) {
  UC_RETURN_IF_ERROR(MakeFolders(folder, 0755));
  if (unshare(CLONE_NEWNS) != 0) return ErrnoError("making a mount namespace");
  // Find the mount that holds the folder, and stop only that one from propagating mounts to the
  // rest of the host. mount() fails for a folder that is not a mount point.
  std::filesystem::path holder = folder;
  while (mount(nullptr, holder.c_str(), nullptr, MS_SLAVE, nullptr) != 0) {
    if (holder == "/") return ErrnoError("changing the mount /");
    holder = holder.parent_path();
  }
  if (move_mount(tree.get(), "", AT_FDCWD, folder.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0 ||
      mount(nullptr, folder.c_str(), nullptr, MS_PRIVATE | MS_REC, nullptr) != 0) {
    return ErrnoError("mounting " + folder);
  }
  return absl::OkStatus();
}

absl::Status EnterWithCurrentFolder(const Fd& init) {
  std::error_code error;
  const std::string folder = std::filesystem::current_path(error);
  if (error) return absl::ErrnoToStatus(error.value(), "the current folder");
  Fd tree;
  if (!IsSystemFolder(folder)) {
    tree.Reset(open_tree(AT_FDCWD, ".", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
    if (!tree.valid()) return ErrnoError(folder);
  }
  UC_RETURN_IF_ERROR(
      JoinNamespaces(init, CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC));
  if (tree.valid()) UC_RETURN_IF_ERROR(AttachMountTree(tree, folder));
  return chdir(folder.c_str()) == 0 ? absl::OkStatus() : ErrnoError(folder);
}

// Points uc and docker at this host, whatever the caller's own settings say.
void AdjustEnvironment() {
  const char* path = std::getenv("PATH");
  const std::string callers = path == nullptr || *path == '\0' ? "" : absl::StrCat(path, ":");
  setenv("PATH", absl::StrCat(kProgramLinksFolder, ":", callers, kSystemPath).c_str(), 1);
  setenv("UC_CONFIG", kClientConfig, 1);
  setenv("DOCKER_HOST", "unix:///var/run/docker.sock", 1);
  for (const char* name : {"DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"}) {
    unsetenv(name);
  }
  for (const char* name : {"XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "TMPDIR"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && !PathExists(value)) unsetenv(name);
  }
}

[[noreturn]] void Exit(int code, const absl::Status& status) {
  std::fprintf(stderr, "uc-lab: %s\n", std::string(status.message()).c_str());
  _exit(code);
}

[[noreturn]] void ExecCommand(const Fd& init, std::vector<std::string> argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (const absl::Status status = EnterWithCurrentFolder(init); !status.ok()) Exit(1, status);
  AdjustEnvironment();
  std::vector<char*> pointers(argv.size() + 1);
  std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  // These are the exit codes that a shell would give.
  const int code = errno == ENOENT ? 127 : 126;
  Exit(code, ErrnoError(argv[0]));
}

sigset_t AwaitedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  return signals;
}

int ForwardSignalsUntilExit(pid_t child, const sigset_t& signals) {
  int state = 0;
  while (waitpid(child, &state, WNOHANG) != child) {
    siginfo_t info = {};
    const int signal = sigwaitinfo(&signals, &info);
    // The terminal has already sent the child any signal that a key press raised.
    const bool delivered = info.si_code == SI_KERNEL && signal != SIGHUP;
    if (signal > 0 && signal != SIGCHLD && !delivered) kill(child, signal);
  }
  return WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
}

}  // namespace

absl::StatusOr<std::string> CaptureOnHost(const Host& host, const std::vector<std::string>& argv,
                                          const std::string& input) {
  UC_ASSIGN_OR_RETURN(const pid_t init, FindInit(host));
  std::vector<std::string> command = {"nsenter",
                                      absl::StrCat("--target=", init),
                                      "--mount",
                                      "--net",
                                      "--uts",
                                      "--ipc",
                                      "--pid",
                                      "/usr/bin/env",
                                      "-i",
                                      "HOME=/root",
                                      absl::StrCat("PATH=", kSystemPath)};
  if (host.role == Role::kClient) command.push_back(absl::StrCat("UC_CONFIG=", kClientConfig));
  command.insert(command.end(), argv.begin(), argv.end());

  const std::string step = absl::StrCat("`", absl::StrJoin(argv, " "), "` on ", host.name);
  UC_ASSIGN_OR_RETURN(
      RunResult result,
      Annotate(RunProgram(command, {.input = input, .timeout = kStepTimeout}), step));
  if (result.exit_code == 0) return std::move(result.out);
  return absl::UnknownError(absl::StrCat(step, " exited ", result.exit_code, ": ",
                                         absl::StripAsciiWhitespace(result.err)));
}

absl::Status RunOnHost(const Host& host, const std::vector<std::string>& argv,
                       const std::string& input) {
  return CaptureOnHost(host, argv, input).status();
}

absl::StatusOr<int> RunAsCaller(const Host& host, const std::vector<std::string>& argv) {
  UC_ASSIGN_OR_RETURN(const pid_t init_pid, FindInit(host));
  const Fd init(static_cast<int>(syscall(SYS_pidfd_open, init_pid, 0)));
  UC_RETURN_IF_ERROR(JoinNamespaces(init, CLONE_NEWPID));

  const sigset_t signals = AwaitedSignals();
  sigset_t callers_mask;
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, &callers_mask);
  const pid_t child = fork();
  if (child < 0) return ErrnoError("fork");
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &callers_mask, nullptr);
    ExecCommand(init, argv);
  }
  return ForwardSignalsUntilExit(child, signals);
}

}  // namespace uc::lab
