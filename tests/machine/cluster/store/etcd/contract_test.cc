// Tests the contract of store.h against both MemoryStore and a real etcd.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "machine/cluster/store/etcd/etcd_server.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/cluster/store/memory/memory_store.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;
using Guard = store::Transaction::Guard;

void CheckGuards(store::Store& store) {
  ASSERT_OK_AND_ASSIGN(const int64_t created, store.Commit({.guards = {{"a", Guard::kCreatedAt, 0}},
                                                            .puts = {{"a", "1"}}}));
  ASSERT_OK_AND_ASSIGN(
      const int64_t changed,
      store.Commit({.guards = {{"a", Guard::kChangedAt, created}}, .puts = {{"a", "2"}}}));
  for (const Guard& stale :
       {Guard{"a", Guard::kCreatedAt, 0}, Guard{"a", Guard::kChangedAt, created},
        Guard{"b", Guard::kCreatedAt, created}}) {
    EXPECT_THAT(store.Commit({.guards = {stale}, .puts = {{"b", "1"}}}),
                StatusIs(Code::kAborted, ""));
  }
  EXPECT_FALSE(store.Commit({.puts = {{"b", "1"}, {"b", "2"}}}).ok());
  ASSERT_OK_AND_ASSIGN(const store::Store::Listing listing, store.List());
  ASSERT_EQ(listing.entries.size(), 1);
  EXPECT_EQ(listing.entries[0].value, "2");
  EXPECT_EQ(listing.entries[0].create_revision, created);
  EXPECT_EQ(listing.entries[0].mod_revision, changed);
  EXPECT_EQ(listing.revision, changed);
}

void CheckLeasesAndWatches(store::Store& store) {
  ASSERT_OK_AND_ASSIGN(const int64_t start, store.Revision());
  ASSERT_OK_AND_ASSIGN(const int64_t lease, store.GrantLease(absl::Minutes(1)));
  ASSERT_OK(store.Commit({.puts = {{"leased", "1", lease}}}));
  EXPECT_OK(store.RenewLease(lease));
  EXPECT_OK(store.RevokeLease(lease));
  EXPECT_THAT(store.RenewLease(lease), StatusIs(Code::kNotFound, ""));
  EXPECT_THAT(store.RevokeLease(lease), StatusIs(Code::kNotFound, ""));

  std::vector<std::string> seen;
  const auto record = [&](const std::vector<store::StoreEntry>& changes) {
    if (changes.empty()) seen.emplace_back("in place");
    for (const store::StoreEntry& change : changes)
      seen.push_back(change.key + "=" + change.value.value_or("gone"));
    return seen.size() < 3 ? absl::OkStatus() : absl::UnknownError("enough");
  };
  EXPECT_THAT(store.Watch(start, {}, absl::Minutes(1), record, Cancellation::Never()),
              StatusIs(Code::kUnknown, "enough"));
  EXPECT_THAT(seen, ::testing::ElementsAre("in place", "leased=1", "leased=gone"));
  const auto ignore = [](const std::vector<store::StoreEntry>&) { return absl::OkStatus(); };
  // The check is repeated, because either the client or the server may see the deadline pass first.
  for (int time = 0; time < 200; ++time) {
    ASSERT_THAT(store.Watch(start + 2, {}, absl::Milliseconds(2), ignore, Cancellation::Never()),
                StatusIs(Code::kDeadlineExceeded, ""));
  }
}

void CheckManyKeys(store::Store& store) {
  store::Transaction many;
  for (size_t n = 0; n <= store::Transaction::kMaxWrites; ++n)
    many.puts.push_back({"many/" + std::to_string(n), "x"});
  ASSERT_OK(store::CommitInBatches(store, many));
  EXPECT_EQ(store.List().value().entries.size(), many.puts.size() + 1);
  ASSERT_OK(store.Commit({.deletes = {{"many/", true}}}));
  EXPECT_EQ(store.List().value().entries.size(), 1);
}

