// Three blob managers, which reach each other by plain calls.
#include <filesystem>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "machine/cluster/peers/local_peers.h"
#include "machine/containers/blobs/blob_manager.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

v1::Blob BlobOf(const std::string& bytes) {
  v1::Blob blob;
  blob.set_digest(Sha256Hex(bytes));
  blob.set_bytes(std::ssize(bytes));
  return blob;
}

absl::StatusOr<std::string> ReadWhole(blobs::BlobManager& machine, const v1::Blob& blob) {
  UC_ASSIGN_OR_RETURN(const volumes::BlobReader reader, machine.Open(blob));
  std::string bytes;
  while (true) {
    UC_ASSIGN_OR_RETURN(const std::string piece, reader(bytes.size(), 100'000));
    if (piece.empty()) return bytes;
    bytes += piece;
  }
}

class BlobsTest : public ::testing::Test, public peers::LocalPeers {
 protected:
  BlobsTest() {
    for (const char* id : {"id-m1", "id-m2", "id-m3"}) Boot(id);
  }

  void Boot(const std::string& id) {
    machines_[id] = std::make_unique<blobs::BlobManager>(
        *cluster_.mirror, *this,
        blobs::BlobManager::Options{id, scratch_.path() + "/" + id, cluster_.key});
  }

  blobs::BlobManager& Machine(int number) { return *machines_.at(absl::StrCat("id-m", number)); }

  // Returns the files of all the machines that are not lost.
  std::vector<std::string> Files() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch_.path())) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    return paths;
  }

  void Lose(const std::string& id) {
    cluster_.Delete(store::keys::kLive + id);
    ASSERT_OK(RemoveAll(scratch_.path() + "/" + id));
  }

  void NameInSpec() {
    v1::ServiceSpec spec;
    *spec.mutable_container()->add_mounts()->mutable_files()->mutable_archive_blob() = blob_;
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "web"), spec);
  }

  void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) override {
    const auto kept = machines_.at(call.machine_id)->Keep(query.keep_blobs());
    if (!kept.ok()) return done(kept.status());
    v1::Answer answer;
    *answer.mutable_keep_blobs() = *kept;
    done(answer);
  }
  void Send(const Call&, const v1::MachineCommand&, Done<v1::CommandResult> done) override {
    done(Unsupported());
  }
  absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                         const std::function<absl::Status(const ByteSource&)>& consume) override {
    std::string bytes;
    UC_RETURN_IF_ERROR(
        machines_.at(call.machine_id)->Export(request.blob(), [&](absl::string_view piece) {
          absl::StrAppend(&bytes, piece);
          return absl::OkStatus();
        }));
    if (garbles_) bytes[0] ^= 1;
    return consume(volumes::SourceOf(bytes));
  }

  const ScratchFolder scratch_;
  FakeCluster cluster_{3};
  std::map<std::string, std::unique_ptr<blobs::BlobManager>> machines_;
  bool garbles_ = false;
  const std::string bytes_ = std::string(600'000, 'x') + "a private key";
  const v1::Blob blob_ = BlobOf(bytes_);
};

TEST_F(BlobsTest, AMachineCopiesWhatItLacksWhateverItsSize) {
  for (const size_t size : {1, (256 << 10) - 1, 256 << 10, (256 << 10) + 1, 512 << 10}) {
    const std::string bytes = RandomBytes(size);
    ASSERT_OK(Machine(1).Receive(BlobOf(bytes), volumes::SourceOf(bytes)));
    EXPECT_EQ(Machine(2).Fetch(BlobOf(bytes)).value(), "copied from m1");
    EXPECT_EQ(Machine(2).Fetch(BlobOf(bytes)).value(), "already there");
    EXPECT_TRUE(ReadWhole(Machine(2), BlobOf(bytes)).value() == bytes) << size;
  }
}

TEST_F(BlobsTest, TheDiskShowsNeitherTheContentNorItsDigest) {
  ASSERT_OK(Machine(1).Receive(blob_, volumes::SourceOf(bytes_)));
  const std::string path = Files().at(0);
  EXPECT_THAT(path, Not(HasSubstr(blob_.digest())));
  EXPECT_EQ(ReadFile(path).value().find("a private key"), std::string::npos);
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
}

