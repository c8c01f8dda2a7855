// Tests `uc inspect`, `start`, `stop`, `restart` and `down`.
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
    folder_.Write("shop.yaml",
                  "name: shop\nservices: {web: {image: 'app:1'}, db: {image: 'db:1'}}");
    EXPECT_EQ(Uc("deploy -y -f shop.yaml"), 0) << err_;
    daemon_.Reset("Deploy");
    SetResults({});
  }

  std::vector<v1::ControlRequest> Controls() {
    return daemon_.Requests<v1::ControlRequest>("ControlServices");
  }

  // Scripts a result for each replica of web, on m1, m2 and so on, and the call's end.
  void SetResults(const std::vector<std::string>& results, absl::Status end = absl::OkStatus()) {
    Reply reply = {.status = std::move(end)};
    for (const std::string& result : results) {
      const std::string n = std::to_string(reply.messages.size() + 1);
      reply.messages.push_back("result { service: 'web' slot: " + n + " replica: '" + n +
                               "' machine: 'm" + n + "' result: RESULT_" + result + " }");
    }
    daemon_.Always("ControlServices", reply);
  }
};

TEST_F(Lifecycle, InspectShowsTextFromTheSpecHarmlessly) {
  daemon_.Always("InspectService", Reply::Of({R"(
    service { project: "shop" service: "web" revision: 3 mode: MODE_REPLICATED stopped: true
              ports { protocol: PROTOCOL_HTTPS hostname: "shop.example.com" container_port: 80 } }
    settings { field: "user" value: "a\033[2Jb" }
    replicas { replica { service: "web" slot: 1 } machine: "m2"
               status { state: STATE_STOPPED suspended: true } })"}));
  ASSERT_EQ(Uc("inspect web"), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr("Revision: 3\n"), HasSubstr("Ready:    stopped\n"),
                          HasSubstr("https://shop.example.com"), HasSubstr("  user: a"),
                          HasSubstr("stopped (by uc stop)"), Not(HasSubstr("\033"))));
  const nlohmann::json json = Json("service inspect web.shop -o json");
  EXPECT_EQ(json.at("settings").at("user"), "a\033[2Jb");
  EXPECT_EQ(json.at("replicas").at(0).at("suspended"), true);
}

TEST_F(Lifecycle, ProgressGoesToStderrAsLinesOrAsOneLineThatIsRedrawn) {
  const std::string one = "replicas { service: 'web' slot: 1 machine: 'm1' } ";
  daemon_.Always(
      "ControlServices",
      Reply::Of({"progress { awaited: AWAITED_STOPPED grace_period { seconds: 10 } " + one + "}",
                 "progress { awaited: AWAITED_READY " + one + one + one + one + "}",
                 "result { service: 'web' slot: 1 machine: 'm1' result: RESULT_DONE }"}));
  EXPECT_EQ(Json("restart web -o json").size(), 1);
  EXPECT_EQ(err_,
            "Waiting up to 10s for web/1 on m1 to stop\n"
            "Waiting for web/1 on m1, web/1 on m1, web/1 on m1 and 1 more to become ready\n");
  ASSERT_EQ(Answering("", "restart web"), 0);
  EXPECT_EQ(out_, "web/1 on m1 restarted\n");
  EXPECT_THAT(err_, AllOf(HasSubstr(" Waiting up to 10s for web/1 on m1 to stop ... "),
                          Not(HasSubstr("\n")), ::testing::EndsWith("\r\x1b[K")));
}

TEST_F(Lifecycle, StopReadsItsTimeoutAsDockerDoes) {
  for (const auto& [text, seconds] : std::vector<std::pair<std::string, int>>{
           {"30", 30}, {"0", 0}, {"2m", 120}, {"-1", 365 * 24 * 3600}}) {
    ASSERT_EQ(Uc("stop web db -s INT -t " + text), 0) << err_;
    const v1::ControlRequest request = Controls().back();
    EXPECT_THAT(request.services(), ElementsAre("web", "db"));
    EXPECT_EQ(request.signal(), "INT");
    EXPECT_TRUE(request.has_grace_period());
    EXPECT_EQ(request.grace_period().seconds(), seconds);
  }
  for (const std::string flags : {"-t -2", "-t soon", "-t inf", "-t 9000h", "-s SIGNOPE", "-s 0"})
    EXPECT_EQ(Uc("stop web " + flags), 2) << flags;
  ASSERT_EQ(Uc("stop web"), 0);
  EXPECT_FALSE(Controls().back().has_grace_period());
}

TEST_F(Lifecycle, NothingIsStoppedIfOneNameIsWrong) {
  EXPECT_EQ(Uc("stop web bd"), 1);
  EXPECT_THAT(Controls(), IsEmpty());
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

  SetResults({"DONE"}, absl::NotFoundError("gone"));
  EXPECT_EQ(Uc("restart web"), 4);
}

TEST_F(Lifecycle, DownAsksAndSaysWhatBecomesOfEachVolume) {
  daemon_.Always("ListProjectVolumes", Reply::Of({R"(
    volumes { info { volume { name: "shop_data" } machine: "m1" } }
    volumes { info { volume { name: "media" } machine: "m2" } kept_because: "it is external" })"}));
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
  EXPECT_EQ(daemon_.Count("Deploy"), 0);
}

TEST_F(Lifecycle, DownPromisesNoVolumeThatAOneOffHolds) {
  const std::string held = R"(
    volumes { info { volume { name: "shop_data" used_by: "shop.web.1" used_by: "shop.web.run" }
                     machine: "m1" } })";
  daemon_.Always("ListProjectVolumes", Reply::Of({held + R"(
    volumes { info { volume { name: "shop_db" used_by: "shop.db.1" } machine: "m1" } })"}));
  daemon_.Always("ListReplicas", Reply::Of({R"(
    replicas { replica { project: "shop" service: "web" name: "shop.web.run" role: ROLE_ONE_OFF } })"}));
  ASSERT_EQ(Uc("down shop -v --dry-run"), 0) << err_;
  EXPECT_THAT(out_,
              AllOf(HasSubstr("shop_data on m1 cannot be deleted: shop.web.run, of a `job run`"),
                    HasSubstr("shop_db on m1 is deleted with its data")));
  daemon_.Always("ListProjectVolumes", Reply::Of({held}));
  EXPECT_EQ(Uc("down shop -v -y"), 4);
  EXPECT_THAT(err_, HasSubstr("shop_data on m1 stays: shop.web.run"));
}

}  // namespace
}  // namespace uc::cli
