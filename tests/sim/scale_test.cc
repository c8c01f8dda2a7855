// Counts what a deploy costs in clusters that are too large to run. The planner, the leader and the
// topics are real, and every machine does at once what it is told.
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "machine/cluster/store/topics.h"
#include "machine/deploy/rollout/leader.h"
#include "machine/deploy/rollout/targeted_plan.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/sim/world.h"

namespace uc::sim {
namespace {

struct Counts {
  bool operator==(const Counts&) const = default;
  friend void PrintTo(const Counts& counts, std::ostream* out) {
    *out << counts.transactions << " transactions of " << counts.bytes << " bytes, "
         << counts.queries << " queries, " << counts.commands << " commands, " << counts.woken
         << " machines woken";
  }

  int transactions = 0;
  size_t bytes = 0;
  int queries = 0;
  int commands = 0;
  int woken = 0;
};

// A cluster in which each machine has a replica of a project of its own. The first three machines
// vote and have an ingress.
class LargeCluster {
 public:
  explicit LargeCluster(int size) {
    v1::EtcdMembers members;
    for (int number = 0; number < size; ++number) {
      v1::Machine machine;
      machine.set_name(absl::StrCat("m", 10'000 + number));
      machine.set_id(machine.name());
      machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
      machine.set_ingress(number < 3);
      if (number < 3) members.add_members()->set_machine_id(machine.id());
      v1::LeaseHolder lease;
      lease.set_format(store::Codec::kFormat);
      v1::Replica replica;
      replica.set_project(machine.name());
      replica.set_service("web");
      replica.set_name(machine.name() + ".web.1.r1");
      replica.set_machine_id(machine.id());
      world_.Put(store::keys::kMachines + machine.id(), machine);
      world_.Put(store::keys::kLive + machine.id(), lease);
      world_.Put(store::keys::kReplicas + replica.name(), replica);
    }
    world_.Put(store::keys::kEtcdMembers, members);
  }

  Counts Deploy(int version) {
    counts_ = {};
    written_keys_.clear();
    const store::ClusterView& view = world_.view();
    const v1::Deployment deployment =
        testing::MakeDeployment({{"web", 12, version, {"a.example.com:80/http"}}});
    plan::ClusterState observed;
    const v1::Plan plan = rollout::MakeTargetedPlan([&](const auto& use) { use(view); },
                                                    [&](const v1::Query&, const auto& ids,
                                                        auto& snapshot) { Ask(ids, snapshot); },
                                                    deployment, observed)
                              .value();
    const v1::RolloutRecord record =
        rollout::MakeRecord(view, deployment, plan, "key", world_.now());
    for (const store::Transaction& writes :
         rollout::PrepareAdmission(view, world_.codec, deployment, plan))
      Commit(writes);
    store::Transaction admission = {
        .puts = {world_.codec.Put(
            store::keys::kRollouts + store::keys::RevisionId(kProject, plan.revision()), record)}};
    store::AnnounceOnTopics(view, world_.codec, admission);
    Commit(admission);
    Lead(record);
    EXPECT_EQ(view.LastRollout(kProject)->outcome().result(), v1::Outcome::RESULT_COMMITTED);
    for (const auto& [id, row] : view.machines.rows) {
      const std::vector<std::string> prefixes = store::WatchedPrefixes(view, id);
      const auto is_written = [&](const std::string& prefix) {
        const auto key = written_keys_.lower_bound(prefix);
        return key != written_keys_.end() && key->starts_with(prefix);
      };
      counts_.woken += prefixes.empty() || std::ranges::any_of(prefixes, is_written) ? 1 : 0;
    }
    return counts_;
  }

 private:
  void Ask(const std::set<std::string>& machine_ids, rollout::ClusterSnapshot& snapshot) {
    for (const std::string& id : machine_ids) {
      if (snapshot.replies.contains(id)) continue;
      ++counts_.queries;
      v1::MachineReply reply;
      reply.set_machine_id(id);
      v1::InspectReplicasResponse& report = *reply.mutable_payload()->mutable_inspect_replicas();
      for (const auto& [key, row] : world_.view().statuses.Under(id + "/"))
        *report.add_replicas() = row.value;
      snapshot.Add(reply);
    }
  }

  void Lead(const v1::RolloutRecord& record) {
    rollout::Leader leader(world_.view(), record, world_.codec, {});
    for (std::vector<rollout::Leader::Reply> replies; !leader.finished();) {
      const auto writes = leader.Advance(std::exchange(replies, {}), world_.view(), world_.now());
      for (const store::Transaction& transaction : writes.value()) Commit(transaction);
      for (const rollout::Leader::Call& call : leader.TakeCalls(world_.view())) {
        ++counts_.commands;
        v1::CommandResult result;
        if (call.command.has_start()) {
          result.mutable_status()->set_name(call.command.start());
          result.mutable_status()->set_state(v1::ReplicaStatus::STATE_RUNNING);
        }
        replies.push_back({call.id, result});
      }
    }
  }

  void Commit(const store::Transaction& transaction) {
    UC_CHECK(world_.Commit(transaction).ok());
    ++counts_.transactions;
    for (const store::Transaction::Put& put : transaction.puts) {
      counts_.bytes += put.key.size() + put.value.size();
      written_keys_.insert(put.key);
    }
  }

  World world_;
  Counts counts_;
  std::set<std::string> written_keys_;
};

TEST(Scale, ADeployCostsTheSameOnTwentyMachinesAndOnTwoThousand) {
  LargeCluster small(20);
  LargeCluster large(2000);
  for (const int version : {1, 2}) {
    Counts many = large.Deploy(version);
    const Counts few = small.Deploy(version);
    std::cout << "version " << version << " on 2,000 machines: " << ::testing::PrintToString(many)
              << "\n";
    EXPECT_EQ(few.queries, 12);
    EXPECT_EQ(few.woken, 12);
    // Topics share 65,536 keys, so about one machine in 2,000 is woken by a collision.
    EXPECT_LE(std::exchange(many.woken, few.woken), few.woken + 3);
    EXPECT_EQ(many, few);
  }
}

}  // namespace
}  // namespace uc::sim
