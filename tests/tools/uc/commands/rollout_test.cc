#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "tests/tools/uc/cli_fixture.h"
#include "tools/uc/framework/interrupts.h"

namespace uc::cli {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr char kStarted[] = "started { revision: 7 }";
constexpr char kRunning[] = "state: STATE_RUNNING latest: true";
constexpr char kJobLeg[] =
    "leg { steps { kind: KIND_RUN_JOB replica { service: 'migrate' role: ROLE_JOB } } }";

std::string OutcomeOf(const std::string& result, const std::string& more = "") {
  return absl::StrCat("outcome { result: RESULT_", result, " revision: 7 ", more, "}");
}

std::string Ended(const std::string& result, const std::string& more = "") {
  return "state: STATE_ENDED latest: true " + OutcomeOf(result, more);
}

// The list of rollouts is scripted, so that a test can name any state in a line.
class Rollouts : public Cli {
 protected:
  Rollouts() {
    daemon_.Always<v1::ListRolloutsRequest>("ListRollouts", [this](const auto& request) {
      std::string list;
      for (const v1::GetRolloutResponse& one : rollouts_) {
        if (request.project().empty() || request.project() == one.rollout().project())
          absl::StrAppend(&list, "rollouts { ", one.rollout().DebugString(), " }");
      }
      return Reply::Of({list});
    });
    daemon_.Always<v1::RolloutName>("GetRollout", [this](const v1::RolloutName& name) {
      for (const v1::GetRolloutResponse& one : rollouts_) {
        const v1::RolloutInfo& info = one.rollout();
        if (info.project() == name.project() &&
            (name.revision() == 0 ? info.latest() : info.revision() == name.revision()))
          return Reply::Of({one.DebugString()});
      }
      return Reply::Error(absl::NotFoundError("no such rollout"));
    });
    for (const char* call : {"CancelRollout", "ResumeRollout"}) {
      daemon_.Always<v1::SteerRolloutRequest>(call, [](const v1::SteerRolloutRequest& request) {
        return Reply::Of({request.rollout().DebugString() + " state: STATE_RUNNING"});
      });
    }
  }

  std::vector<v1::SteerRolloutRequest> Cancellations() {
    return daemon_.Requests<v1::SteerRolloutRequest>("CancelRollout");
  }

  std::vector<v1::SteerRolloutRequest> Resumptions() {
    return daemon_.Requests<v1::SteerRolloutRequest>("ResumeRollout");
  }

  void Add(const std::string& project, const std::string& info, const std::string& more = "") {
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        absl::StrCat("rollout { project: '", project, "' revision: 7 ", info, "} ", more),
        &rollouts_.emplace_back()));
  }

  int EndingIn(const std::string& result, const std::string& line) {
    daemon_.Once("AttachRollout", Reply::Of({kStarted, OutcomeOf(result)}));
    return Uc(line);
  }

  std::vector<v1::GetRolloutResponse> rollouts_;
};

TEST_F(Rollouts, DeployPassesItsFlagsOnAndCanDetach) {
  folder_.Write("compose.yaml", "name: shop\nservices: {web: {image: 'app:1'}}");
  ASSERT_OK(cluster_->Publish("app:1", {.delay = absl::InfiniteDuration()}));
  ASSERT_EQ(Uc("deploy -y --recreate --skip-health --remove-orphans --timeout 1m30s --detach"), 0);
  EXPECT_TRUE(Deployed().recreate() && Deployed().skip_health() && Deployed().remove_orphans());
  EXPECT_EQ(Deployed().timeout().seconds(), 90);
  EXPECT_THAT(out_, HasSubstr("uc rollout attach shop/1\n"));

  EXPECT_TRUE(Json("run -y -d -o json app:1")["outcome"].is_null());
  EXPECT_FALSE(Deployed().recreate() || Deployed().skip_health() || Deployed().has_timeout());
}

