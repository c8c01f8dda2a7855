#include "machine/telemetry/metrics/metrics.h"

#include <unistd.h>

#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/sockets.h"
#include "machine/telemetry/metrics/kernel_file.h"
#include "machine/telemetry/metrics/page_server.h"
#include "machine/telemetry/metrics/usage_meter.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// An engine with one container, "web", whose process id is 7.
class OneContainerEngine : public FakeEngine {
 public:
  absl::StatusOr<docker::ContainerInfo> InspectContainer(const std::string& name) override {
    ++inspections;
    if (name != "web") return absl::NotFoundError("no such container");
    return docker::ContainerInfo{.id = "c0ffee", .running = true, .pid = 7};
  }

  int inspections = 0;
};

class UsageMeterTest : public ::testing::Test {
 protected:
  UsageMeterTest() {
    root_.Write("proc/stat", "cpu  100 20 30 9000 500 4 5 1 70 0\ncpu0 1\ncpu1 1\nctxt 5\n");
    root_.Write("proc/meminfo", "MemTotal:   4000 kB\nMemFree: 1 kB\nMemAvailable:  3000 kB\n");
  }

  v1::MeasureUsageResponse Measure() {
    return meter_.Measure({{"web", "shop", "web", "c0ffee"}, {"gone", "shop", "db", "dead"}})
        .value();
  }

  ScratchFolder root_;
  OneContainerEngine engine_;
  metrics::UsageMeter meter_{engine_, root_.path()};
};

TEST_F(UsageMeterTest, ReadsVersion1AndAsksTheEngineOnlyOnce) {
  root_.Write("proc/7/cgroup", "4:memory:/docker/c0ffee\n2:cpu,cpuacct:/docker/c0ffee\n0::/x\n");
  root_.Write("sys/fs/cgroup/cpuacct/docker/c0ffee/cpuacct.usage", "1500\n");
  const std::string memory = "sys/fs/cgroup/memory/docker/c0ffee/memory.";
  root_.Write(memory + "usage_in_bytes", "9000\n");
  root_.Write(memory + "stat", "inactive_file 1\ntotal_inactive_file 2000\n");
  root_.Write(memory + "limit_in_bytes", "9223372036854771712\n");
  v1::MeasureUsageResponse usage = Measure();
  usage.clear_clock_nanos();
  EXPECT_EQ(
      usage.ShortDebugString(),
      "cpus: 2 cpu_nanos: 1600000000 memory_bytes: 1024000 memory_total_bytes: 4096000 "
      R"(replicas { name: "web" project: "shop" service: "web" cpu_nanos: 1500 memory_bytes: 7000 })");
  engine_.inspections = 0;
  EXPECT_EQ(meter_.Measure({{"web", "shop", "web", "c0ffee"}}).value().replicas_size(), 1);
  EXPECT_EQ(engine_.inspections, 0);
}

TEST_F(UsageMeterTest, ReadsVersion2OfAContainerWithItsOwnInit) {
  root_.Write("proc/7/cgroup", "0::/system.slice/docker-c0ffee.scope/init.scope\n");
  const std::string cgroup = "sys/fs/cgroup/system.slice/docker-c0ffee.scope/";
  root_.Write(cgroup + "cpu.stat", "usage_usec 12\nuser_usec 5\n");
  EXPECT_THAT(Measure().problem(), HasSubstr("memory.current"));
  root_.Write(cgroup + "memory.current", "9000\n");
  root_.Write(cgroup + "memory.stat", "inactive_file_x 5\ninactive_file 1000\n");
  for (const auto& [limit, bytes] : {std::pair("max\n", 0), std::pair("65536\n", 65536)}) {
    root_.Write(cgroup + "memory.max", limit);
    const v1::MeasureUsageResponse usage = Measure();
    ASSERT_EQ(usage.replicas_size(), 1) << usage.problem();
    EXPECT_EQ(usage.replicas(0).cpu_nanos(), 12000);
    EXPECT_EQ(usage.replicas(0).memory_bytes(), 8000);
    EXPECT_EQ(usage.replicas(0).memory_limit_bytes(), bytes);
  }
}

