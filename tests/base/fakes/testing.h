// What every test program shares: Status matchers, scratch folders and the rule for skipping.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/match.h"
#include "base/status.h"

#define EXPECT_OK(expression) EXPECT_EQ(::uc::testing::StatusOf(expression), absl::OkStatus())
#define ASSERT_OK(expression) ASSERT_EQ(::uc::testing::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define ASSERT_OK_AND_ASSIGN(target, ...)             \
  auto UC_JOIN(uc_result_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(UC_JOIN(uc_result_, __LINE__));           \
  target = *std::move(UC_JOIN(uc_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

// Skips the test unless `condition` holds. With CI=true a test that cannot run fails instead.
#define REQUIRE_OR_SKIP(condition, reason)               \
  do {                                                   \
    if (!(condition)) {                                  \
      if (::uc::testing::RunsInCi()) FAIL() << (reason); \
      GTEST_SKIP() << (reason);                          \
    }                                                    \
  } while (false)

namespace uc::testing {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr with this code, whose message holds `text`.
MATCHER_P2(StatusIs, code, text,
           "is " + absl::StatusCodeToString(code) + " with \"" + std::string(text) + "\"") {
  const absl::Status status = StatusOf(arg);
  *result_listener << "which is " << status;
  return status.code() == code && absl::StrContains(status.message(), text);
}

bool RunsInCi();

// A new temporary folder, which is removed with its content when the object is destroyed.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

  // Writes a file, with its folders, and returns its full path.
  std::string Write(const std::string& name, absl::string_view content) const;

 private:
  std::string path_;
};

}  // namespace uc::testing
