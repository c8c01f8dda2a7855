#include "base/spawn_barrier.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>

#include "base/subprocess.h"
#include "base/threads.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

// Calls `take` repeatedly while other threads start programs, and counts its failures. `take`
// acquires a resource and closes it again.
int FailuresBesideSpawns(const std::function<bool()>& take) {
  std::atomic<int> spawns_left = 200;
  TaskGroup spawners;
  for (int i = 0; i < 2; ++i) {
    spawners.Run([&](const Cancellation&) {
      while (--spawns_left > 0) EXPECT_OK(RunProgram({"true"}));
    });
  }
  int failures = 0;
  while (spawns_left > 0) failures += take() ? 0 : 1;
  return failures;
}

TEST(SpawnBarrier, AClosedLockIsFreeAtOnce) {
  const testing::ScratchFolder folder;
  const std::string path = folder.Write("lock", "");
  EXPECT_EQ(FailuresBesideSpawns([&] {
              const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
              return flock(file.get(), LOCK_EX | LOCK_NB) == 0;
            }),
            0);
}

TEST(SpawnBarrier, AClosedPortIsFreeAtOnce) {
  // The test binds an address of its own, so that no other test takes the port in between.
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(29517), .sin_addr = {htonl(0x7f400000 + getpid())}};
  EXPECT_EQ(FailuresBesideSpawns([&] {
              const Fd port(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
              return bind(port.get(), reinterpret_cast<const sockaddr*>(&address),
                          sizeof address) == 0;
            }),
            0);
}

}  // namespace
}  // namespace uc