TEST_F(Rollouts, EachEndingHasItsExitCode) {
  struct Codes {
    std::string result;
    int status, attach, cancel, resume;
  };
  for (const Codes& codes : std::vector<Codes>{{"COMMITTED", 0, 0, 1, 0},
                                               {"ROLLED_BACK", 3, 3, 0, 3},
                                               {"ABANDONED", 3, 1, 0, 1},
                                               {"PAUSED", 4, 4, 4, 4}}) {
    SCOPED_TRACE(codes.result);
    rollouts_.clear();
    Add("shop", Ended(codes.result));
    EXPECT_EQ(Uc("rollout status shop"), codes.status);
    EXPECT_EQ(EndingIn(codes.result, "rollout attach shop/7"), codes.attach);
    EXPECT_EQ(EndingIn(codes.result, "rollout cancel shop"), codes.cancel);
    EXPECT_EQ(EndingIn(codes.result, "rollout resume shop -o json"), codes.resume);
    EXPECT_EQ(json::parse(out_)["state"], absl::AsciiStrToLower(codes.result));
  }
  EXPECT_EQ(Uc("rollout status shop/6"), 1);
  // The rollout was resumed, and only the attempt to follow it failed.
  EXPECT_EQ(Uc("rollout resume shop"), 4);
  EXPECT_THAT(err_, HasSubstr("uc rollout attach shop/7"));
}

TEST_F(Rollouts, StatusShowsTheLatestStage) {
  Add("shop", "state: STATE_UNDOING latest: true services: 'web' leader: 'm2' steps: 2",
      R"(leg { first_step: 5 undo: true cause: "web/1 exited"
           steps { kind: KIND_STOP replica { service: "web" slot: 1 revision: 7 } }
           steps { kind: KIND_CHECK replica { service: "web" slot: 2 revision: 6 } } }
         progress { step: 5 state: STATE_DONE })");
  EXPECT_EQ(Uc("rollout status"), 5);
  EXPECT_EQ(out_, R"(Revision 7 of shop: undoing (0/2 steps)
  Services  web
  Leader    m2

Undoing revision 7: web/1 exited
Going back  1/2
✓ web/1  stopped revision 7
· web/2  waiting
)");
  EXPECT_EQ(Uc("rollout status -o json"), 5);
  const json status = json::parse(out_);
  EXPECT_EQ(status["cause"], "web/1 exited");
  EXPECT_EQ(status["steps"][0]["state"], "done");
  EXPECT_EQ(status["steps"][1]["state"], "waiting");
  EXPECT_TRUE(status["outcome"].is_null());
}

TEST_F(Rollouts, WithNoArgumentItIsTheProjectHereOrTheOnlyOpenOne) {
  Add("done", Ended("COMMITTED"));
  Add("old", "state: STATE_ENDED " + OutcomeOf("PAUSED"));
  EXPECT_EQ(Uc("rollout cancel -d"), 1);
  EXPECT_THAT(err_, HasSubstr("no rollout is open or paused"));
  Add("blog", Ended("PAUSED"));
  EXPECT_EQ(Json("rollout cancel -d -o json")["project"], "blog");
  Add("shop", kRunning);
  EXPECT_EQ(Uc("rollout cancel -d"), 1);
  EXPECT_THAT(err_, HasSubstr("name blog or shop"));

  folder_.Write("compose.yaml", "name: shop\nservices: {web: {image: 'app:1'}}");
  EXPECT_EQ(Json("rollout cancel -d -o json")["project"], "shop");
  EXPECT_EQ(Cancellations().back().rollout().revision(), 7);
  EXPECT_EQ(Json("rollout ls -o json").size(), 4);
  EXPECT_EQ(Json("rollout ls blog -o json")[0]["state"], "paused");

  rollouts_.pop_back();
  folder_.Write("compose.yaml", "services: [");
  EXPECT_EQ(Uc("rollout cancel -d"), 1);
  EXPECT_EQ(Cancellations().size(), 2);
}

