#include "base/archive/listing.h"

#include <vector>

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

absl::StatusOr<std::vector<ListedEntry>> ReadInPieces(const std::string& bytes, size_t piece_size) {
  std::vector<ListedEntry> entries;
  size_t offset = 0;
  const auto next = [&] {
    std::string piece = bytes.substr(offset, piece_size);
    offset += piece.size();
    return piece;
  };
  const absl::Status status = ReadListing(next, [&](const ListedEntry& entry) {
    entries.push_back(entry);
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return entries;
}

TEST(ListingTest, AnyNameSurvivesHoweverTheBytesAreCut) {
  const std::vector<ListedEntry> entries = {{" a b\n\xff", 0100644, 1, 2, 1ULL << 33, 7, "ab", ""},
                                            {"link", 0120777, 0, 0, 0, 0, "cd", "../1 2"}};
  const std::string bytes = FormatListedEntry(entries[0]) + FormatListedEntry(entries[1]);
  for (size_t size = 1; size <= bytes.size(); ++size)
    EXPECT_TRUE(ReadInPieces(bytes, size).value() == entries) << size;
}

TEST(ListingTest, WhatIsNoListingIsRefused) {
  const std::string whole = FormatListedEntry({.name = "a", .hash = "ab"});
  for (const std::string& bytes : {whole.substr(0, whole.size() - 1), "x" + whole,
                                   std::string("1 2\0\0", 5), std::string(1 << 20, '1')}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ReadInPieces(bytes, 4096).status()));
  }
}

}  // namespace
}  // namespace uc::testing
