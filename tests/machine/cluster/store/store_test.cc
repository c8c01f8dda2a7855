#include <atomic>
#include <future>

#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "base/crypto.h"
#include "base/files.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/damage.h"
#include "machine/cluster/store/session.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

v1::Machine Named(const std::string& name) {
  v1::Machine machine;
  machine.set_name(name);
  return machine;
}

TEST(Codec, DecodesOnlyAnIntactValueUnderItsOwnKey) {
  const store::Codec codec(std::string(32, 'k'));
  const std::string value = codec.Encode("a", Named("m1"));
  v1::Machine machine;
  ASSERT_OK(codec.Decode("a", value, machine));
  EXPECT_EQ(machine.name(), "m1");
  EXPECT_THAT(codec.Decode("b", value, machine), StatusIs(Code::kDataLoss, "b"));
  EXPECT_THAT(store::Codec(std::string(32, 'x')).Decode("a", value, machine),
              StatusIs(Code::kDataLoss, ""));
  EXPECT_THAT(codec.Decode("a", "\x03" + value.substr(1), machine),
              StatusIs(Code::kFailedPrecondition, "newer ucd"));
  for (size_t size = 0; size < value.size(); ++size) {
    EXPECT_THAT(codec.Decode("a", value.substr(0, size), machine), StatusIs(Code::kDataLoss, ""));
  }
}

template <typename Key, typename Message>
constexpr bool kCanPut = requires(store::Codec codec, Key key, Message message) {
  codec.Put(key, message);
};
static_assert(kCanPut<store::Key<v1::Machine>, v1::Machine>);
static_assert(!kCanPut<store::Key<v1::Machine>, v1::Replica>);
static_assert(!kCanPut<std::string, v1::Machine>);

TEST(Tables, NoPrefixStartsWithAnother) {
#define UC_PREFIX(member, constant, prefix, Message) prefix,
  const std::vector<std::string> prefixes = {UC_STORE_TABLES(UC_PREFIX)};
#undef UC_PREFIX
  for (const std::string& one : prefixes)
    EXPECT_THAT(prefixes, ::testing::Contains(::testing::StartsWith(one)).Times(1));
}

TEST(Tables, KeepTheWrappedValuesOfTheFirstRelease) {
  const std::string secret(32, 'k');
  const store::Codec codec(secret);
  store::ClusterView view;
  const auto check = [&](const std::string& key, const auto& table, const std::string& id,
                         const std::string& fields) {
    google::protobuf::BytesValue wrapper;
    wrapper.set_value(fields);
    const std::string plain = wrapper.SerializeAsString();
    ASSERT_OK(view.Apply({key, "\x01" + Seal(secret, key, plain)}, codec));
    ASSERT_NE(table.Find(id), nullptr) << key;
    EXPECT_EQ(table.Get(id).SerializeAsString(), fields) << key;
    const std::string written = codec.Encode(key, table.Get(id));
    EXPECT_EQ(written[0], 1) << key;
    EXPECT_EQ(Unseal(secret, key, written.substr(1)).value(), plain) << key;
  };
  // Every message keeps this unknown field: number 1000, with the value 1.
  const std::string fields = "\xc0\x3e\x01";
  check("ingress/settings", view.ingress_settings, "", fields);
  check("ingress/keys", view.ingress_keys, "", fields);
  check("ingress/certificate/a.example", view.certificates, "a.example", fields);
  check("images/logins/docker.io/shop/web", view.logins, "docker.io/shop/web", fields);
  check("images/pushes/shop/web", view.pushed_pins, "shop/web", fields);
  check("events/head", view.events_head, "", fields);
  check("events/entry/01", view.events, "01", fields);
  check("webhooks/hook/chat", view.webhooks, "chat", fields);
  check("webhooks/progress/chat", view.webhook_progress, "chat", fields);
  check("webhooks/addition", view.webhook_addition, "", "");
  check("tokens/abc", view.tokens, "abc", fields);
  check("notes/a/b", view.notes, "a/b", fields);
}

