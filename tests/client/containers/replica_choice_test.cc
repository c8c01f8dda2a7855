#include "client/replica_choice.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

class ReplicaChoice : public ::testing::Test {
 protected:
  using State = v1::ReplicaStatus;

  ReplicaChoice() {
    Add("shop", "web", 1, 1, "2abc00");
    Add("shop", "web", 2, 1, "2abd00");
    ReplicaEntry& failed = Add("shop", "web", 2, 2, "123456");
    failed.set_leftover(true);
    failed.mutable_status()->set_state(State::STATE_STOPPED);
    ReplicaEntry& hook = Add("shop", "web", 1, 2, "ffff00");
    hook.mutable_replica()->set_role(v1::Replica::ROLE_HOOK);
    hook.mutable_replica()->set_name("shop.web.hook.r2");
    Add("shop", "db", 1, 1, "aa");
    Add("blog", "db", 1, 1, "bb");
  }

  ReplicaEntry& Add(const std::string& project, const std::string& service, uint32_t slot,
                    uint64_t revision, const std::string& id) {
    ReplicaEntry& entry = *list_.add_replicas();
    v1::Replica& replica = *entry.mutable_replica();
    replica.set_name(absl::StrCat(project, ".", service, ".", slot, ".r", revision));
    replica.set_project(project);
    replica.set_service(service);
    replica.set_slot(slot);
    replica.set_revision(revision);
    replica.set_phase(v1::Replica::PHASE_ROUTED);
    entry.mutable_status()->set_state(State::STATE_RUNNING);
    entry.mutable_status()->set_container_id(id);
    return entry;
  }

  std::string All(const std::string& target, const std::string& home = "") {
    const auto found = FindReplicas(list_, target, home);
    if (!found.ok()) return std::string(found.status().message());
    return absl::StrJoin(*found, " ", [](std::string* out, const ReplicaEntry& entry) {
      *out += entry.replica().name();
    });
  }

  std::string Best(const std::string& target, bool must_run = true) {
    const auto best = ChooseReplica(list_, *FindSelector(list_, target), must_run);
    return best.ok() ? best->replica().name() : std::string(best.status().message());
  }

  void Set(int index, State::State state) {
    list_.mutable_replicas(index)->mutable_status()->set_state(state);
  }

  v1::ListReplicasResponse list_;
};

TEST_F(ReplicaChoice, FindsEachSpelling) {
  for (const auto& [target, expected] : std::vector<std::pair<std::string, std::string>>{
           {"web", "shop.web.1.r1 shop.web.2.r1 shop.web.2.r2 shop.web.hook.r2"},
           {"web/1", "shop.web.1.r1"},
           {"web.shop/2", "shop.web.2.r1 shop.web.2.r2"},
           {"web/hook", "shop.web.hook.r2"},
           {"web/2abd", "shop.web.2.r1"},
           {"web/1234", "shop.web.2.r2"},
           {"web/shop.web.2.r2", "shop.web.2.r2"},
           {"shop.web.2.r2", "shop.web.2.r2"},
           {"db.blog", "blog.db.1.r1"}}) {
    EXPECT_EQ(All(target), expected) << target;
  }
  EXPECT_EQ(All("db", "blog"), "blog.db.1.r1");
}

TEST_F(ReplicaChoice, SaysWhatIsWrong) {
  for (const auto& [target, expected] : std::vector<std::pair<std::string, std::string>>{
           {"db", "say db.shop or db.blog"},
           {"wep", "did you mean \"web\""},
           {"web/12", "no container \"12\"; its slots are 1, 2"},
           {"web/0", "no container"},
           {"web/", "no container"},
           {"web/aa", "no container"},
           {"db.blog/hook", "no container"},
           {"web/2ab", "several containers begin with 2ab"}}) {
    EXPECT_THAT(All(target), ::testing::HasSubstr(expected)) << target;
  }
}

TEST_F(ReplicaChoice, PrefersWhatServes) {
  EXPECT_EQ(Best("web"), "shop.web.1.r1");
  Set(0, State::STATE_UNHEALTHY);
  EXPECT_EQ(Best("web"), "shop.web.2.r1");
  Set(1, State::STATE_UNKNOWN);
  EXPECT_EQ(Best("web"), "shop.web.1.r1");
  Set(0, State::STATE_RESTARTING);
  Set(1, State::STATE_STOPPED);
  EXPECT_THAT(Best("web"), ::testing::HasSubstr("no replica of web is running"));
  EXPECT_THAT(Best("web/2"), ::testing::HasSubstr("web/2 is not running"));
  EXPECT_EQ(Best("web/2", /*must_run=*/false), "shop.web.2.r1");
  EXPECT_EQ(Best("web/hook"), "shop.web.hook.r2");
}

}  // namespace
}  // namespace uc