TEST_F(Rollouts, AnOldImageStartsOnNewDataOnlyAfterAYes) {
  Add("shop", Ended("PAUSED", "held: 'db'"));
  EXPECT_EQ(Uc("rollout cancel -d"), 1);
  EXPECT_THAT(err_, HasSubstr("the old image of db will start on data that the new one has had"));
  EXPECT_EQ(Answering("n\n", "rollout resume -d"), 1);
  EXPECT_THAT(Cancellations(), IsEmpty());
  EXPECT_THAT(Resumptions(), IsEmpty());

  ASSERT_EQ(Answering("y\n", "rollout cancel -d"), 0);
  EXPECT_THAT(Cancellations().at(0).release(), ElementsAre("db"));
  ASSERT_EQ(Answering("", "rollout resume -d -y --skip-job"), 0);
  EXPECT_THAT(Resumptions().at(0).release(), ElementsAre("db"));
  EXPECT_TRUE(Resumptions().at(0).skip_job());
}

TEST_F(Rollouts, PsHidesLeftoversUnlessAskedForAll) {
  daemon_.Always("ListReplicas", Reply::Of({R"(
    replicas { replica { service: "web" role: ROLE_HOOK } status { state: STATE_COMPLETED }
               leftover: true })"}));
  EXPECT_EQ(Json("ps -o json"), json::array());
  EXPECT_EQ(Json("ps -a -o json")[0]["role"], "hook");
  ASSERT_EQ(Uc("ps --all"), 0);
  EXPECT_THAT(out_, HasSubstr("web/hook  -        completed"));
}

// A screen at which the user presses Ctrl-C on seeing the word "now", once.
class Impatient : public std::stringbuf {
 public:
  explicit Impatient(Interrupts& interrupts) : interrupts_(interrupts) {}

 private:
  int sync() override {
    if (!pressed_ && absl::StrContains(str(), " now\n")) pressed_ = interrupts_.Deliver();
    return 0;
  }

  Interrupts& interrupts_;
  bool pressed_ = false;
};

class CtrlC : public Rollouts {
 protected:
  int Interrupted(const std::string& answers, bool terminal = true) {
    const std::string output = R"(job_output { text: "now\n" })";
    daemon_.Always("Deploy", Reply::Hang({kStarted, kJobLeg, output}));
    daemon_.Always("AttachRollout",
                   Reply::Of({kStarted, kJobLeg, output, OutcomeOf("ROLLED_BACK")}));
    Interrupts interrupts;
    Impatient screen(interrupts);
    std::ostream stream(&screen);
    std::istringstream in(answers);
    const int code = Main({"run", "-y", "app:1"}, {.in = in,
                                                   .out = stream,
                                                   .err = stream,
                                                   .in_is_terminal = terminal,
                                                   .err_is_terminal = terminal,
                                                   .environment = environment_,
                                                   .interrupts = &interrupts});
    err_ = screen.str();
    return code;
  }
};

TEST_F(CtrlC, DetachesWhenAskedToOrWhenNobodyAnswers) {
  for (const auto& [answers, terminal] :
       {std::pair("x\nd\n", true), std::pair("", true), std::pair("c\n", false)}) {
    EXPECT_EQ(Interrupted(answers, terminal), 4);
    EXPECT_EQ(absl::StrContains(err_, "[d]etach"), terminal);
    EXPECT_THAT(err_, HasSubstr("uc rollout attach default/7"));
  }
  EXPECT_THAT(Cancellations(), IsEmpty());
}

TEST_F(CtrlC, WatchesOnWithNoLineTwice) {
  EXPECT_EQ(Interrupted("\n"), 3);
  EXPECT_THAT(Cancellations(), IsEmpty());
  EXPECT_THAT(err_.substr(err_.find("[d]etach")), Not(HasSubstr("now")));
}

TEST_F(CtrlC, CancelsAndShowsTheEnd) {
  EXPECT_EQ(Interrupted("c\n"), 3);
  EXPECT_EQ(Cancellations().at(0).rollout().revision(), 7);
}

}  // namespace
}  // namespace uc::cli