TEST(Mirror, BootsWithNoStoreFromADiskThatHoldsNoPlainText) {
  FakeCluster cluster(1);
  cluster.Put(store::keys::kMachines + "x", Named("hunter2"));
  const ScratchFolder folder;
  const std::string path = folder.path() + "/mirror.db";
  {
    ASSERT_OK_AND_ASSIGN(const auto database,
                         sqlite::Database::Open(path, sqlite::Database::Durability::kRelaxed));
    ASSERT_OK_AND_ASSIGN(
        const auto mirror,
        store::Mirror::Open(*database, cluster.store, cluster.codec, FakeCluster::kEpoch));
    mirror->Follow();
    ASSERT_OK(mirror->Sync());
    ASSERT_OK(mirror->Commit({.deletes = {{"machines/id-m1"}}}));
  }
  ASSERT_OK_AND_ASSIGN(const std::string bytes, ReadFile(path));
  EXPECT_TRUE(absl::StrContains(bytes, "machines/x"));
  EXPECT_FALSE(absl::StrContains(bytes, "hunter2"));

  cluster.store.SetOutage(true);
  ASSERT_OK_AND_ASSIGN(const auto database,
                       sqlite::Database::Open(path, sqlite::Database::Durability::kRelaxed));
  ASSERT_OK_AND_ASSIGN(const auto mirror, store::Mirror::Open(*database, cluster.store,
                                                              cluster.codec, FakeCluster::kEpoch));
  const store::ClusterView view = mirror->Read([](const store::ClusterView& seen) { return seen; });
  EXPECT_EQ(view.MachineName("x"), "hunter2");
  EXPECT_EQ(view.FindMachine("m1"), nullptr);
  EXPECT_FALSE(view.connected || view.has_synced);
}

TEST(Mirror, RelistsWhenMissedChangesAreCompacted) {
  FakeCluster cluster(1);
  cluster.store.SetOutage(true);
  ASSERT_TRUE(cluster.Reaches([](const store::ClusterView& view) { return !view.connected; }));
  cluster.store.CommitAndCompact(
      {.puts = {cluster.codec.Put(store::keys::kMachines + "x", Named("new"))},
       .deletes = {{"machines/id-m1"}}});
  cluster.store.SetOutage(false);
  ASSERT_OK(cluster.mirror->Sync());
  EXPECT_EQ(cluster.View().MachineName("x"), "new");
  EXPECT_EQ(cluster.View().FindMachine("m1"), nullptr);
}

// A store whose watches break at their first change, as when calls move to another etcd member.
class BreakingWatchStore : public store::MemoryStore {
 public:
  absl::Status Watch(int64_t revision, const std::vector<std::string>& prefixes,
                     absl::Duration duration, const Watcher& watcher,
                     const Cancellation& cancellation) override {
    const auto once = [&](const std::vector<store::StoreEntry>& changes) {
      const absl::Status status = watcher(changes);
      return changes.empty() ? status : absl::UnavailableError("it has moved");
    };
    return store::MemoryStore::Watch(revision, prefixes, duration, once, cancellation);
  }
};

TEST(Mirror, LosesTheStoreOnlyIfABrokenWatchCannotBeReplaced) {
  const store::Codec codec(std::string(32, 'k'));
  BreakingWatchStore store;
  const std::unique_ptr<sqlite::Database> database = store::MemoryDatabase();
  ASSERT_OK_AND_ASSIGN(const auto mirror, store::Mirror::Open(*database, store, codec, ""));
  const auto put = [&] {
    return mirror->Commit({.puts = {codec.Put(store::keys::kMachines + "x", Named("x"))}});
  };
  mirror->Follow();
  ASSERT_OK(mirror->Sync());
  ASSERT_OK(put());

  std::atomic<int> calls = 0;
  const store::Mirror::Subscription gains_and_losses(*mirror, {"nothing/"}, [&] { ++calls; });
  for (int change = 0; change < 3; ++change) ASSERT_OK(put());
  EXPECT_EQ(calls, 1) << "only the call at its start";

  store.SetOutage(true);
  EXPECT_OK(mirror->Await([](const store::ClusterView& view) { return !view.connected; },
                          absl::Seconds(30)));
}

TEST(Mirror, TellsAReaderWhatHasChangedOrThatAnythingMayHave) {
  FakeCluster cluster(1);
  uint64_t change_index = 0;
  const auto changes = [&] {
    return cluster.mirror->ReadChanges(
        change_index, [](const store::ClusterView&, const store::ChangedKeys& changed) {
          return changed ? absl::StrJoin(*changed, " ") : "anything";
        });
  };
  EXPECT_EQ(changes(), "anything");
  EXPECT_EQ(changes(), "");
  cluster.Put(store::keys::kMachines + "x", Named("new"));
  cluster.Delete("machines/id-m1");
  EXPECT_EQ(changes(), "machines/x machines/id-m1");

  for (int change = 0; change < 5000; ++change)
    cluster.Put(store::keys::kMachines + "x", Named("again"));
  EXPECT_EQ(changes(), "anything");

  cluster.store.SetOutage(true);
  ASSERT_TRUE(cluster.Reaches([](const store::ClusterView& view) { return !view.connected; }));
  cluster.store.CommitAndCompact({.deletes = {{"machines/x"}}});
  cluster.store.SetOutage(false);
  ASSERT_OK(cluster.mirror->Sync());
  EXPECT_EQ(changes(), "anything");
}

