#include "machine/ingress/certificates/certificate_manager.h"

#include <utility>

#include "base/log.h"

namespace uc::certificates {
namespace {

constexpr absl::Duration kRetryDelay = absl::Seconds(2);

}  // namespace

CertificateManager::CertificateManager(store::Mirror& mirror, const std::string& machine_id,
                                       process::Folders folders, SecureHostnames hostnames,
                                       Serve serve)
    : mirror_(mirror),
      folders_(std::move(folders)),
      serve_(std::move(serve)),
      issuer_(mirror, {.machine_id = machine_id,
                       .await_served =
                           [&mirror](const auto& token, const auto& stopping) {
                             AwaitChallengeEverywhere(mirror, token, stopping);
                           }}),
      hostnames_(std::move(hostnames)),
      cache_worker_([this](const Cancellation&) {
        return RefreshCache().ok() ? absl::Hours(1) : kRetryDelay;
      }),
      issuer_worker_([this](const Cancellation& stopping) { return RunIssuer(stopping); }),
      changes_(mirror,
               {store::keys::kIngressSettings, store::keys::kIngressKeys,
                store::keys::kCertificates, store::keys::kLive},
               [this] {
                 cache_worker_.Wake();
                 issuer_worker_.Wake();
               }) {
  if (!RefreshCache().ok()) cache_worker_.Wake();
}

void CertificateManager::SetHostnames(SecureHostnames hostnames) {
  {
    const absl::MutexLock lock(&mutex_);
    if (hostnames == hostnames_) return;
    hostnames_ = std::move(hostnames);
  }
  if (!RefreshCache().ok()) cache_worker_.Wake();
  issuer_worker_.Wake();
}

void CertificateManager::Describe(v1::InspectIngressResponse& response) {
  RefreshCache().IgnoreError();
  const absl::MutexLock lock(&mutex_);
  cache_.Describe(response);
}

absl::Status CertificateManager::RefreshCache() {
  const absl::MutexLock lock(&mutex_);
  routes::Certificates wanted = cache_.Refresh(mirror_, hostnames_, absl::Now());
  if (served_ == wanted) return absl::OkStatus();
  served_.reset();
  absl::Status status = serve_(wanted);
  LogIfError("serving the ingress's certificates", status);
  if (status.ok()) served_ = std::move(wanted);
  return status;
}

absl::Duration CertificateManager::RunIssuer(const Cancellation& stopping) {
  SecureHostnames hostnames;
  {
    const absl::MutexLock lock(&mutex_);
    hostnames = hostnames_;
  }
  const absl::StatusOr<absl::Duration> delay = issuer_.Reconcile(hostnames, stopping);
  LogIfError("obtaining certificates", delay.status());
  return delay.value_or(kRetryDelay);
}

}  // namespace uc::certificates
