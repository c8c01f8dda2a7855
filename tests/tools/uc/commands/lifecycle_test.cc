// Tests `uc inspect`, `start`, `stop`, `restart` and `down`.
#include "google/protobuf/text_format.h"
#include "tests/tools/uc/cli_fixture.h"

namespace uc::cli {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Lifecycle : public Cli {
 protected:
  Lifecycle() {
    daemon_.projects["shop"]["web"];
    daemon_.projects["shop"]["db"];
  }

  static void Fill(google::protobuf::Message& message, const std::string& text) {
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  }

  // Each result is for one replica of web, on m1, m2 and so on.
  void SetResults(const std::vector<std::string>& results) {
    daemon_.control_events.clear();
    for (const std::string& result : results) {
      const std::string n = std::to_string(daemon_.control_events.size() + 1);
      Fill(daemon_.control_events.emplace_back(), "result { service: 'web' slot: " + n +
                                                      " replica: '" + n + "' machine: 'm" + n +
                                                      "' result: RESULT_" + result + " }");
    }
  }
};

TEST_F(Lifecycle, InspectShowsTextFromTheSpecHarmlessly) {
  Fill(daemon_.details, R"(
    service { project: "shop" service: "web" revision: 3 mode: MODE_REPLICATED stopped: true
              ports { protocol: PROTOCOL_HTTPS hostname: "shop.example.com" container_port: 80 } }
    settings { field: "user" value: "a\033[2Jb" }
    replicas { replica { service: "web" slot: 1 } machine: "m2"
               status { state: STATE_STOPPED suspended: true } })");
  ASSERT_EQ(Uc("inspect web"), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr("Revision: 3\n"), HasSubstr("Ready:    stopped\n"),
                          HasSubstr("https://shop.example.com"), HasSubstr("  user: a"),
                          HasSubstr("stopped (by uc stop)"), Not(HasSubstr("\033"))));
  const nlohmann::json json = Json("service inspect web.shop -o json");
  EXPECT_EQ(json.at("settings").at("user"), "a\033[2Jb");
  EXPECT_EQ(json.at("replicas").at(0).at("suspended"), true);
}

TEST_F(Lifecycle, StopReadsItsTimeoutAsDockerDoes) {
  for (const auto& [text, seconds] : std::vector<std::pair<std::string, int>>{
           {"30", 30}, {"0", 0}, {"2m", 120}, {"-1", 365 * 24 * 3600}}) {
    ASSERT_EQ(Uc("stop web db -s INT -t " + text), 0) << err_;
    const v1::ControlRequest& request = daemon_.controls.back();
    EXPECT_THAT(request.services(), ElementsAre("web", "db"));
    EXPECT_EQ(request.signal(), "INT");
    EXPECT_TRUE(request.has_grace_period());
    EXPECT_EQ(request.grace_period().seconds(), seconds);
  }
  for (const std::string flags : {"-t -2", "-t soon", "-t inf", "-t 9000h", "-s SIGNOPE", "-s 0"})
    EXPECT_EQ(Uc("stop web " + flags), 2) << flags;
  ASSERT_EQ(Uc("stop web"), 0);
  EXPECT_FALSE(daemon_.controls.back().has_grace_period());
}

TEST_F(Lifecycle, NothingIsStoppedIfOneNameIsWrong) {
  EXPECT_EQ(Uc("stop web bd"), 1);
  EXPECT_THAT(daemon_.controls, IsEmpty());
}

TEST_F(Lifecycle, TheExitCodeTellsWhetherAnythingHasChanged) {
  for (const auto& [results, code] :
       std::vector<std::pair<std::vector<std::string>, int>>{{{"DONE", "UNCHANGED"}, 0},
                                                             {{"FAILED", "SKIPPED"}, 4},
                                                             {{"UNCHANGED", "UNREACHABLE"}, 1},
                                                             {{"DONE", "UNREACHABLE"}, 4}}) {
    SetResults(results);
    EXPECT_EQ(Uc("stop web"), code) << results[0] << " " << results[1];
  }
  EXPECT_EQ(out_, "web/1 on m1 stopped\n");
  EXPECT_THAT(err_, HasSubstr("web/2 on m2 was not stopped: m2 does not answer"));

  SetResults({"DONE"});
  daemon_.service_failure = absl::NotFoundError("gone");
  EXPECT_EQ(Uc("restart web"), 4);
}

TEST_F(Lifecycle, DownAsksAndSaysWhatBecomesOfEachVolume) {
  Fill(daemon_.project_volumes, R"(
    volumes { info { volume { name: "shop_data" } machine: "m1" } }
    volumes { info { volume { name: "media" } machine: "m2" } kept_because: "it is external" })");
  ASSERT_EQ(Uc("down shop --dry-run"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("the volume shop_data on m1 stays\n"));
  ASSERT_EQ(Uc("down --project-name shop -v --dry-run"), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr("the volume shop_data on m1 is deleted with its data"),
                          HasSubstr("the volume media on m2 stays: it is external")));
  EXPECT_EQ(Uc("down shop -v"), 1);
  EXPECT_THAT(err_, HasSubstr("pass -y"));
  EXPECT_EQ(Uc("down shop -v -d -y"), 1);
  EXPECT_EQ(Uc("down -y"), 1);
  EXPECT_THAT(err_, HasSubstr("no Compose file"));
  EXPECT_THAT(daemon_.deploys, IsEmpty());
}

TEST_F(Lifecycle, DownPromisesNoVolumeThatAOneOffHolds) {
  Fill(daemon_.project_volumes, R"(
    volumes { info { volume { name: "shop_data" used_by: "shop.web.1" used_by: "shop.web.run" }
                     machine: "m1" } }
    volumes { info { volume { name: "shop_db" used_by: "shop.db.1" } machine: "m1" } })");
  Fill(daemon_.more_replicas.emplace_back(),
       R"(replica { project: "shop" service: "web" name: "shop.web.run" role: ROLE_ONE_OFF })");
  ASSERT_EQ(Uc("down shop -v --dry-run"), 0) << err_;
  EXPECT_THAT(out_,
              AllOf(HasSubstr("shop_data on m1 cannot be deleted: shop.web.run, of a `job run`"),
                    HasSubstr("shop_db on m1 is deleted with its data")));
  daemon_.project_volumes.mutable_volumes()->RemoveLast();
  EXPECT_EQ(Uc("down shop -v -y"), 4);
  EXPECT_THAT(err_, HasSubstr("shop_data on m1 stays: shop.web.run"));
}

}  // namespace
}  // namespace uc::cli
