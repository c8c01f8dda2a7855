// status, top and prune, with the parts of the SDK behind them.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/diagnosis.h"
#include "google/protobuf/text_format.h"
#include "tests/tools/uc/cli_fixture.h"
#include "tools/uc/framework/arguments.h"
#include "tools/uc/output/usage_view.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

template <typename Message>
Message ParsedText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(text, &message)) << text;
  return message;
}

// m1 is up and votes. The time is 10,000.
v1::ClusterReport ReportWith(const std::string& text) {
  auto report = ParsedText<v1::ClusterReport>(R"(
      time { seconds: 10000 } machine { name: "m1" } certificates_known: true
      machines { quorum: true machines { up: true machine { name: "m1" voter: true membership: MEMBERSHIP_ACTIVE } } })");
  report.MergeFrom(ParsedText<v1::ClusterReport>(text));
  return report;
}

std::string SecondMachine(const std::string& entry, const std::string& machine = "") {
  return absl::StrCat("machines { machines { ", entry,
                      " machine { name: 'm2' membership: MEMBERSHIP_ACTIVE ", machine, " } } }");
}

std::string DiskWith(const std::string& figures) {
  return absl::StrCat("disks { machine: 'm1' payload { inspect_disks { disks { path: '/d' ",
                      figures, " } } } }");
}

// web.shop wants two replicas. `status` is that of the second.
std::string WebWith(const std::string& service, const std::string& status = "") {
  return absl::StrCat("services { project: 'shop' service: 'web' revision: 1 desired_replicas: 2 ",
                      service, " }",
                      status.empty() ? ""
                                     : "replicas { machine: 'm1' replica { project: 'shop' "
                                       "service: 'web' slot: 2 } status { " +
                                           status + " } }");
}

// Returns each finding as its kind and its command, with a dash before a note.
std::vector<std::string> FindingsOf(const v1::ClusterReport& report) {
  const Diagnosis diagnosis = Diagnose(report);
  std::vector<std::string> lines;
  for (const auto* findings : {&diagnosis.problems, &diagnosis.notes}) {
    for (const Finding& one : *findings) {
      lines.push_back(
          absl::StrCat(findings == &diagnosis.notes ? "-" : "", one.kind, ": ", one.command));
      std::stringstream stream;
      const auto parsed = ParseArguments(absl::StrSplit(one.command.substr(3), ' '),
                                         {.in = stream, .out = stream, .err = stream});
      EXPECT_TRUE(std::holds_alternative<Invocation>(parsed))
          << one.command << ": " << stream.str();
    }
  }
  return lines;
}

