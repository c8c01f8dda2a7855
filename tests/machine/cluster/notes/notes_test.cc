#include "machine/cluster/notes/notes.h"

#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using Code = absl::StatusCode;

class NotesTest : public ::testing::Test {
 protected:
  // Puts a note, and returns its version.
  absl::StatusOr<uint64_t> Put(const std::string& key, const std::string& value,
                               std::optional<uint64_t> if_version = {},
                               std::optional<absl::Duration> lifetime = {}) const {
    v1::PutNoteRequest request;
    request.set_key(key);
    request.set_value(value);
    if (if_version) request.set_if_version(*if_version);
    if (lifetime) *request.mutable_lifetime() = ToProto(*lifetime);
    UC_ASSIGN_OR_RETURN(const v1::Note note, notes::PutNote(*cluster_.mirror, request, now_));
    return note.version();
  }

  absl::Status Delete(const std::string& key, uint64_t if_version) const {
    v1::DeleteNoteRequest request;
    request.set_key(key);
    request.set_if_version(if_version);
    return notes::DeleteNote(*cluster_.mirror, request, now_).status();
  }

  std::vector<std::string> List(const std::string& prefix) const {
    v1::ListNotesRequest request;
    request.set_prefix(prefix);
    const v1::ListNotesResponse response =
        notes::ListNotes(*cluster_.mirror, request, now_).value();
    std::vector<std::string> notes;
    for (const v1::Note& note : response.notes()) notes.push_back(note.key() + "=" + note.value());
    return notes;
  }

  FakeCluster cluster_{1};
  absl::Time now_ = absl::UnixEpoch();
};

TEST_F(NotesTest, OfTwoWritersThatReadOneVersionOnlyTheFirstWins) {
  ASSERT_OK_AND_ASSIGN(const uint64_t first, Put("a/x", "1", 0));
  EXPECT_THAT(Put("a/x", "2", 0), StatusIs(Code::kAborted, "a/x has changed"));
  ASSERT_OK_AND_ASSIGN(const uint64_t second, Put("a/x", "3", first));
  EXPECT_THAT(Put("a/x", "4", first), StatusIs(Code::kAborted, ""));
  EXPECT_THAT(Delete("a/x", first), StatusIs(Code::kAborted, ""));
  ASSERT_OK(Put("b", "5"));
  EXPECT_THAT(List("a/"), ElementsAre("a/x=3"));

  EXPECT_OK(Delete("a/x", second));
  EXPECT_OK(Delete("a/x", second));
  EXPECT_THAT(List(""), ElementsAre("b=5"));
  EXPECT_GT(Put("a/x", "6", 0).value(), second);
}

TEST_F(NotesTest, AnExpiredNoteIsAbsentAndTheNextWriteClearsItAway) {
  ASSERT_OK_AND_ASSIGN(const uint64_t version, Put("a", "1", {}, absl::Seconds(10)));
  ASSERT_OK(Put("b", "2", {}, absl::Seconds(10)));
  now_ += absl::Seconds(9);
  EXPECT_THAT(List(""), ElementsAre("a=1", "b=2"));
  now_ += absl::Seconds(1);
  EXPECT_THAT(List(""), ElementsAre());
  EXPECT_THAT(Put("a", "3", version), StatusIs(Code::kAborted, ""));
  EXPECT_OK(Put("a", "3", 0));
  EXPECT_EQ(cluster_.View().notes.rows.size(), 1);
}

TEST_F(NotesTest, RefusesWhatIsPastItsLimits) {
  for (const std::string& key : {std::string(), std::string("a b"), std::string(201, 'k')})
    EXPECT_THAT(Put(key, "v"), StatusIs(Code::kInvalidArgument, "key"));
  EXPECT_THAT(Put("a", "v", {}, absl::ZeroDuration()), StatusIs(Code::kInvalidArgument, "year"));
  const std::string largest(64 << 10, 'v');
  EXPECT_THAT(Put("a", largest + "v"), StatusIs(Code::kInvalidArgument, "64 KiB"));
  for (int i = 0; i < 64; ++i) ASSERT_OK(Put(std::to_string(i), largest));
  EXPECT_THAT(Put("a", "v"), StatusIs(Code::kResourceExhausted, "4 MiB"));
  EXPECT_OK(Put("0", largest));
}

}  // namespace
}  // namespace uc::testing
