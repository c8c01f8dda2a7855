// Counts what a deploy costs: transactions, calls, and bytes from the store. The deployer, the
// mirrors and the replica hosts are real, and the store and the engines are in memory.
#include <atomic>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "machine/cluster/peers/local_peers.h"
#include "machine/containers/replicas/replica_host.h"
#include "machine/deploy/rollout/deployer.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {
namespace {

// One machine's connection to the store, which counts the bytes that the machine receives.
class MeteredStore : public store::Store {
 public:
  explicit MeteredStore(store::Store& store) : store_(store) {}

  absl::StatusOr<Listing> List() override {
    absl::StatusOr<Listing> listing = store_.List();
    if (listing.ok()) Count(listing->entries);
    return listing;
  }
  absl::Status Watch(int64_t revision, const std::vector<std::string>& prefixes,
                     absl::Duration duration, const Watcher& watcher,
                     const Cancellation& cancellation) override {
    const auto count = [&](const std::vector<store::StoreEntry>& changes) {
      Count(changes);
      return watcher(changes);
    };
    return store_.Watch(revision, prefixes, duration, count, cancellation);
  }
  absl::StatusOr<int64_t> Revision() override { return store_.Revision(); }
  absl::StatusOr<int64_t> Commit(const store::Transaction& transaction) override {
    return store_.Commit(transaction);
  }
  absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) override {
    return store_.GrantLease(lifetime);
  }
  absl::Status RenewLease(int64_t lease) override { return store_.RenewLease(lease); }
  absl::Status RevokeLease(int64_t lease) override { return store_.RevokeLease(lease); }

  std::atomic<size_t> bytes = 0;

 private:
  void Count(const std::vector<store::StoreEntry>& entries) {
    for (const store::StoreEntry& entry : entries)
      bytes += entry.key.size() + entry.value.value_or("").size();
  }

  store::Store& store_;
};

struct MeteredMachine {
  MeteredMachine(FakeCluster& cluster, int number)
      : id(absl::StrCat("id-m", number)),
        store(cluster.store),
        mirror(store::Mirror::Open(*mirror_database, store, cluster.codec, FakeCluster::kEpoch)
                   .value()) {
    for (const int version : {1, 2})
      engine.AddImage(MakeSpec({.version = version}).container().image(),
                      absl::StrCat("sha256:", version));
    mirror->Follow(id, {.linger = absl::Milliseconds(20), .refresh = absl::Hours(1)});
    host = replicas::ReplicaHost::Open(
               engine, *database, *mirror,
               {id,
                {scratch.path(), scratch.path()},
                {.subnet = *Ipv4Prefix::Parse(absl::StrCat("10.210.", number - 1, ".0/24"))},
                [] {},
                [] {}})
               .value();
    host->Run();
    UC_CHECK(host->AwaitEngine(absl::Seconds(30)).ok());
  }
  ~MeteredMachine() { host->Halt(); }

  absl::StatusOr<v1::CommandResult> Execute(const v1::MachineCommand& command,
                                            const Cancellation& cancellation) const {
    UC_RETURN_IF_ERROR(mirror->AwaitRevision(command.store_revision()));
    if (command.has_start()) return host->Start(command, cancellation);
    if (command.has_monitor()) return host->Monitor(command, cancellation);
    if (command.has_stop() || command.has_remove()) return host->Retire(command, cancellation);
    return v1::CommandResult();
  }

  const std::string id;
  const ScratchFolder scratch;
  MeteredStore store;
  const std::unique_ptr<sqlite::Database> database = store::MemoryDatabase();
  const std::unique_ptr<sqlite::Database> mirror_database = store::MemoryDatabase();
  const std::unique_ptr<store::Mirror> mirror;
  FakeEngine engine;
  std::unique_ptr<replicas::ReplicaHost> host;
  std::atomic<int> calls = 0;
};

struct DeployCost {
  int64_t transactions = 0;
  int calls = 0;
  // What went to the machines that have no part in the deploy.
  int bystander_calls = 0;
  size_t bystander_bytes = 0;
};

// A cluster whose first machine votes and leads. The project shop runs on the first two machines,
// and each of the others has a replica of the project blog.
class MeteredCluster : public peers::LocalPeers {
 public:
  explicit MeteredCluster(int size) : cluster_(size) {
    v1::EtcdMembers members;
    members.add_members()->set_machine_id("id-m1");
    cluster_.Put(store::keys::kEtcdMembers, members);
    for (int number = 1; number <= size; ++number) machines_.emplace_back(cluster_, number);
    session_.emplace(*machines_[0].mirror, "id-m1");
    UC_CHECK(session_->TryLock(".opened").ok());
    deployer_.emplace(*machines_[0].mirror, *session_, *this);
    Sketch blog = {.replicas = kGlobal};
    for (int number = 3; number <= size; ++number)
      blog.machines.push_back(absl::StrCat("m", number));
    Deploy("blog", blog);
  }