TEST(Diagnose, FindsEachFaultWithACommandThatExists) {
  const std::string thrice =
      "restarted_at { seconds: 9900 } restarted_at { seconds: 9910 } restarted_at { seconds: 9920 "
      "} ";
  const std::string paused = "rollouts { project: 'shop' revision: 2 state: STATE_ENDED ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", ""},
      {SecondMachine(""), "machine_down: uc machine rm m2"},
      {SecondMachine("", "cordon { stage: STAGE_DRAINED }"), "-machine_down: uc machine rm m2"},
      {SecondMachine("up: true", "cordon {}"), "-machine_cordoned: uc machine uncordon m2"},
      {SecondMachine("up: true problem: 'no Docker'"), "machine_impaired: uc machine logs -m m2"},
      {SecondMachine("", "membership: MEMBERSHIP_EVICTED"),
       "machine_evicted: uc machine rejoin m2"},
      {SecondMachine("", "membership: MEMBERSHIP_EVICTED from_backup: true"),
       "machine_evicted: uc machine rm m2"},
      {"unreadable { key: 'notes/a' }", "store_damaged: uc cluster repair"},
      {"store_bytes: 80 store_limit_bytes: 100", ""},
      {"store_bytes: 81 store_limit_bytes: 100",
       "store_nearly_full: uc cluster set --keep-revisions 1"},
      {"drill: true", "-drill: uc cluster set --drill off"},
      {"webhooks_off: true", "-webhooks_off: uc cluster set --webhooks on"},
      {SecondMachine("", "membership: MEMBERSHIP_LEAVING"), "machine_leaving: uc machine rm m2"},
      {SecondMachine("", "membership: MEMBERSHIP_JOINING"), "-machine_joining: uc machine rm m2"},
      {"machine { membership: MEMBERSHIP_EVICTED }", "machine_evicted: uc machine rejoin m1"},
      {DiskWith("total_bytes: 1000 free_bytes: 100 reserve_bytes: 40"), ""},
      {DiskWith("total_bytes: 1000 free_bytes: 99 reserve_bytes: 40"), "disk_low: uc prune -m m1"},
      {DiskWith("total_bytes: 1000 free_bytes: 39 reserve_bytes: 40"), "disk_full: uc prune -m m1"},
      {DiskWith("total_bytes: 900000000000 free_bytes: 6000000000"), ""},
      {DiskWith("total_inodes: 1000 free_inodes: 19"), "disk_low: uc prune -m m1"},
      {WebWith("ready_replicas: 2"), ""},
      {WebWith("ready_replicas: 1"), "short_of_replicas: uc inspect web.shop"},
      {WebWith("ready_replicas: 1", "state: STATE_UNHEALTHY"),
       "short_of_replicas: uc logs web.shop"},
      {WebWith("ready_replicas: 1", "state: STATE_UNHEALTHY problem: 'it is paused'"),
       "short_of_replicas: uc deploy"},
      {WebWith("ready_replicas: 1", "state: STATE_STOPPED"), "short_of_replicas: uc logs web.shop"},
      {WebWith("ready_replicas: 1", "state: STATE_UNKNOWN"),
       "short_of_replicas: uc machine drain m1"},
      {WebWith("ready_replicas: 1", "state: STATE_MISSING"),
       "short_of_replicas: uc machine logs -m m1"},
      {WebWith("ready_replicas: 1", "state: STATE_COMPLETED"), ""},
      {WebWith("ready_replicas: 1", thrice + "state: STATE_STOPPED suspended: true"), ""},
      {WebWith("stopped: true"), "-service_stopped: uc start web.shop"},
      {WebWith("mode: MODE_JOB"), ""},
      {WebWith("rollout: 'running'"), ""},
      {WebWith("ready_replicas: 1", thrice + "state: STATE_RESTARTING"),
       "crash_loop: uc logs web.shop"},
      {WebWith("ready_replicas: 2", thrice + "state: STATE_RUNNING started_at { seconds: 9990 }"),
       "crash_loop: uc logs web.shop"},
      {WebWith("ready_replicas: 2", thrice + "state: STATE_RUNNING started_at { seconds: 9920 }"),
       ""},
      {WebWith("ready_replicas: 2",
               "restarted_at {} restarted_at {} restarted_at { seconds: 9999 } state: "
               "STATE_RUNNING started_at { seconds: 9999 }"),
       ""},
      {"rollouts { project: 'shop' revision: 2 state: STATE_RUNNING }",
       "-rollout_open: uc rollout attach shop/2"},
      {paused + "latest: true }", "rollout_paused: uc rollout cancel shop/2"},
      {paused + "latest: true undo: true }", "rollout_paused: uc rollout resume shop/2"},
      {paused + "}", "rollout_paused: uc rollout status shop/2"},
      {"certificates { state: STATE_VALID }", ""},
      {"certificates { state: STATE_VALID problem: 'refused' }",
       "certificate_not_renewed: uc ingress deploy"},
      {"certificates { state: STATE_FAILED }", "certificate_failed: uc ingress deploy"},
      {"certificates { state: STATE_EXPIRED }", "certificate_expired: uc ingress deploy"},
      {"certificates { state: STATE_VALID source: SOURCE_ADDED expires_at { seconds: 9000000 } }",
       ""},
      {"certificates { state: STATE_VALID source: SOURCE_ADDED expires_at { seconds: 2000000 } }",
       "-certificate_expiring: uc cert add CHAIN KEY"},
      // A certificate that serves several sites is reported once.
      {"certificates { hostname: 'a.test' state: STATE_VALID source: SOURCE_ADDED fingerprint: 'f' "
       "}"
       "certificates { hostname: 'b.test' state: STATE_VALID source: SOURCE_ADDED fingerprint: 'f' "
       "}",
       "certificate_expiring: uc cert add CHAIN KEY"},
      {"certificates { state: STATE_EXPIRED internal: true }",
       "certificate_expired: uc cert add CHAIN KEY"},
      {"certificates { state: STATE_EXPIRED source: SOURCE_SNIPPET }",
       "certificate_expired: uc cert add CHAIN KEY"},
      {"certificates { hostname: 'a.b.test' state: STATE_FAILED problem: 'no' }"
       "certificates { hostname: '*.b.test' state: STATE_FAILED problem: 'no' }",
       "certificate_failed: uc ingress deploy"},
      {"certificates { state: STATE_PENDING }", "-certificate_pending: uc cert ls"}};
  for (const auto& [facts, finding] : cases) {
    EXPECT_EQ(FindingsOf(ReportWith(facts)),
              finding.empty() ? std::vector<std::string>() : std::vector{finding})
        << facts;
  }
}

