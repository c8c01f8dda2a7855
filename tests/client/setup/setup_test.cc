#include "client/setup.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/config.h"
#include "tests/client/sdk_fixture.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using testing::StatusIs;

class SetUpMachines : public Sdk {
 protected:
  SetUpMachines() {
    m1_.Always("Describe", Member("id-m1", settings_));
    m2_.Always("Describe", Member("id-other", "id: 'another'"));
    fresh_.Always("Describe", fresh_machine_);
  }

  static Reply Member(const std::string& id, const std::string& cluster) {
    return Reply::Of({absl::StrCat("machine { id: '", id, "' membership: MEMBERSHIP_ACTIVE } ",
                                   "cluster { ", cluster, " }")});
  }

  // Runs an init on m1, as after an init that was cut off before it saved the context.
  absl::Status InitAgainOnM1(const std::string& context = "") {
    m1_.Once("ListMachines", Reply::Of({"machines {}"}));
    return InitCluster(For(m1_, context), "").status();
  }

  SetupOptions For(const testing::ScriptedDaemon& daemon, const std::string& context = "") const {
    return {.connection = daemon.connection(), .config_path = path_, .context = context};
  }

  std::vector<std::string> SavedIds(const std::string& context) const {
    std::vector<std::string> ids;
    Config config = *LoadConfig(path_);
    for (const Connection& saved : config.contexts[context]) ids.push_back(saved.machine_id);
    return ids;
  }

  Client client_ = ClientOf({m1_.connection()});
  const std::string settings_ = client_.GetCluster()->settings().DebugString();
  const std::string path_ = folder_.path() + "/config.yaml";
  // The cluster lists this id, so the machine counts as active once it says that it has joined.
  const Reply fresh_machine_ = Reply::Of({"machine { id: 'id-m3' }"});
  testing::ScriptedDaemon fresh_{folder_.path() + "/fresh.sock"};
};

TEST_F(SetUpMachines, InitIsSafeToRepeat) {
  fresh_.Once("Init", fresh_machine_);
  for (const bool again : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const SetupResult result, InitCluster(For(fresh_), ""));
    EXPECT_EQ(result.already_member, again);
    EXPECT_THAT(SavedIds("default"), ElementsAre("id-m3"));
    fresh_.Always("Describe", Member("id-m3", "id: 'new'"));
  }
  ASSERT_OK(InitAgainOnM1());
  EXPECT_EQ(LoadConfig(path_)->current_context, "default-1");
}

TEST_F(SetUpMachines, InitRefusesBeforeItChangesAnything) {
  ASSERT_OK(InitAgainOnM1("prod"));
  EXPECT_THAT(InitCluster(For(fresh_, "prod"), ""), StatusIs(Code::kAlreadyExists, "context prod"));
  EXPECT_EQ(fresh_.Count("Init"), 0);
  EXPECT_THAT(InitCluster(For(m1_), "10.9.0.0/16"), StatusIs(Code::kAlreadyExists, "network"));
  EXPECT_THAT(InitCluster(For(m2_), ""), StatusIs(Code::kAlreadyExists, "another cluster"));
  EXPECT_EQ(LoadConfig(path_)->contexts.size(), 1);
}

TEST_F(SetUpMachines, AddLeavesNoHalfJoinedMachineAndIsSafeToRepeat) {
  ASSERT_OK(InitAgainOnM1());
  EXPECT_THAT(AddMachine(client_, For(m2_, "default")),
              StatusIs(Code::kAlreadyExists, "another cluster"));
  m1_.Always("Admit", Reply::Of({"cluster { id: 'ticket' }"}));
  m1_.Always("Withdraw", Reply::Of());
  fresh_.Once("Join", Reply::Error(absl::UnavailableError("no handshake")));
  EXPECT_THAT(AddMachine(client_, For(fresh_, "default")),
              StatusIs(Code::kUnavailable, "no handshake"));
  EXPECT_EQ(m1_.Requests<v1::WithdrawRequest>("Withdraw").at(0).machine_id(), "id-m3");
  EXPECT_EQ(SavedIds("default").size(), 1);

  fresh_.Once("Join", fresh_machine_);
  for (const bool again : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const SetupResult result, AddMachine(client_, For(fresh_, "default")));
    EXPECT_EQ(result.already_member, again);
    EXPECT_THAT(SavedIds("default"), ElementsAre("id-m1", "id-m3"));
    fresh_.Always("Describe", Member("id-m3", settings_));
  }
  EXPECT_EQ(fresh_.Requests<v1::JoinRequest>("Join").at(1).ticket().cluster().id(), "ticket");
  EXPECT_EQ(m1_.Count("Withdraw"), 1);
}

}  // namespace
}  // namespace uc
