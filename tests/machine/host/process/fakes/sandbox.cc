#include "tests/machine/host/process/fakes/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/subprocess.h"

namespace uc::testing {

// Namespaces belong to threads. Each function enters them on a new thread, so the test's own thread
// stays in its original namespaces.

bool Sandbox::Available() {
  bool available = false;
  std::thread([&] { available = unshare(CLONE_NEWNET | CLONE_NEWNS) == 0; }).join();
  return available;
}

Sandbox::Sandbox() {
  std::thread([this] {
    UC_CHECK(unshare(CLONE_NEWNET | CLONE_NEWNS) == 0);
    UC_CHECK(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
    UC_CHECK(mount("tmpfs", "/run", "tmpfs", 0, "mode=755") == 0);
    network_ = Fd(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
    mounts_ = Fd(open("/proc/thread-self/ns/mnt", O_RDONLY | O_CLOEXEC));
  }).join();
  UC_CHECK(Shell("ip link set lo up").ok());
}

void Sandbox::RunOnThread(const std::function<void()>& work) const {
  std::thread([&] {
    UC_CHECK(unshare(CLONE_FS) == 0);
    UC_CHECK(setns(network_.get(), CLONE_NEWNET) == 0 && setns(mounts_.get(), CLONE_NEWNS) == 0);
    work();
  }).join();
}

absl::StatusOr<std::string> Sandbox::Shell(const std::string& script) const {
  return Run([&] { return RunChecked({"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n" + script}); });
}

std::string Sandbox::network_path() const {
  return absl::StrCat("/proc/", getpid(), "/fd/", network_.get());
}

process::Folders Sandbox::folders() const {
  return {.data = scratch_.path() + "/data", .log = scratch_.path() + "/log"};
}

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return true;
}

}  // namespace uc::testing