TEST(Diagnose, SuggestsADrainOnlyWhereItWouldMoveTheReplica) {
  v1::ClusterReport report =
      ReportWith(SecondMachine("") + WebWith("ready_replicas: 1", "state: STATE_UNKNOWN"));
  const auto advice = [&] { return FindingsOf(report).back(); };
  auto& replica = *report.mutable_replicas(0);
  replica.set_machine("m2");
  auto& neighbour = *report.add_replicas();
  neighbour.set_machine("m2");
  neighbour.set_immovable("must not run twice");
  EXPECT_EQ(advice(), "short_of_replicas: uc machine drain m2 --leave-replicas");
  replica.set_immovable("is tied there by the volume data");
  EXPECT_EQ(advice(), "short_of_replicas: uc machine rm m2");
  report.mutable_machines()->set_quorum(false);
  EXPECT_EQ(advice(), "short_of_replicas: uc machine ls");

  report = ReportWith(WebWith("") +
                      "lost_data { project: 'shop' service: 'web' machine: 'm2' names: 'data' }");
  EXPECT_EQ(advice(), "short_of_replicas: uc volume rm data -m m2");
  report.clear_lost_data();
  EXPECT_EQ(advice(), "short_of_replicas: uc deploy");
}

TEST(Diagnose, SuggestsARecoveryOnlyIfVotersAreMissing) {
  v1::ClusterReport report = ReportWith(SecondMachine("", "voter: true"));
  report.mutable_machines()->set_quorum(false);
  EXPECT_THAT(FindingsOf(report),
              ElementsAre("no_quorum: uc cluster recover --lost m2", "machine_down: uc wg show"));
  report.mutable_machines()->mutable_machines(1)->set_up(true);
  EXPECT_THAT(FindingsOf(report), ElementsAre("no_quorum: uc machine logs --program etcd"));
}

TEST_F(Cli, StatusFitsOneScreenWithEveryKindOfProblem) {
  v1::ClusterReport report =
      ReportWith(WebWith("ready_replicas: 2") + "certificates { state: STATE_PENDING }");
  daemon_.Always("GetReport", Reply::Of({report.DebugString()}));
  EXPECT_EQ(Uc("status"), 0);
  EXPECT_THAT(out_, HasSubstr("1 of 1 up: m1\n"));
  EXPECT_THAT(out_, HasSubstr("All is well.\n"));
  EXPECT_EQ(Json("status -o json")["ok"], true);

  report = ReportWith(
      WebWith("") +
      "certificates { hostname: 'a.test' state: STATE_FAILED problem: 'no\\033[2J\\nway' }");
  for (int number = 2; number <= 200; ++number) {
    auto& entry = *report.mutable_machines()->add_machines();
    entry.mutable_machine()->set_name(absl::StrCat("m", number));
    entry.mutable_machine()->set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    entry.set_problem(std::string(500, 'x'));
  }
  daemon_.Always("GetReport", Reply::Of({report.DebugString()}));
  EXPECT_EQ(Uc("status"), 9);
  size_t rows = 0;
  for (const absl::string_view line : absl::StrSplit(out_, '\n'))
    rows += 1 + (std::max<size_t>(Width(line), 1) - 1) / 80;
  EXPECT_LE(rows, 24) << out_;
  for (const char* text : {"1 of 200 up", "uc machine rm m2\n", "uc deploy\n",
                           "uc ingress deploy\n", "201 problems.", "uc status --all"})
    EXPECT_THAT(out_, HasSubstr(text));
  EXPECT_THAT(out_, Not(HasSubstr("\x1b")));
  EXPECT_EQ(Uc("status --all"), 9);
  EXPECT_THAT(out_, HasSubstr("uc machine rm m200\n"));
  EXPECT_EQ(Uc("status -o json"), 9);
  EXPECT_EQ(nlohmann::json::parse(out_)["problems"].size(), 201);
}

