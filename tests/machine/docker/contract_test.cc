// What engine.h promises, of the fake and of Docker alike.
#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/subprocess.h"
#include "machine/docker/docker.h"
#include "machine/process/managed_process.h"
#include "tests/machine/docker/fakes/fake_engine.h"
#include "tests/machine/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

void CheckImages(Engine& engine, const std::string& id) {
  EXPECT_THAT(engine.InspectImage("other/app:1").status(), StatusIs(Code::kNotFound, ""));
  ASSERT_OK(engine.TagImage(id, "other/app", "1"));
  EXPECT_EQ(engine.InspectImage("other/app:1").value().id(), id);
  std::string saved;
  ASSERT_OK(engine.SaveImage(id, [&](absl::string_view piece) {
    saved.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  EXPECT_OK(engine.LoadImage([&] { return std::exchange(saved, ""); }));
}

void CheckEvents(Engine& engine, absl::Time since) {
  Cancellation enough;
  std::string name;
  const auto note = [&](const std::string& changed) {
    name = changed;
    enough.Cancel();
  };
  EXPECT_THAT(engine.WatchContainers("test", since, absl::Minutes(1), note, enough),
              StatusIs(Code::kCancelled, ""));
  EXPECT_EQ(name, "a.b");
}

void CheckContainers(Engine& engine, const std::string& image) {
  const absl::Time began = absl::Now();
  const NetworkConfig network = {"test", "test0", *Ipv4Prefix::Parse("10.210.0.0/24"), 1400, "lo"};
  for (int attempt = 0; attempt < 2; ++attempt) ASSERT_OK(engine.EnsureNetwork(network));
  ContainerConfig config = {.name = "a.b",
                            .labels = {{"test", "1"}},
                            .network = "test",
                            .address = "10.210.0.2",
                            .dns_server = "10.210.0.1"};
  config.spec.set_image(image);
  for (const char* word :
       {"/busybox", "sh", "-c", "trap exit TERM; echo last words; /busybox sleep 600 & wait"}) {
    config.spec.mutable_command()->add_values(word);
  }
  ASSERT_OK(engine.CreateContainer(config));
  EXPECT_THAT(engine.CreateContainer(config), StatusIs(Code::kAlreadyExists, ""));
  EXPECT_FALSE(engine.InspectContainer("a.b").value().started_at);
  for (int attempt = 0; attempt < 2; ++attempt) ASSERT_OK(engine.StartContainer("a.b"));
  EXPECT_TRUE(engine.InspectContainer("a.b").value().running);
  EXPECT_TRUE(Eventually(
      [&] { return engine.LastOutput("a.b", 5).value_or("").starts_with("last words"); }));
  CheckEvents(engine, began);
  for (int attempt = 0; attempt < 2; ++attempt) ASSERT_OK(engine.StopContainer("a.b"));
  EXPECT_FALSE(engine.InspectContainer("a.b").value().running);
  EXPECT_THAT(engine.LastOutput("a.b", 5).value(), ::testing::StartsWith("last words"));
  ASSERT_OK(engine.RemoveContainer("a.b"));
  EXPECT_THAT(engine.RemoveContainer("a.b"), StatusIs(Code::kNotFound, ""));
  EXPECT_THAT(engine.StartContainer("a.b"), StatusIs(Code::kNotFound, ""));
  EXPECT_OK(engine.RemoveNetwork("test"));
}

// All of its files are in the sandbox's own /run.
void CheckDocker(const Sandbox& sandbox) {
  ASSERT_OK(
      sandbox.Shell("for d in /etc/docker /opt; do [ ! -d $d ] || mount -t tmpfs tmpfs $d; done"));
  const std::string cgroup = "uc-test-" + RandomId();
  const std::vector<std::string> argv = {"dockerd",
                                         "--host=unix:///run/test.sock",
                                         "--data-root=/run/data",
                                         "--storage-driver=vfs",
                                         "--bridge=none",
                                         "--iptables=false",
                                         "--exec-opt=native.cgroupdriver=cgroupfs",
                                         "--cgroup-parent=/" + cgroup};
  const absl::Cleanup remove = [&] {
    EXPECT_OK(ManagedProcess::Terminate("dockerd", "/run"));
    EXPECT_OK(sandbox.Shell("find /sys/fs/cgroup -maxdepth 2 -name " + cgroup +
                            " -prune -exec rmdir {} +"));
  };
  ASSERT_OK_AND_ASSIGN(
      const auto dockerd,
      ManagedProcess::Start({"dockerd", "/run", "/run", [argv] { return std::vector(argv); }}));
  const std::unique_ptr<Engine> engine = ConnectToDocker("/run/test.sock");
  ASSERT_TRUE(Eventually([&] { return engine->Ping().ok(); })) << dockerd->LastOutput();
  ASSERT_OK(
      sandbox.Shell("tar -C /bin -c busybox | docker -H unix:///run/test.sock import - app:1"));
  CheckImages(*engine, engine->InspectImage("app:1").value().id());
  CheckContainers(*engine, "app:1");
}

TEST(EngineContract, HoldsForTheFake) {
  FakeEngine engine;
  engine.AddImage("app:1", "sha256:1");
  CheckImages(engine, "sha256:1");
  CheckContainers(engine, "app:1");
}

TEST(EngineContract, HoldsForDocker) {
  REQUIRE_SANDBOXES();
  REQUIRE_OR_SKIP(FindProgram("dockerd").ok() && FindProgram("busybox").ok(),
                  "needs docker.io and busybox-static");
  const Sandbox sandbox;
  sandbox.Run([&] { CheckDocker(sandbox); });
}

}  // namespace
}  // namespace uc::testing
