// Planning a deploy, and following its rollout through faults of the connection.
#include <string>

#include "absl/strings/str_cat.h"
#include "client/projects.h"
#include "tests/client/sdk_fixture.h"

namespace uc {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Property;
using testing::StatusIs;

class Deploys : public Sdk {
 protected:
  Deploys() {
    deployment_.set_project("shop");
    deployment_.add_services()->mutable_container()->set_image("app:1");
  }

  void MakeTheImageHang() {
    ASSERT_OK(cluster_->Publish("app:1", {.delay = absl::InfiniteDuration()}));
  }

  const std::string digest_ = cluster_->Publish("app:1").value();
  const Reply breaks_after_start_ = Reply::Error(down_, {"started { revision: 1 }"});
  v1::Deployment deployment_;
  Client client_ = ClientOf({m1_.connection()});
};

TEST_F(Deploys, PlansWithTheResolversNoticesAndDeploys) {
  m1_.Once("Broadcast", Reply::Of({"machine: 'm1' status { code: 5 }",
                                   "machine: 'm3' status { code: 14 message: 'silent' }"}));
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client_.Plan(deployment_));
  EXPECT_EQ(planned.plan.services(0).image(), "app:1@" + digest_);
  EXPECT_THAT(planned.plan.notices(),
              Contains(Property(&v1::Notice::message, HasSubstr("m3: silent"))));
  EXPECT_EQ(m1_.Count("Deploy"), 0);

  ASSERT_OK_AND_ASSIGN(const v1::Outcome outcome, client_.Deploy(planned));
  EXPECT_EQ(outcome.result(), v1::Outcome::RESULT_COMMITTED);

  const absl::Status stale = client_.Deploy(planned).status();
  EXPECT_EQ(stale.code(), Code::kAborted);
  EXPECT_FALSE(RolloutMayGoOn(stale));
  const auto sent = m1_.Requests<v1::DeployRequest>("Deploy");
  EXPECT_NE(sent.at(0).idempotency_key(), sent.at(1).idempotency_key());
}

TEST_F(Deploys, ABrokenDeployIsRepeatedOnTheNextMachine) {
  m1_.Once("Deploy", breaks_after_start_);
  Client client = ClientOf({m1_.connection(), m2_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  ASSERT_OK(client.Deploy(planned));
  ASSERT_EQ(m2_.Count("Deploy"), 1);
  EXPECT_EQ(m2_.Requests<v1::DeployRequest>("Deploy").at(0).DebugString(),
            m1_.Requests<v1::DeployRequest>("Deploy").at(0).DebugString());
}

TEST_F(Deploys, SaysWhetherALostRolloutGoesOn) {
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client_.Plan(deployment_));
  const absl::Status no_quorum = absl::FailedPreconditionError("no quorum");

  m1_.Once("Deploy", breaks_after_start_);
  m1_.Once("Deploy", Reply::Error(down_));
  const absl::Status status = client_.Deploy(planned).status();
  EXPECT_THAT(status, StatusIs(Code::kUnavailable, "revision 1 goes on without this client"));
  EXPECT_TRUE(RolloutMayGoOn(status));

  m1_.Once("Deploy", Reply::Error(down_));
  m1_.Always("Deploy", Reply::Error(no_quorum));
  EXPECT_THAT(client_.Deploy(planned), StatusIs(Code::kFailedPrecondition, "may have started"));
  EXPECT_EQ(client_.Deploy(planned).status(), no_quorum);
}

TEST_F(Deploys, AttachingGoesOnThroughAnotherMachineAndTellsNothingTwice) {
  const std::string started = "started { revision: 7 }";
  const std::string stage = "leg { first_step: 4 }";
  m1_.Once("AttachRollout",
           Reply::Error(down_, {started, stage, R"(job_output { step: 4 text: "a\nb\n" })"}));
  m2_.Once("AttachRollout",
           Reply::Of({started, stage, R"(job_output { step: 4 text: "a\n" })",
                      R"(job_output { step: 4 text: "b\nc\n" offset: 2 })",
                      R"(job_output { step: 5 text: "d\n" })", "leg { first_step: 9 }",
                      "outcome { result: RESULT_ROLLED_BACK }"}));
  std::string told;
  const auto tell = [&](const v1::DeployEvent& event) {
    if (event.has_started()) told += "started ";
    if (event.has_leg()) absl::StrAppend(&told, "stage", event.leg().first_step(), " ");
    told += event.job_output().text();
  };
  ASSERT_OK_AND_ASSIGN(
      const v1::Outcome outcome,
      ClientOf({m1_.connection(), m2_.connection()}).AttachRollout(NameRollout("shop"), tell));
  EXPECT_EQ(outcome.result(), v1::Outcome::RESULT_ROLLED_BACK);
  EXPECT_EQ(told, "started stage4 a\nb\nc\nd\nstage9 ");
  EXPECT_EQ(m2_.Requests<v1::RolloutName>("AttachRollout").at(0).revision(), 7);

  const absl::Status none = client_.AttachRollout(NameRollout("x")).status();
  EXPECT_EQ(none.code(), Code::kNotFound);
  EXPECT_FALSE(RolloutMayGoOn(none));
}

TEST_F(Deploys, ADetachedDeployReturnsOnceItHasStarted) {
  MakeTheImageHang();
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client_.Plan(deployment_));
  ASSERT_OK_AND_ASSIGN(const v1::RolloutName rollout, client_.DeployDetached(planned));
  EXPECT_EQ(rollout.ShortDebugString(), R"(project: "shop" revision: 1)");

  deployment_.set_project("blog");
  ASSERT_OK_AND_ASSIGN(const v1::Outcome outcome,
                       Projects(client_).Apply(deployment_, {.detach = true}));
  EXPECT_EQ(outcome.ShortDebugString(), "revision: 1");
}

TEST_F(Deploys, CancellingStopsTheFollowing) {
  MakeTheImageHang();
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client_.Plan(deployment_));
  Cancellation cancellation;
  EXPECT_THAT(client_.Deploy(
                  planned, [&](const v1::DeployEvent&) { cancellation.Cancel(); }, cancellation),
              StatusIs(Code::kCancelled, "goes on"));
}

TEST_F(Deploys, OnlyAStalePlanIsMadeAgain) {
  const auto refuse = [](const v1::Plan&) { return absl::AbortedError("not today"); };
  EXPECT_EQ(Projects(client_).Apply(deployment_, {.on_plan = refuse}).status(),
            absl::AbortedError("not today"));
  EXPECT_EQ(m1_.Count("MakePlan"), 1);

  m1_.Always("Deploy", Reply::Error(absl::AbortedError("stale")));
  EXPECT_THAT(Projects(client_).Apply(deployment_), StatusIs(Code::kAborted, "keeps changing"));
  EXPECT_EQ(m1_.Count("Deploy"), 5);
}

}  // namespace
}  // namespace uc
