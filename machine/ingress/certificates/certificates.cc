#include "machine/ingress/certificates/certificates.h"

#include <utility>

#include "base/log.h"

namespace uc {
namespace {

constexpr absl::Duration kRetryDelay = absl::Seconds(2);

}  // namespace

Certificates::Certificates(Mirror& mirror, const std::string& machine_id, Shelf shelf,
                           SecureHostnames hostnames)
    : mirror_(mirror),
      obtainer_(mirror, {.machine_id = machine_id,
                         .await_served =
                             [&mirror](const auto& token, const auto& stopping) {
                               AwaitChallengeEverywhere(mirror, token, stopping);
                             }}),
      shelf_(std::move(shelf)),
      hostnames_(std::move(hostnames)),
      stocking_([this](const Cancellation&) { return Stock(); }),
      obtaining_([this](const Cancellation& stopping) { return Obtain(stopping); }),
      changes_(mirror, {keys::kIngress, keys::kLive}, [this] {
        stocking_.Wake();
        obtaining_.Wake();
      }) {}

void Certificates::SetHostnames(SecureHostnames hostnames) {
  {
    const absl::MutexLock lock(&mutex_);
    if (hostnames == hostnames_) return;
    hostnames_ = std::move(hostnames);
  }
  if (Stock() == kRetryDelay) stocking_.Wake();
  obtaining_.Wake();
}

void Certificates::Describe(v1::InspectIngressResponse& response) {
  Stock();
  const absl::MutexLock lock(&mutex_);
  shelf_.Describe(response);
}

absl::Duration Certificates::Stock() {
  const absl::MutexLock lock(&mutex_);
  const absl::Status status = shelf_.Stock(mirror_, hostnames_, absl::Now());
  LogIfError("writing the ingress's certificates", status);
  return status.ok() ? absl::Hours(1) : kRetryDelay;
}

absl::Duration Certificates::Obtain(const Cancellation& stopping) {
  SecureHostnames hostnames;
  {
    const absl::MutexLock lock(&mutex_);
    hostnames = hostnames_;
  }
  const absl::StatusOr<absl::Duration> rest = obtainer_.Work(hostnames, stopping);
  LogIfError("obtaining certificates", rest.status());
  return rest.value_or(kRetryDelay);
}

}  // namespace uc
