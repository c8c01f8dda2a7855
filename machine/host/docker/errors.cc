#include "machine/host/docker/errors.h"

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"

namespace uc::docker {
namespace {

constexpr char kDiskFullPayload[] = "uc/disk-full";
constexpr char kStalledPayload[] = "uc/stalled";

}  // namespace

absl::Status EngineError(absl::string_view message) {
  const absl::Status status = absl::UnknownError(message);
  const bool full = absl::StrContains(absl::AsciiStrToLower(message), "no space left on device");
  return full ? MarkDiskFull(status) : status;
}

absl::Status MarkDiskFull(absl::Status status) {
  status.SetPayload(kDiskFullPayload, absl::Cord());
  return status;
}

bool IsDiskFull(const absl::Status& status) {
  return status.GetPayload(kDiskFullPayload).has_value();
}

absl::Status StalledError(absl::string_view message) {
  absl::Status status = absl::UnknownError(message);
  status.SetPayload(kStalledPayload, absl::Cord());
  return status;
}

bool IsStalled(const absl::Status& status) {
  return status.GetPayload(kStalledPayload).has_value();
}

bool IsRateLimited(const absl::Status& status) {
  const std::string message = absl::AsciiStrToLower(status.message());
  return absl::StrContains(message, "toomanyrequests") ||
         absl::StrContains(message, "too many requests");
}

int ExitCodeOfFailedStart(absl::string_view reason) {
  const bool missing = absl::StrContains(reason, "executable file not found") ||
                       (absl::StrContains(reason, "no such file or directory") &&
                        !absl::StrContains(reason, "chdir"));
  return missing ? 127 : 126;
}

}  // namespace uc::docker