TEST(Mirror, KeepsItsCopyRatherThanFollowAnEmptyStoreOrAnotherEpoch) {
  for (const bool empty : {true, false}) {
    FakeCluster cluster(1);
    v1::ClusterSettings other;
    other.mutable_epoch()->set_id("second");
    store::Transaction change = {.deletes = {{"machines/", true}, {"live/", true}}};
    if (empty) change.deletes.push_back({store::keys::kSettings});
    if (!empty) change.puts.push_back(cluster.codec.Put(store::keys::kSettings, other));
    cluster.store.CommitAndCompact(change);
    ASSERT_TRUE(cluster.Reaches([](const store::ClusterView& view) { return !view.connected; }));
    EXPECT_NE(cluster.View().FindMachine("m1"), nullptr);
    EXPECT_TRUE(cluster.mirror->Export()->entries().contains("machines/id-m1"));
  }
}

// A store that records each request. A test can use it to deliver a request twice, as happens when
// a caller retries.
class RepeatingStore : public store::MemoryStore {
 public:
  absl::StatusOr<int64_t> Commit(const store::Transaction& transaction) override {
    requests.push_back(transaction);
    if (before_next_commit) std::exchange(before_next_commit, nullptr)(transaction);
    return store::MemoryStore::Commit(transaction);
  }

  std::vector<store::Transaction> requests;
  // A callback that runs once, before the next request.
  std::function<void(const store::Transaction&)> before_next_commit;
};

class UpdateTest : public ::testing::Test {
 protected:
  UpdateTest() { mirror_->Follow(); }

  // Appends `text` to a machine's name, or removes the machine if `text` is empty.
  absl::Status Change(const std::string& text) {
    return mirror_->Update([&](const store::ClusterView& view, store::Transaction& write) {
      if (!text.empty()) {
        write.puts = {
            codec_.Put(store::keys::kMachines + "x", Named(view.machines.Get("x").name() + text))};
      } else if (view.machines.Find("x") != nullptr) {
        write.deletes = {{"machines/x"}};
      } else {
        return absl::NotFoundError("it is gone");
      }
      return absl::OkStatus();
    });
  }

  std::string Name() {
    return mirror_->Read(
        [](const store::ClusterView& view) { return view.machines.Get("x").name(); });
  }

  const store::Codec codec_{std::string(32, 'k')};
  RepeatingStore store_;
  const std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  const std::unique_ptr<store::Mirror> mirror_ =
      store::Mirror::Open(*database_, store_, codec_, "").value();
};

TEST_F(UpdateTest, ARequestThatArrivesTwiceTakesEffectOnceAndSucceeds) {
  for (const auto& [text, name] : {std::pair("a", "a"), std::pair("b", "ab"), std::pair("", "")}) {
    store_.before_next_commit = [&](const store::Transaction& request) {
      EXPECT_OK(store_.Commit(request));
    };
    EXPECT_OK(Change(text));
    EXPECT_EQ(Name(), name);
  }
}

TEST_F(UpdateTest, StartsAgainAfterSomeoneElsesWriteEvenOfTheSameThing) {
  store_.before_next_commit = [&](const store::Transaction&) { EXPECT_OK(Change("a")); };
  EXPECT_OK(Change("a"));
  EXPECT_EQ(Name(), "aa");
}

TEST_F(UpdateTest, NoLateCopyUndoesALaterChange) {
  for (const char* text : {"a", "b", "", "c", "", "d"}) {
    ASSERT_OK(Change(text));
    for (const store::Transaction& late : store_.requests)
      EXPECT_THAT(store_.MemoryStore::Commit(late), StatusIs(Code::kAborted, ""));
  }
  EXPECT_EQ(store_.requests.size(), 6);
}

TEST_F(UpdateTest, ARemovalThatGotNoAnswerSparesALaterValue) {
  ASSERT_OK(Change("a"));
  store_.before_next_commit = [&](const store::Transaction&) { store_.SetOutage(true); };
  ASSERT_THAT(Change(""), StatusIs(Code::kUnavailable, ""));
  const store::Transaction late = store_.requests.back();
  store_.SetOutage(false);
  ASSERT_OK(Change("b"));
  EXPECT_THAT(store_.Commit(late), StatusIs(Code::kAborted, ""));
}