std::string ReplyOf(const std::string& machine, const std::string& rest) {
  return absl::StrCat("machine: '", machine, "' machine_id: '", machine, "' ", rest);
}

TEST_F(Cli, TopSumsTheDifferenceOfTwoReadings) {
  int round = 0;
  daemon_.Always<v1::BroadcastRequest>("Broadcast", [&](const v1::BroadcastRequest&) {
    ++round;
    const auto replica = [](const std::string& name, int nanos, int limit) {
      return absl::StrCat(" replicas { name: '", name, "' project: 'shop' service: '",
                          name.substr(0, 3), "' memory_bytes: 100 cpu_nanos: ", nanos,
                          " memory_limit_bytes: ", limit, " }");
    };
    // web2 starts again between two readings.
    return Reply::Of(
        {ReplyOf("m1", absl::StrCat("payload { measure_usage { cpus: 2 clock_nanos: ", round * 1000,
                                    " cpu_nanos: ", round * 1500, replica("api1", 7, 400),
                                    replica("web1", round * 500, 400),
                                    replica("web2", round % 2 == 1 ? 9000 : 250, 0), "} }")),
         ReplyOf("m2", "status { code: 14 message: 'no answer' }")});
  });
  const nlohmann::json usage = Json("top --interval 200ms -o json");
  EXPECT_THAT(err_, HasSubstr("m2: no answer"));
  EXPECT_EQ(usage["machines"][0]["cpu_percent"], 150);
  EXPECT_EQ(usage["machines"][1]["cpu_percent"], nullptr);
  EXPECT_EQ(usage["services"], nlohmann::json::parse(R"([
      {"project": "shop", "service": "api", "replicas": 1, "cpu_percent": 0, "memory_bytes": 100, "memory_limit_bytes": 400, "traffic": null},
      {"project": "shop", "service": "web", "replicas": 2, "cpu_percent": 75, "memory_bytes": 200, "memory_limit_bytes": null, "traffic": null}])"));
  EXPECT_EQ(Uc("top --interval 200ms"), 0);
  EXPECT_THAT(out_, ::testing::ContainsRegex(
                        "web +shop +2 +75.0% +200 B\napi +shop +1 +0.0% +100 B / 400 B\n"));
  EXPECT_EQ(round, 4);
}