TEST(KernelFile, FindsItsNumberAmongAnyOtherLines) {
  const ScratchFolder folder;
  std::mt19937 random(1);
  const std::vector<std::string> pieces = {"keys", "k", " ", "\t", "\n", "7", "-", "\xff"};
  for (int round = 0; round < 200; ++round) {
    std::string noise;
    for (int count = 0; count < 20; ++count) noise += pieces[random() % pieces.size()];
    EXPECT_FALSE(metrics::KernelFile::Read(folder.Write("file", noise))->Number("key").ok());
    const std::string path =
        folder.Write("file", absl::StrCat(noise, "\nkey \t1 ", round, "\n", noise));
    EXPECT_EQ(metrics::KernelFile::Read(path)->Number("key", 1).value_or(-1), round);
  }
}

TEST(Metrics, EscapeLabelsAndKeepEachMetricTogether) {
  const FakeCluster cluster(2);
  cluster.Delete(store::keys::kLive + "id-m2");
  metrics::MetricsInputs inputs = {.rollouts = {{v1::Outcome::RESULT_ROLLED_BACK, 3}}};
  for (const char* path : {"/a \"b\"\\\n} 1", "/c"}) {
    inputs.disks.add_disks()->set_path(path);
    inputs.disks.mutable_disks()->rbegin()->set_free_bytes(123'456'789'012'345);
  }
  const std::string text = metrics::FormatMetrics(cluster.View(), inputs);
  EXPECT_THAT(text, HasSubstr(R"(# TYPE uc_disk_free_bytes gauge
uc_disk_free_bytes{path="/a \"b\"\\\n} 1"} 123456789012345
uc_disk_free_bytes{path="/c"} 123456789012345
#)"));
  for (const char* line :
       {"uc_machine_up{machine=\"m2\"} 0", "uc_machines{state=\"up\"} 1", "uc_quorum 1",
        "# TYPE uc_rollouts_total counter", "uc_rollouts_total{result=\"rolled_back\"} 3",
        "uc_rollouts_total{result=\"paused\"} 0"}) {
    EXPECT_THAT(text, HasSubstr(absl::StrCat("\n", line, "\n")));
  }
}

TEST(Metrics, GiveAServicesRequestsForEveryClassOfStatus) {
  metrics::MetricsInputs inputs;
  v1::MeasureUsageResponse::Traffic& traffic = inputs.traffic.emplace_back();
  traffic.set_project("shop");
  traffic.set_service("web");
  (*traffic.mutable_responses())[2] = 40;
  traffic.set_open(3);
  *traffic.mutable_latency() = ToProto(absl::Milliseconds(250));
  const std::string text = metrics::FormatMetrics(FakeCluster(1).View(), inputs);
  for (const char* line :
       {"# TYPE uc_ingress_requests_total counter",
        R"(uc_ingress_requests_total{project="shop",service="web",code="2xx"} 40)",
        R"(uc_ingress_requests_total{project="shop",service="web",code="5xx"} 0)",
        R"(uc_ingress_open_requests{project="shop",service="web"} 3)",
        R"(uc_ingress_latency_seconds{project="shop",service="web"} 0.25)"}) {
    EXPECT_THAT(text, HasSubstr(absl::StrCat("\n", line, "\n")));
  }
}

TEST(RolloutCounter, CountsEachEndOnceThoughRecordsAreDropped) {
  const absl::Time start = absl::FromUnixSeconds(1000);
  metrics::RolloutCounter counter(start);
  store::ClusterView view;
  const auto end = [&](const std::string& id, v1::Outcome::Result result, int seconds) {
    v1::RolloutRecord& rollout = view.rollouts.rows[id].value;
    rollout.set_finished(true);
    rollout.mutable_outcome()->set_result(result);
    *rollout.mutable_ended_at() = ToProto(start + absl::Seconds(seconds));
    return counter.Count(view);
  };
  EXPECT_THAT(end("a/1", v1::Outcome::RESULT_COMMITTED, -1), ::testing::IsEmpty());
  end("a/2", v1::Outcome::RESULT_PAUSED, 1);
  end("a/2", v1::Outcome::RESULT_COMMITTED, 2);
  end("a/3", v1::Outcome::RESULT_COMMITTED, 3);
  view.rollouts.rows.erase("a/2");
  EXPECT_EQ(counter.Count(view),
            (metrics::RolloutCounter::Counts{{v1::Outcome::RESULT_COMMITTED, 2},
                                             {v1::Outcome::RESULT_PAUSED, 1}}));
}

TEST(PageServer, AnswersGetsAndRefusesTheRestWhileAnotherClientIsSilent) {
  const ScratchFolder folder;
  const process::SocketAddress address =
      process::SocketAddress::Unix(folder.path() + "/socket").value();
  const std::string page(1 << 20, 'x');
  const metrics::PageServer server(
      address, {{"/metrics", {"text/plain", [&] { return std::string(page); }}}});
  absl::StatusOr<Fd> silent;
  ASSERT_TRUE(Eventually([&] { return (silent = process::Connect(address, SOCK_STREAM)).ok(); }));
  const auto send_request = [&](const std::string& request) {
    const Fd connection = process::Connect(address, SOCK_STREAM).value();
    EXPECT_OK(WriteAll(connection.get(), request));
    std::string response;
    std::array<char, 65536> piece = {};
    for (ssize_t count = 0; (count = read(connection.get(), piece.data(), piece.size())) > 0;)
      response.append(piece.data(), count);
    return response;
  };
  EXPECT_TRUE(
      send_request("GET /metrics?a=b HTTP/1.1\r\nHost: x\r\n\r\n").ends_with("\r\n\r\n" + page));
  EXPECT_THAT(
      send_request("HEAD /metrics HTTP/1.0\n\n"),
      ::testing::AllOf(HasSubstr("Content-Length: 1048576\r\n"), ::testing::EndsWith("\r\n\r\n")));
  EXPECT_THAT(send_request("GET / HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(send_request("POST /metrics HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(send_request("GET /metrics HTTP/1.1\r\nContent-Length: x\r\n\r\n"),
              StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(send_request("GET /metrics HTTP/1.1\r\nX: " +
                           std::string(metrics::PageServer::kMaxRequestBytes, 'x')),
              StartsWith("HTTP/1.1 431"));
}

TEST(PageServer, CutsOffAClientThatTricklesAndRefusesThoseOverTheLimit) {
  const ScratchFolder folder;
  const auto connect = [&](const std::string& name) {
    absl::StatusOr<Fd> connection;
    const auto address = process::SocketAddress::Unix(folder.path() + name).value();
    Eventually([&] { return (connection = process::Connect(address, SOCK_STREAM)).ok(); });
    return std::move(connection).value();
  };
  const metrics::PageServer impatient(process::SocketAddress::Unix(folder.path() + "/a").value(),
                                      {}, absl::Milliseconds(100));
  const Fd slow = connect("/a");
  EXPECT_TRUE(Eventually([&] { return !SendAll(slow, "G").ok(); }));

  const metrics::PageServer patient(process::SocketAddress::Unix(folder.path() + "/b").value(), {},
                                    absl::Hours(1));
  std::array<Fd, metrics::PageServer::kMaxConnections> silent;
  for (Fd& one : silent) one = connect("/b");
  char byte = 0;
  EXPECT_EQ(read(connect("/b").get(), &byte, 1), 0);
}

}  // namespace
}  // namespace uc::testing
