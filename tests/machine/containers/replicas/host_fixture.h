// This fixture runs a ReplicaHost on a fake engine and a fake cluster, with one replica in the
// store.
#pragma once

#include <atomic>
#include <future>

#include "base/crypto.h"
#include "base/files.h"
#include "google/protobuf/text_format.h"
#include "machine/containers/replicas/replica_host.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {

using Status = v1::ReplicaStatus;

inline constexpr char kName[] = "shop.web.1.r1";
inline constexpr char kNext[] = "shop.web.1.r2";
inline constexpr char kChecked[] =
    R"(container { healthcheck { test: ["CMD", "check"] timeout { seconds: 1 } } })";
inline constexpr char kSlowStop[] = "container { stop_grace_period { seconds: 3600 } }";

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

class ReplicaHostTest : public ::testing::Test {
 protected:
  ReplicaHostTest() {
    engine_.AddImage(image_, "sha256:1");
    SetSpec("");
    SetReplica("");
    Boot();
  }
  ~ReplicaHostTest() override {
    host_->Halt();
    EXPECT_OK(RemoveAll(folders_.run));
  }

  void Boot() {
    if (host_ != nullptr) host_->Halt();

    replicas::ReplicaHost::Options options = {
        .machine_id = "id-m1",
        .folders = folders_,
        .network = {.subnet = subnet_},
        .on_status = [] {},
        .on_engine_up = [] {},
        .on_observed = [this](const auto& observed) { on_observed_(observed); },
        .now = [this] { return absl::Now() + absl::Seconds(seconds_ahead_.load()); }};
    host_ = replicas::ReplicaHost::Open(engine_, *database_, *cluster_.mirror, options).value();
    host_->Run();
    UC_CHECK(host_->AwaitEngine(absl::Seconds(30)).ok());
  }

  void SetSpec(const std::string& text) {
    auto spec = FromText<v1::ServiceSpec>(text);
    spec.mutable_container()->set_image(image_);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "web"), spec);
  }

  void SetReplica(const std::string& text, const std::string& name = kName) {
    auto replica = FromText<v1::Replica>(
        R"(project: "shop" service: "web" slot: 1 revision: 1 machine_id: "id-m1" )" + text);
    replica.set_name(name);
    cluster_.Put(store::keys::kReplicas + name, replica);
  }

  // Executes a command for the replica. `kind` names a field of MachineCommand, and `rest` sets
  // further fields in text format.
  v1::CommandResult Execute(const std::string& kind, const std::string& rest = "",
                            const std::string& name = kName) {
    const auto command = FromText<v1::MachineCommand>(kind + ": '" + name + "' " + rest);
    const auto execute = command.has_start()     ? &replicas::ReplicaHost::Start
                         : command.has_run_job() ? &replicas::ReplicaHost::RunJob
                         : command.has_monitor() ? &replicas::ReplicaHost::Monitor
                         : command.has_check()   ? &replicas::ReplicaHost::Check
                                                 : &replicas::ReplicaHost::Retire;
    const Cancellation& never = Cancellation::Never();
    return replicas::ReplicaHost::PendingIfNoAddress((*host_.*execute)(command, never), never)
        .value();
  }

  std::future<v1::CommandResult> ExecuteAsync(const std::string& kind, const std::string& rest = "",
                                              const std::string& name = kName) {
    return std::async(std::launch::async, [=, this] { return Execute(kind, rest, name); });
  }

  // Starts a job, and returns the future result of the command that waits for it.
  std::future<v1::CommandResult> BeginJob() {
    SetReplica("role: ROLE_JOB");
    auto result = ExecuteAsync("run_job");
    EXPECT_TRUE(Publishes(Status::STATE_RUNNING));
    return result;
  }

  bool Publishes(const std::function<bool(const Status&)>& condition,
                 const std::string& name = kName) const {
    return cluster_.Reaches([&](const store::ClusterView& view) {
      return condition(view.statuses.Get("id-m1/" + name));
    });
  }
  bool Publishes(Status::State state, uint32_t restarts = 0) const {
    return Publishes([=](const Status& status) {
      return status.state() == state && status.restarts() == restarts;
    });
  }

  bool Runs(const std::string& name = kName) {
    return engine_.InspectContainer(name).value_or(docker::ContainerInfo()).running;
  }

  // Returns the first word of each of the engine's actions.
  std::vector<std::string> Verbs() {
    std::vector<std::string> verbs = engine_.Actions();
    for (std::string& verb : verbs) verb.resize(verb.find(' '));
    return verbs;
  }

  const std::string image_ = "app:1@sha256:" + std::string(64, 'a');
  const ScratchFolder scratch_;
  const process::Folders folders_ = {scratch_.path(), "/dev/shm/uc-test-" + RandomId()};
  FakeCluster cluster_{1};
  FakeEngine engine_;
  // A test may change the subnet before Boot, and set the clock of the addresses ahead at any time.
  Ipv4Prefix subnet_ = *Ipv4Prefix::Parse("10.210.0.0/24");
  std::atomic<int> seconds_ahead_ = 0;
  // A test may set this before it starts a replica.
  std::function<void(const replicas::ObservedStatus&)> on_observed_ = [](const auto&) {};
  const std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  std::unique_ptr<replicas::ReplicaHost> host_;
};

}  // namespace uc::testing