TEST_F(Cli, TopSumsEachServicesRequestsOverTheMachines) {
  int round = 0;
  daemon_.Always<v1::BroadcastRequest>("Broadcast", [&](const v1::BroadcastRequest&) {
    ++round;
    const auto traffic = [](const char* service, int good, int bad, int milliseconds) {
      return absl::StrCat(" traffic { project: 'shop' service: '", service,
                          "' responses { key: 2 value: ", good,
                          " } responses { key: 5 value: ", bad, " } open: ", good == 0 ? 0 : 1,
                          " latency { nanos: ", milliseconds, "000000 } }");
    };
    const auto reading = [&](const char* machine, const std::string& text) {
      return ReplyOf(machine, absl::StrCat("payload { measure_usage { cpus: 1 clock_nanos: ",
                                           round * 2, "000000000 ", text, " } }"));
    };
    // The daemon of m2 starts again between two readings, and `web` has no replica.
    return Reply::Of({reading("m1", traffic("web", round * 50, round * 10, 10) +
                                        traffic("gone", 0, 7, 1) + traffic("api", 0, 0, 1) +
                                        "replicas { name: 'a' project: 'shop' service: 'api' }"
                                        "replicas { name: 'b' project: 'shop' service: 'db' }"),
                      reading("m2", traffic("web", round % 2 == 1 ? 9000 : 20, 0, 50))});
  });
  const nlohmann::json services = Json("top --interval 200ms -o json")["services"];
  ASSERT_EQ(services.size(), 3);
  EXPECT_EQ(services[0]["traffic"], nlohmann::json::parse(R"(
      {"requests_per_second": 0, "error_percent": null, "latency_ms": null, "open_requests": 0})"));
  EXPECT_EQ(services[2]["traffic"], nlohmann::json::parse(R"(
      {"requests_per_second": 40, "error_percent": 12.5, "latency_ms": 20, "open_requests": 2})"));
  EXPECT_EQ(Uc("top --interval 200ms --sort requests"), 0);
  EXPECT_THAT(out_, ::testing::ContainsRegex("REQ/S +5XX +LATENCY\n"
                                             "web +shop +0 .* 40.0 +12.5% +20ms\n"
                                             "api .* 0.0 +- +-\n"
                                             "db .* - +- +-\n"));
}

TEST(FormatUsage, SharesASmallScreenBetweenItsTables) {
  Usage usage;
  usage.machines.resize(200, {.name = "m", .measured = true});
  usage.services.resize(100, {.service = "s"});
  usage.services.push_back({.service = "busiest", .cpu = 1});
  const std::string text = FormatUsage(usage, {.rows = 22}, {});
  EXPECT_EQ(std::ranges::count(text, '\n'), 22);
  for (const char* part : {"and 195 more\n", "busiest", "and 89 more\n"})
    EXPECT_THAT(text, HasSubstr(part));
}

TEST_F(Cli, PruneShowsAsksAndRemovesOnlyItsPlan) {
  std::vector<std::string> asked;
  daemon_.Always<v1::BroadcastRequest>("Broadcast", [&](const v1::BroadcastRequest& request) {
    if (request.query().has_plan_prune()) {
      std::string images;
      for (int id = 1; id <= 7; ++id)
        absl::StrAppend(&images, "images { id: '", id, "' name: 'app:", id, "' bytes: 1000 }");
      return Reply::Of(
          {ReplyOf("m1", "payload { plan_prune { " + images + " rollback_images: 2 } }"),
           ReplyOf("m2", "status { code: 14 message: 'no answer' }")});
    }
    const auto& ids = request.query().prune().images().at("m1").values();
    asked.insert(asked.end(), ids.begin(), ids.end());
    return Reply::Of({ReplyOf(
        "m1", ids[0] == "1"
                  ? "payload { prune { freed_bytes: 300 kept { key: '2' value: 'needed' } } }"
                  : "status { code: 14 message: 'gone away' }")});
  });
  EXPECT_EQ(Uc("prune --dry-run -y"), 0);
  EXPECT_THAT(out_, ::testing::ContainsRegex("m1 +app:7 +1.0 kB"));
  EXPECT_THAT(out_, HasSubstr("7 images to remove, up to 7.0 kB.\nKept for rollbacks: 2 images"));
  EXPECT_THAT(err_, HasSubstr("m2 is left out: no answer"));
  EXPECT_EQ(Json("prune --dry-run -o json")["images"][0]["result"], "planned");
  EXPECT_EQ(Uc("prune"), 1);
  EXPECT_EQ(Answering("n\n", "prune"), 1);
  EXPECT_THAT(asked, ::testing::IsEmpty());

  EXPECT_EQ(Answering("y\n", "prune -o json"), 4);
  EXPECT_THAT(err_, HasSubstr("app:7"));
  EXPECT_THAT(asked, ElementsAre("1", "2", "3", "4", "5", "6", "7"));
  const nlohmann::json result = nlohmann::json::parse(out_);
  std::vector<std::string> results;
  for (const nlohmann::json& image : result["images"]) results.push_back(image["result"]);
  EXPECT_THAT(results,
              ElementsAre("removed", "kept", "removed", "removed", "removed", "failed", "failed"));
  EXPECT_EQ(result["freed_bytes"], 300);
}

}  // namespace
}  // namespace uc::cli