// Writes more data than one message holds, both in tables that the pager knows to be bulky and in
// others.
void CheckLargeValues(store::Store& store) {
  ASSERT_OK_AND_ASSIGN(const int64_t start, store.Revision());
  store::Transaction large;
  for (int n = 0; n < 23; ++n)
    large.puts.push_back({"large/" + std::to_string(n), std::string(3 << 20, 'x')});
  for (const char* key : {"files/a", "specs/a", "specs/b", "tokens/a"})
    large.puts.push_back({key, std::string(1 << 20, 'x')});
  ASSERT_OK(store::CommitInBatches(store, large));
  ASSERT_OK_AND_ASSIGN(const store::Store::Listing listing, store.List());
  EXPECT_EQ(listing.entries.size(), large.puts.size() + 1);
  EXPECT_TRUE(std::ranges::is_sorted(listing.entries, {}, &store::StoreEntry::key));

  size_t seen = 0;
  const auto count = [&](const std::vector<store::StoreEntry>& changes) {
    seen += changes.size();
    return seen < large.puts.size() ? absl::OkStatus() : absl::UnknownError("all");
  };
  EXPECT_THAT(store.Watch(start, {}, absl::Minutes(1), count, Cancellation::Never()),
              StatusIs(Code::kUnknown, "all"));
}

void CheckContract(store::Store& store) {
  CheckGuards(store);
  CheckLeasesAndWatches(store);
  CheckManyKeys(store);
  CheckLargeValues(store);
}

std::string Id(int digit) { return std::string(31, 'a') + std::to_string(digit); }

tls::Credentials Issue(const v1::ClusterKeys& keys, const std::string& epoch) {
  return tls::IssueCredentials(
             keys, {Id(3), epoch, *Ipv4Address::Parse("127.0.0.1"), absl::Now(), absl::Hours(1)})
      .value();
}

void CheckEtcd(const process::Folders& folders) {
  const std::string address = "127.0.0.1:2379";
  const v1::ClusterKeys keys = tls::GenerateClusterKeys("cluster", absl::Now());
  for (const std::string& folder : {folders.run, folders.log}) ASSERT_OK(MakeFolders(folder));
  ASSERT_OK(store::WriteEtcdCredentials(folders, Issue(keys, Id(1))));
  const absl::Cleanup remove = [&] { EXPECT_OK(store::RemoveEtcd(folders)); };
  ASSERT_OK_AND_ASSIGN(const auto etcd,
                       store::RunEtcd({folders, Id(3), Id(1), address, "127.0.0.1:2380"}));
  // Each attempt uses a new store, because a failed channel reconnects only while some thread polls
  // gRPC. In a daemon, the servers always do.
  const auto answers = [&] {
    return store::EtcdStore(Issue(keys, Id(1)), Id(1)).Inspect(address).ok();
  };
  ASSERT_TRUE(Eventually(answers)) << etcd->LastOutput();
  store::EtcdStore store(Issue(keys, Id(1)), Id(1));
  store.SetAddresses({address});
  ASSERT_TRUE(Eventually([&] { return store.Revision().ok(); })) << etcd->LastOutput();
  CheckContract(store);

  EXPECT_OK(store.Inspect(address));
  EXPECT_FALSE(store::EtcdStore(Issue(keys, Id(2)), Id(2)).Inspect(address).ok())
      << "another epoch";
  tls::Credentials foreign = Issue(tls::GenerateClusterKeys("other", absl::Now()), Id(1));
  foreign.ca_certificate = keys.ca_certificate();
  EXPECT_FALSE(store::EtcdStore(foreign, Id(1)).Inspect(address).ok()) << "another cluster";
}

TEST(RunEtcd, NeverStartsAMemberThatHasLostItsData) {
  const ScratchFolder scratch;
  const process::Folders folders = {scratch.path(), scratch.path(), scratch.path()};
  ASSERT_OK(store::WriteEtcdCredentials(folders, {}));
  EXPECT_THAT(store::RunEtcd({.folders = folders, .has_run = true}),
              StatusIs(Code::kDataLoss, "data is gone"));
}

TEST(StoreContract, HoldsForTheFake) {
  store::MemoryStore store;
  CheckContract(store);
}

TEST(StoreContract, HoldsForEtcdWhichServesOnlyItsOwnClusterAndEpoch) {
  REQUIRE_SANDBOXES();
  const Sandbox sandbox;
  sandbox.Run([&] { CheckEtcd(sandbox.folders()); });
}

}  // namespace
}  // namespace uc::testing
