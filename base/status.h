// Helpers for the error policy: a failure that the outside world can cause is a Status, and a
// broken invariant of our own aborts.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

#define UC_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status uc_status = (expression); !uc_status.ok()) { \
      return uc_status;                                           \
    }                                                             \
  } while (false)

// Assigns the value of a StatusOr to `target`, or returns its error. For example:
//   UC_ASSIGN_OR_RETURN(const Plan plan, MakePlan(desired, observed));
#define UC_ASSIGN_OR_RETURN(target, ...) \
  UC_ASSIGN_OR_RETURN_IMPL(UC_JOIN(uc_result_, __LINE__), target, __VA_ARGS__)

#define UC_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::uc::CheckFailed(#condition, __FILE__, __LINE__))

#define UC_JOIN_IMPL(a, b) a##b
#define UC_JOIN(a, b) UC_JOIN_IMPL(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define UC_ASSIGN_OR_RETURN_IMPL(result, target, ...)  \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

namespace uc {

// Returns `status` with "context: " before its message. OK stays OK.
absl::Status Annotate(const absl::Status& status, absl::string_view context);

template <typename T>
absl::StatusOr<T> Annotate(absl::StatusOr<T> result, absl::string_view context) {
  if (result.ok()) return result;
  return Annotate(result.status(), context);
}

// Returns "context: strerror(errno)", with the code that fits errno.
absl::Status ErrnoError(absl::string_view context);

// Returns whether the same call may succeed later with nothing changed by the caller.
bool IsTransient(const absl::Status& status);

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace uc