TEST(Mirror, ManyUpdatesOfOneKeyAtOnceAllTakeEffect) {
  const FakeCluster cluster(1);
  const auto append = [&](const store::ClusterView& view, store::Transaction& write) {
    write.puts = {cluster.codec.Put(store::keys::kMachines + "x",
                                    Named(view.machines.Get("x").name() + "a"))};
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> updates(100);
  for (auto& one : updates)
    one = std::async(std::launch::async, [&] { return cluster.mirror->Update(append); });
  for (auto& one : updates) EXPECT_OK(one.get());
  EXPECT_EQ(cluster.View().MachineName("x").size(), updates.size());
}

TEST(Session, FreesALockThatALateCopyOfItsRequestTakes) {
  FakeCluster cluster(1);
  store::Session session(*cluster.mirror, "id-m1");
  ASSERT_OK_AND_ASSIGN(const auto kept, session.TryLock("kept"));
  ASSERT_OK_AND_ASSIGN(auto lock, session.TryLock("shop"));
  const v1::LeaseHolder holder = cluster.View().locks.Get("shop");
  const auto is_free = [](const store::ClusterView& view) {
    return !view.locks.rows.contains("shop");
  };
  lock = nullptr;
  ASSERT_TRUE(cluster.Reaches(is_free));
  ASSERT_OK(cluster.mirror->Commit(
      {.puts = {cluster.codec.Put(store::keys::kLocks + "shop", holder, holder.lease())}}));
  EXPECT_TRUE(cluster.Reaches(is_free));
  EXPECT_OK(cluster.store.Commit({.guards = {kept->guard()}}));
}

TEST(Session, LockHasOneHolderAtATimeAndLaterOnesRankHigher) {
  FakeCluster cluster(2);
  store::Session first(*cluster.mirror, "id-m1");
  store::Session second(*cluster.mirror, "id-m2");
  ASSERT_OK_AND_ASSIGN(const auto lost, first.TryLock("shop"));
  EXPECT_THAT(first.TryLock("shop").status(), StatusIs(Code::kAlreadyExists, ""));
  EXPECT_THAT(second.TryLock("shop").status(), StatusIs(Code::kAlreadyExists, ""));

  ASSERT_OK(cluster.store.RevokeLease(cluster.View().live.Get("id-m1").lease()));
  ASSERT_OK_AND_ASSIGN(auto taken, second.TryLock("shop"));
  EXPECT_GT(taken->guard().revision, lost->guard().revision);
  EXPECT_THAT(cluster.store.Commit({.guards = {lost->guard()}}), StatusIs(Code::kAborted, ""));
  taken = nullptr;
  EXPECT_TRUE(cluster.Reaches([](const store::ClusterView& view) {
    return view.locks.rows.empty() && view.IsLive("id-m1");
  }));
}

TEST(Session, FreesTheLocksOfThePreviousDaemonProcess) {
  FakeCluster cluster(1);
  ASSERT_OK_AND_ASSIGN(const int64_t lease, cluster.store.GrantLease(absl::Seconds(5)));
  v1::LeaseHolder holder;
  holder.set_lease(lease);
  ASSERT_OK(cluster.store.Commit(
      {.puts = {cluster.codec.Put(store::keys::kLive + "id-m1", holder, lease),
                cluster.codec.Put(store::keys::kLocks + "shop", holder, lease)}}));
  store::Session session(*cluster.mirror, "id-m1");
  EXPECT_OK(session.TryLock("shop"));
}

// A store that blocks a write under a lease until a lease has been renewed.
class SlowStore : public store::MemoryStore {
 public:
  absl::StatusOr<int64_t> Commit(const store::Transaction& transaction) override {
    if (transaction.puts.at(0).lease != 0)
      renewed.WaitForNotificationWithTimeout(absl::Seconds(30));
    return store::MemoryStore::Commit(transaction);
  }

  absl::Status RenewLease(int64_t lease) override {
    if (!renewed.HasBeenNotified()) renewed.Notify();
    return store::MemoryStore::RenewLease(lease);
  }

  absl::Notification renewed;
};

TEST(Session, RenewsANewLeaseWhileItsFirstWriteIsStillUnderWay) {
  const store::Codec codec(std::string(32, 'k'));
  SlowStore store;
  ASSERT_OK(store.Commit({.puts = {codec.Put(store::keys::kMachines + "x", Named("x"))}}));
  const std::unique_ptr<sqlite::Database> database = store::MemoryDatabase();
  ASSERT_OK_AND_ASSIGN(const auto mirror, store::Mirror::Open(*database, store, codec, ""));
  mirror->Follow();
  const store::Session session(*mirror, "x");
  EXPECT_TRUE(store.renewed.WaitForNotificationWithTimeout(absl::Seconds(20)));
  EXPECT_OK(mirror->Await([](const store::ClusterView& view) { return view.IsLive("x"); },
                          absl::Seconds(30)));
}

TEST(Mirror, GoesOnPastADamagedValueWithTheLastGoodOne) {
  for (const bool relist : {false, true}) {
    FakeCluster cluster(1);
    const store::Transaction damage = {
        .puts = {{"machines/id-m1", "nonsense"}, {"machines/new", ""}}};
    if (relist) {
      cluster.store.CommitAndCompact(damage);
    } else {
      ASSERT_OK(cluster.store.Commit(damage));
    }
    cluster.Put(store::keys::kMachines + "x", Named("later"));
    const store::ClusterView view = cluster.View();
    EXPECT_EQ(view.MachineName("id-m1"), "m1");
    const std::vector<v1::UnreadableValue> values = store::ListUnreadable(view);
    ASSERT_EQ(values.size(), 2);
    EXPECT_TRUE(values[0].has_earlier());
    EXPECT_FALSE(values[1].has_earlier());
    // The mirror has saved the good value by the time that it shows a later change.
    cluster.Put(store::keys::kMachines + "x", Named("last"));
    EXPECT_EQ(store::DecodeCopy(*cluster.mirror->Export(), cluster.codec)->MachineName("id-m1"),
              "m1");

    for (const v1::UnreadableValue& value : values)
      ASSERT_OK(
          cluster.mirror->Commit(store::MakeRepairTransaction(view, cluster.codec, value.key())));
    EXPECT_TRUE(cluster.View().unreadable.empty());
    EXPECT_EQ(cluster.View().MachineName("id-m1"), "m1");
  }
}

TEST(Mirror, RefusesANewerFormatAndSaysSo) {
  FakeCluster cluster(1);
  store::Transaction::Put newer = cluster.codec.Put(store::keys::kMachines + "x", Named("x"));
  newer.value[0] = store::Codec::kFormat + 1;
  ASSERT_OK(cluster.store.Commit({.puts = {newer}}));
  EXPECT_THAT(cluster.mirror->Sync(), StatusIs(Code::kFailedPrecondition, "newer ucd"));
  EXPECT_TRUE(cluster.View().unreadable.empty());
  EXPECT_OK(store::DecodeCopy(cluster.mirror->Export().value(), cluster.codec));
}

TEST(Mirror, DoesNotMistakeDamageForANewerFormat) {
  const store::Codec codec(std::string(32, 'k'));
  for (int first = 0; first < 256; ++first) {
    store::ClusterView view;
    EXPECT_OK(view.Apply({"notes/a", static_cast<char>(first) + std::string(40, 'x')}, codec));
    EXPECT_TRUE(view.unreadable.contains("notes/a")) << first;
  }
}

TEST(CheckCapacity, AFullStoreTakesOnlySmallChangesAndRemovals) {
  const store::Codec codec(std::string(32, 'k'));
  store::ClusterView view;
  ASSERT_OK(view.Apply({"notes/a", std::string(93, 'x')}, codec));
  EXPECT_EQ(view.stored_bytes, 100);
  EXPECT_EQ(store::GrowthOf(view, {.puts = {{"notes/a", "abc"}}}), -90);
  ASSERT_OK(view.Apply({"notes/a"}, codec));
  EXPECT_EQ(view.stored_bytes, 0);

  view.stored_bytes = store::kStoreLimitBytes;
  EXPECT_THAT(store::CheckCapacity(view, 1 << 20),
              StatusIs(Code::kResourceExhausted, "--keep-revisions"));
  EXPECT_OK(store::CheckCapacity(view, 1 << 10));
  view.stored_bytes = 4 * store::kStoreLimitBytes;
  EXPECT_THAT(store::CheckCapacity(view, 1 << 10), StatusIs(Code::kResourceExhausted, "is full"));
  EXPECT_OK(store::CheckCapacity(view, -1));
}

}  // namespace
}  // namespace uc::testing
