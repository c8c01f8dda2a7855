// Namespaces in which tests can run real programs, and a helper that waits for such programs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "machine/host/process/folders.h"
#include "tests/base/fakes/testing.h"

#define REQUIRE_SANDBOXES() \
  REQUIRE_OR_SKIP(::uc::testing::Sandbox::Available(), "needs root, to make namespaces")

namespace uc::testing {

// A private host for one test: a network namespace with only loopback, and a mount namespace with
// an empty /run. Code that runs inside cannot touch the real machine's network. Creating a sandbox
// needs root.
class Sandbox {
 public:
  static bool Available();

  Sandbox();

  // Calls `work` on a thread inside the sandbox, and returns its result. Threads and processes that
  // `work` starts stay inside.
  template <typename Work>
  auto Run(Work work) const {
    using Result = std::invoke_result_t<Work>;
    if constexpr (std::is_void_v<Result>) {
      RunOnThread(work);
    } else {
      std::optional<Result> result;
      RunOnThread([&] { result.emplace(work()); });
      UC_CHECK(result.has_value());
      return *std::move(result);
    }
  }

  // Runs a script with `sh -e`, and returns its output.
  absl::StatusOr<std::string> Shell(const std::string& script) const;

  // Returns a path that names the network namespace, as in `ip link set DEVICE netns PATH`.
  std::string network_path() const;

  process::Folders folders() const;
  const ScratchFolder& scratch() const { return scratch_; }

 private:
  void RunOnThread(const std::function<void()>& work) const;

  ScratchFolder scratch_;
  Fd network_;
  Fd mounts_;
};

// Polls until `condition` holds, for results that real programs reach in their own time. Returns
// false after a minute.
bool Eventually(const std::function<bool()>& condition);

}  // namespace uc::testing