TEST_F(BlobsTest, APushThatIsWrongOrCutLeavesNothing) {
  for (const std::string& sent : {bytes_.substr(1), bytes_ + "x", "y" + bytes_.substr(1)})
    EXPECT_TRUE(absl::IsDataLoss(Machine(1).Receive(blob_, volumes::SourceOf(sent))));
  bool first = true;
  EXPECT_TRUE(absl::IsUnavailable(Machine(1).Receive(blob_, [&]() -> absl::StatusOr<std::string> {
    if (std::exchange(first, false)) return bytes_.substr(0, 400'000);
    return absl::UnavailableError("cut");
  })));
  v1::Blob misnamed = blob_;
  misnamed.set_digest("../x");
  EXPECT_TRUE(absl::IsInvalidArgument(Machine(1).Receive(misnamed, volumes::SourceOf(bytes_))));
  EXPECT_THAT(Files(), IsEmpty());

  scratch_.Write("id-m1/crashed.partial", "half");
  Boot("id-m1");
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(BlobsTest, ACopyIsVerified) {
  ASSERT_OK(Machine(1).Receive(blob_, volumes::SourceOf(bytes_)));
  garbles_ = true;
  EXPECT_THAT(std::string(Machine(1).Replicate({blob_}).message()), HasSubstr("no second machine"));
  EXPECT_THAT(Files(), SizeIs(1));
}

TEST_F(BlobsTest, ADamagedBlobIsDroppedAndCopiedAgain) {
  ASSERT_OK(Machine(1).Receive(blob_, volumes::SourceOf(bytes_)));
  const std::string path = Files().at(0);
  ASSERT_OK(Machine(1).Replicate({blob_}));
  std::string sealed = ReadFile(path).value();
  sealed[300'000] ^= 1;
  ASSERT_OK(WriteFileAtomically(path, sealed));
  EXPECT_TRUE(absl::IsDataLoss(ReadWhole(Machine(1), blob_).status()));
  EXPECT_TRUE(ReadWhole(Machine(1), blob_).value() == bytes_);
}

TEST_F(BlobsTest, TheLastHolderHasAnotherCopyMade) {
  NameInSpec();
  ASSERT_OK(Machine(1).Receive(blob_, volumes::SourceOf(bytes_)));
  ASSERT_OK(Machine(1).Replicate({blob_}));
  ASSERT_OK(Machine(1).Maintain(absl::Now()));
  EXPECT_THAT(Files(), SizeIs(2));
  Lose("id-m1");
  for (const int number : {2, 3}) ASSERT_OK(Machine(number).Maintain(absl::Now()));
  EXPECT_THAT(Files(), SizeIs(2));
  Lose("id-m2");
  EXPECT_OK(Machine(3).Replicate({blob_}));
  EXPECT_TRUE(ReadWhole(Machine(3), blob_).value() == bytes_);
}

TEST_F(BlobsTest, AMachineLeavesOnlyOnceAnotherHasItsBlobs) {
  NameInSpec();
  ASSERT_OK(Machine(1).Receive(blob_, volumes::SourceOf(bytes_)));
  ASSERT_OK(Machine(2).TakeOverFrom("id-m3"));
  EXPECT_THAT(Files(), SizeIs(1));
  garbles_ = true;
  EXPECT_FALSE(Machine(2).TakeOverFrom("id-m1").ok());
  garbles_ = false;
  ASSERT_OK(Machine(2).TakeOverFrom("id-m1"));
  Lose("id-m1");
  EXPECT_TRUE(ReadWhole(Machine(3), blob_).value() == bytes_);
}

TEST_F(BlobsTest, ALostBlobIsReportedWithTheRemedy) {
  NameInSpec();
  v1::FindBlobsRequest request;
  *request.add_blobs() = blob_;
  ASSERT_OK_AND_ASSIGN(const v1::FindBlobsResponse found, Machine(1).Find(request));
  EXPECT_THAT(found.missing(), ElementsAre(blob_.digest()));
  EXPECT_THAT(found.in_use(), ElementsAre(blob_.digest()));
  const absl::Status status = Machine(1).Fetch(blob_).status();
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("run `uc deploy`"));
}

TEST_F(BlobsTest, OnlyWhatNoSpecNamesIsPrunedAndOnlyAfterTheGracePeriod) {
  Lose("id-m2");
  Lose("id-m3");
  NameInSpec();
  for (const std::string& bytes : {bytes_, std::string("old")})
    ASSERT_OK(Machine(1).Receive(BlobOf(bytes), volumes::SourceOf(bytes)));
  for (const std::string& path : Files()) {
    std::filesystem::last_write_time(
        path, std::filesystem::last_write_time(path) - std::chrono::hours(2));
  }
  ASSERT_OK(Machine(1).Receive(BlobOf("new"), volumes::SourceOf("new")));
  ASSERT_OK(Machine(1).Maintain(absl::Now()));
  EXPECT_OK(Machine(1).Fetch(blob_).status());
  EXPECT_OK(Machine(1).Fetch(BlobOf("new")).status());
  EXPECT_TRUE(absl::IsNotFound(Machine(1).Fetch(BlobOf("old")).status()));
}

}  // namespace
}  // namespace uc::testing