  // Deploys the replicas of shop, and returns the cost of replacing them one at a time.
  DeployCost Replace(int replicas) {
    Deploy("shop", {.replicas = replicas, .version = 1, .machines = {"m1", "m2"}});
    AwaitBystandersAsleep();
    const int64_t before = cluster_.store.Revision().value();
    for (MeteredMachine& machine : machines_) machine.store.bytes = machine.calls = 0;
    Deploy("shop", {.replicas = replicas, .version = 2, .machines = {"m1", "m2"}});
    DeployCost cost = {.transactions = cluster_.store.Revision().value() - before};
    for (size_t index = 0; index < machines_.size(); ++index) {
      cost.calls += machines_[index].calls;
      if (index < 2) continue;
      cost.bystander_calls += machines_[index].calls;
      cost.bystander_bytes += machines_[index].store.bytes;
    }
    return cost;
  }

  // Returns whether the store shows exactly the statuses that the machines have.
  bool StoreShowsEveryStatus() const {
    std::map<std::string, std::string> actual;
    for (const MeteredMachine& machine : machines_) {
      for (const v1::ReplicaStatus& status : machine.host->Statuses())
        actual[machine.id + "/" + status.name()] = status.SerializeAsString();
    }
    return cluster_.Reaches([&](const store::ClusterView& view) {
      return view.statuses.rows.size() == actual.size() &&
             std::ranges::all_of(actual, [&](const auto& entry) {
               return view.statuses.Get(entry.first).SerializeAsString() == entry.second;
             });
    });
  }

  void SendQuery(const Call& call, const v1::Query& /*query*/, Done<v1::Answer> done) override {
    v1::Answer answer;
    v1::InspectReplicasResponse& report = *answer.mutable_inspect_replicas();
    for (const v1::ReplicaStatus& status : Callee(call).host->Statuses())
      *report.add_replicas() = status;
    done(answer);
  }

  void Send(const Call& call, const v1::MachineCommand& command,
            Done<v1::CommandResult> done) override {
    commands_.Run([&machine = Callee(call), call, command, done](const Cancellation&) {
      done(machine.Execute(command, *call.cancellation));
    });
  }

 private:
  MeteredMachine& Callee(const Call& call) {
    MeteredMachine& machine = *std::ranges::find(machines_, call.machine_id, &MeteredMachine::id);
    ++machine.calls;
    return machine;
  }

  // Returns once the deploy has ended, and nothing is left to write.
  void Deploy(const std::string& project, const Sketch& sketch) {
    v1::DeployRequest request;
    v1::Deployment& deployment = *request.mutable_deployment() = MakeDeployment({sketch});
    deployment.set_project(project);
    v1::ServiceSpec& spec = *deployment.mutable_services(0);
    spec.mutable_container()->mutable_healthcheck()->add_test("CMD");
    spec.mutable_container()->mutable_healthcheck()->add_test("check");
    spec.mutable_update()->set_parallelism(1);
    *spec.mutable_update()->mutable_monitor() = ToProto(absl::Milliseconds(1));
    request.set_plan_hash(deployer_->MakePlan(deployment).value().hash());
    request.set_idempotency_key(absl::StrCat(sketch.version));
    v1::Outcome outcome;
    ASSERT_OK(deployer_->Deploy(
        request,
        {[&](const v1::DeployEvent& event) { outcome = event.outcome(); }, [] { return false; }}));
    ASSERT_EQ(outcome.result(), v1::Outcome::RESULT_COMMITTED) << outcome.failure();
    ASSERT_OK(cluster_.mirror->Sync());
    ASSERT_TRUE(
        cluster_.Reaches([](const store::ClusterView& view) { return view.locks.rows.empty(); }));
    ASSERT_TRUE(StoreShowsEveryStatus());
  }

  void AwaitBystandersAsleep() const {
    for (size_t index = 2; index < machines_.size(); ++index) {
      ASSERT_OK(machines_[index].mirror->Sync());
      while (!machines_[index].mirror->asleep()) absl::SleepFor(absl::Milliseconds(1));
    }
  }

  FakeCluster cluster_;
  std::deque<MeteredMachine> machines_;
  TaskGroup commands_;
  std::optional<store::Session> session_;
  std::optional<rollout::Deployer> deployer_;
};

TEST(DeployCost, AReplacedReplicaCostsAtMostThreeTransactions) {
  const DeployCost few = MeteredCluster(3).Replace(2);
  const DeployCost many = MeteredCluster(3).Replace(12);
  EXPECT_LE(many.transactions - few.transactions, 3 * 10);
  EXPECT_LE(few.transactions, 3 * 2 + 8) << "what every rollout costs";
}

TEST(DeployCost, IsTheSameOnThreeMachinesAndOnThirty) {
  const DeployCost small = MeteredCluster(3).Replace(4);
  const DeployCost large = MeteredCluster(30).Replace(4);
  // Timing decides whether a status shares a write, and whether the last unrouting is checked once
  // more before its stop.
  EXPECT_NEAR(large.transactions, small.transactions, 2);
  EXPECT_NEAR(large.calls, small.calls, 2);
  for (const DeployCost& cost : {small, large}) {
    EXPECT_EQ(cost.bystander_calls, 0);
    EXPECT_EQ(cost.bystander_bytes, 0);
  }
}

}  // namespace
}  // namespace uc::testing
