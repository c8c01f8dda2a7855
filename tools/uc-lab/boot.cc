#include "tools/uc-lab/boot.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/host_files.h"
#include "tools/uc-lab/processes.h"

namespace uc::lab {
namespace {

constexpr char kBooted[] = "booted";

absl::Status Mount(const char* type, const std::string& target, const std::string& options = "") {
  UC_RETURN_IF_ERROR(MakeFolders(target, 0755));
  if (mount(type, target.c_str(), type, 0, options.c_str()) == 0) return absl::OkStatus();
  return ErrnoError(absl::StrCat("mounting ", type, " on ", target));
}

absl::Status Bind(const std::string& source, const std::string& target) {
  UC_RETURN_IF_ERROR(MakeFolders(target, 0755));
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0) {
    return absl::OkStatus();
  }
  return ErrnoError(absl::StrCat("mounting ", source, " on ", target));
}

absl::Status ChangeMount(const std::string& target, unsigned flags) {
  if (mount(nullptr, target.c_str(), nullptr, flags, nullptr) == 0) return absl::OkStatus();
  return ErrnoError("changing the mount " + target);
}

absl::Status MountOverlay(const Host& host, const std::string& root) {
  const std::string upper = host.folder + "/upper";
  const std::string work = host.folder + "/work";
  UC_RETURN_IF_ERROR(MakeFolders(upper, 0755));
  UC_RETURN_IF_ERROR(MakeFolders(work));
  // With index=off, the kernel lets a reboot reuse folders whose last mount it is still cleaning
  // up.
  UC_RETURN_IF_ERROR(
      Mount("overlay", root,
            absl::StrCat("lowerdir=/,upperdir=", upper, ",workdir=", work, ",index=off")));
  // The tmpfs hides the other hosts' disks.
  return Mount("tmpfs", root + kLabsFolder, "mode=700");
}

absl::Status MountSystemFolders(const std::string& root) {
  UC_RETURN_IF_ERROR(Mount("proc", root + "/proc"));
  UC_RETURN_IF_ERROR(Mount("sysfs", root + "/sys"));
  UC_RETURN_IF_ERROR(Bind("/sys/fs/cgroup", root + "/sys/fs/cgroup"));
  UC_RETURN_IF_ERROR(Bind("/dev", root + "/dev"));
  UC_RETURN_IF_ERROR(Mount("tmpfs", root + "/dev/shm"));
  UC_RETURN_IF_ERROR(Mount("tmpfs", root + "/run", "mode=755"));
  return MakeFolders(root + "/run/lock", 01777);
}

absl::Status MountDataDisk(const Host& host, const std::string& root) {
  if (PathExists(host.DataImage())) {
    // The kernel frees the loop device with its last mount, which goes when the host does.
    UC_RETURN_IF_ERROR(
        RunChecked({"mount", "-n", "-o", "loop", host.DataImage(), host.DataFolder()}).status());
  }
  for (const char* name : {"/docker", "/uc", "/docker-registry"}) {
    UC_RETURN_IF_ERROR(MakeFolders(host.DataFolder() + name, 0755));
    UC_RETURN_IF_ERROR(Bind(host.DataFolder() + name, absl::StrCat(root, "/var/lib", name)));
  }
  return absl::OkStatus();
}

absl::Status MountCallersFolders(const Host& host, const std::string& root) {
  UC_RETURN_IF_ERROR(Bind(ProgramFolder(), root + kBuildFolder));
  UC_RETURN_IF_ERROR(ChangeMount(root + kBuildFolder, MS_REMOUNT | MS_BIND | MS_RDONLY));
  return host.role == Role::kClient ? Bind("/tmp", root + "/tmp") : absl::OkStatus();
}

absl::Status SwitchRoot(const std::string& root) {
  if (chdir(root.c_str()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
      umount2(".", MNT_DETACH) != 0 || chdir("/") != 0) {
    return ErrnoError("switching to " + root);
  }
  // Mounts are shared, as under systemd: one program's mount reaches the others, but only on this
  // host.
  return ChangeMount("/", MS_SHARED | MS_REC);
}

absl::Status SetUp(const Lab& lab, const Host& host) {
  UC_RETURN_IF_ERROR(RecordInit(host));
  if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC) != 0 ||
      sethostname(host.name.data(), host.name.size()) != 0) {
    return ErrnoError("making namespaces");
  }
  UC_RETURN_IF_ERROR(ChangeMount("/", MS_PRIVATE | MS_REC));
  UC_ASSIGN_OR_RETURN(const SshKeys keys, ReadSshKeys(lab));

  const std::string root = host.folder + "/root";
  const bool first_boot = !PathExists(root);
  UC_RETURN_IF_ERROR(MountOverlay(host, root));
  UC_RETURN_IF_ERROR(MountSystemFolders(root));
  UC_RETURN_IF_ERROR(MountDataDisk(host, root));
  UC_RETURN_IF_ERROR(MountCallersFolders(host, root));
  UC_RETURN_IF_ERROR(SwitchRoot(root));
  return first_boot ? WriteHostFiles(lab, host, keys) : absl::OkStatus();
}

// Starts a new session, and closes every inherited descriptor except `report`. Returns the new
// number of `report`.
int Detach(int report) {
  constexpr int kReport = 3;
  setsid();
  umask(022);
  dup2(report, kReport);
  close_range(kReport + 1, ~0U, 0);
  const Fd null(open("/dev/null", O_RDWR));
  for (int stream = 0; stream < kReport; ++stream) dup2(null.get(), stream);
  return kReport;
}

[[noreturn]] void RunInit(const Lab& lab, const Host& host, int report_fd) {
  Fd report(Detach(report_fd));
  const absl::Status status = SetUp(lab, host);
  WriteAll(report.get(), status.ok() ? kBooted : status.message()).IgnoreError();
  if (!status.ok()) _exit(1);
  report.Reset();
  std::signal(SIGCHLD, SIG_IGN);  // The kernel then reaps the orphans.
  while (true) pause();
}

// Forks a process that is the first of a new PID namespace.
absl::StatusOr<pid_t> ForkIntoNewPidNamespace() {
  const Fd own(open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC));
  if (!own.valid() || unshare(CLONE_NEWPID) != 0) return ErrnoError("making a PID namespace");
  const pid_t pid = fork();
  if (pid < 0) return ErrnoError("fork");
  if (pid > 0) UC_CHECK(setns(own.get(), CLONE_NEWPID) == 0);
  return pid;
}

}  // namespace

absl::Status BootInit(const Lab& lab, const Host& host) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoError("pipe");
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  UC_ASSIGN_OR_RETURN(const pid_t pid, ForkIntoNewPidNamespace());
  if (pid == 0) RunInit(lab, host, writer.get());
  writer.Reset();

  std::array<char, 4096> buffer{};
  const ssize_t count = read(reader.get(), buffer.data(), buffer.size());
  const absl::string_view report =
      count > 0 ? absl::string_view(buffer.data(), count) : "its init died";
  if (report == kBooted) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("booting ", host.name, ": ", report));
}

}  // namespace uc::lab
