// Checks the contract of engine.h against both the fake and real Docker.
#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/docker/docker.h"
#include "machine/host/process/managed_process.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

void CheckImages(docker::Engine& engine, const std::string& id) {
  EXPECT_THAT(engine.InspectImage("other/app:1").status(), StatusIs(Code::kNotFound, ""));
  ASSERT_OK(engine.TagImage(id, "other/app", "1"));
  EXPECT_EQ(engine.InspectImage("other/app:1").value().id(), id);
  std::string saved;
  ASSERT_OK(engine.SaveImage(id, [&](absl::string_view piece) {
    saved.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  EXPECT_OK(engine.LoadImage([&] { return std::exchange(saved, ""); }));
  EXPECT_OK(engine.RemoveImage("other/app:1"));
  EXPECT_THAT(engine.RemoveImage("other/app:1"), StatusIs(Code::kNotFound, ""));
  EXPECT_THAT(engine.ListImages().value().images(0).tags(), ::testing::ElementsAre("app:1"));
}

void CheckEvents(docker::Engine& engine, absl::Time since) {
  Cancellation stop_watching;
  std::string name;
  const auto on_change = [&](const std::string& changed) {
    name = changed;
    stop_watching.Cancel();
  };
  EXPECT_THAT(engine.WatchContainers("test", since, absl::Minutes(1), on_change, stop_watching),
              StatusIs(Code::kCancelled, ""));
  EXPECT_EQ(name, "a.b");
}

// Checks the running container a.b, which mounts the volume `data`. The check stops the container
// and starts it again.
void CheckRunning(docker::Engine& engine) {
  ASSERT_OK_AND_ASSIGN(const std::vector<docker::Engine::Volume> volumes, engine.ListVolumes());
  ASSERT_EQ(volumes.size(), 1);
  EXPECT_EQ(volumes[0].labels().at("made"), "first");
  EXPECT_THAT(volumes[0].used_by(), ::testing::ElementsAre("a.b"));
  EXPECT_TRUE(PathExists(engine.InspectVolume("data").value().mountpoint()));
  EXPECT_THAT(engine.RemoveVolume("data"), StatusIs(Code::kFailedPrecondition, "in use"));

  std::string output;
  EXPECT_OK(engine.ReadOutput("a.b", [&](absl::string_view piece) {
    output.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  EXPECT_THAT(output, ::testing::StartsWith("last words"));
  const docker::ExecConfig test_folder = {.command = {"/busybox", "test", "-d", "/data"}};
  EXPECT_EQ(engine.Exec("a.b", test_folder, Cancellation::Never()).value().exit_code, 0);

  const std::string signal = engine.InspectContainer("a.b").value().stop_signal;
  EXPECT_EQ(signal, "SIGUSR1");
  ASSERT_OK(engine.SignalContainer("a.b", signal));
  EXPECT_TRUE(Eventually([&] { return !engine.InspectContainer("a.b").value().running; }));
  EXPECT_EQ(engine.InspectContainer("a.b").value().exit_code, 0);
  EXPECT_OK(engine.SignalContainer("a.b", "SIGKILL"));
  ASSERT_OK(engine.StartContainer("a.b"));
}

void CheckEngine(docker::Engine& engine, const std::function<void()>& restart) {
  ASSERT_OK_AND_ASSIGN(const docker::EngineInfo info, engine.Info());
  EXPECT_TRUE(info.cpus > 0 && info.memory_bytes > 0);
  EXPECT_EQ(info.log_driver, "json-file");
  EXPECT_THAT(engine.VolumesOfImage("app:1").value(), ::testing::ElementsAre("/data"));
  ASSERT_OK_AND_ASSIGN(const std::string instance, engine.InstanceId());
  EXPECT_EQ(engine.InstanceId().value(), instance);
  restart();
  EXPECT_TRUE(Eventually([&] { return engine.InstanceId().value_or(instance) != instance; }));
}

void CheckContainers(docker::Engine& engine, const std::string& image) {
  const absl::Time began = absl::Now();
  const docker::NetworkConfig network = {"test", "test0", *Ipv4Prefix::Parse("10.210.0.0/24"), 1400,
                                         "lo"};
  for (int attempt = 0; attempt < 2; ++attempt) ASSERT_OK(engine.EnsureNetwork(network));
  docker::ContainerConfig config = {.name = "a.b", .network = "test", .address = "10.210.0.2"};
  (*config.spec.mutable_labels())["test"] = "1";
  config.spec.set_stop_signal("SIGUSR1");
  v1::Mount& mount = *config.spec.add_mounts();
  mount.set_type(v1::Mount::TYPE_VOLUME);
  mount.set_source("data");
  mount.set_target("/data");
  for (const char* label : {"first", "second"})
    ASSERT_OK(engine.CreateVolume({.name = "data", .labels = {{"made", label}}}));
  config.spec.set_image(image);
  for (const char* word :
       {"/busybox", "sh", "-c", "trap 'exit 0' USR1; echo last words; /busybox sleep 600 & wait"}) {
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
  CheckRunning(engine);
  for (int attempt = 0; attempt < 2; ++attempt)
    ASSERT_OK(engine.StopContainer("a.b", absl::Seconds(1)));
  EXPECT_FALSE(engine.InspectContainer("a.b").value().running);
  EXPECT_THAT(engine.LastOutput("a.b", 5).value(), ::testing::StartsWith("last words"));
  ASSERT_OK(engine.RemoveContainer("a.b"));
  EXPECT_THAT(engine.RemoveContainer("a.b"), StatusIs(Code::kNotFound, ""));
  EXPECT_THAT(engine.StartContainer("a.b"), StatusIs(Code::kNotFound, ""));
  EXPECT_OK(engine.RemoveVolume("data"));
  EXPECT_THAT(engine.InspectVolume("data"), StatusIs(Code::kNotFound, ""));
  EXPECT_THAT(engine.RemoveVolume("data"), StatusIs(Code::kNotFound, ""));
  EXPECT_OK(engine.RemoveNetwork("test"));
}

// Runs the checks against a new dockerd, whose files are all in the sandbox's own /run.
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
    EXPECT_OK(process::ManagedProcess::Terminate("dockerd", "/run"));
    EXPECT_OK(sandbox.Shell("find /sys/fs/cgroup -maxdepth 2 -name " + cgroup +
                            " -prune -exec rmdir {} +"));
  };
  ASSERT_OK_AND_ASSIGN(
      const auto dockerd,
      process::ManagedProcess::Start(
          {.name = "dockerd", .run_folder = "/run", .log_folder = "/run", .argv = [argv] {
             return std::vector(argv);
           }}));
  const std::unique_ptr<docker::Engine> engine = docker::ConnectToDocker("/run/test.sock");
  ASSERT_TRUE(Eventually([&] { return engine->Ping().ok(); })) << dockerd->LastOutput();
  ASSERT_OK(sandbox.Shell(
      "tar -C /bin -c busybox | docker -H unix:///run/test.sock import -c 'VOLUME /data' - app:1"));
  CheckImages(*engine, engine->InspectImage("app:1").value().id());
  CheckContainers(*engine, "app:1");
  CheckEngine(*engine, [&] { EXPECT_OK(sandbox.Shell("kill $(cat /run/docker.pid)")); });
}

TEST(EngineContract, HoldsForTheFake) {
  FakeEngine engine;
  engine.AddImage("app:1", "sha256:1");
  CheckImages(engine, "sha256:1");
  CheckContainers(engine, "app:1");
  engine.SetImageVolumes({"/data"});
  CheckEngine(engine, [&] { engine.Restart(0); });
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
