#include "machine/ingress/certificates/certificate_manager.h"

#include <utility>

#include "base/log.h"

namespace uc::certificates {
namespace {

constexpr absl::Duration kRetryDelay = absl::Seconds(2);

Lego LegoIn(const process::Folders& folders) { return {.folder = folders.run + "/lego"}; }

}  // namespace

CertificateManager::CertificateManager(store::Mirror& mirror, const std::string& machine_id,
                                       process::Folders folders, SecureHostnames hostnames,
                                       Serve serve)
    : mirror_(mirror),
      serve_(std::move(serve)),
      http_issuer_(mirror, {.machine_id = machine_id,
                            .await_served =
                                [&mirror](const auto& token, const auto& stopping) {
                                  AwaitChallengeEverywhere(mirror, token, stopping);
                                }}),
      dns_issuer_(mirror, {.machine_id = machine_id, .lego = LegoIn(folders)}),
      cache_(folders.data + "/internal-certificates", LegoIn(folders)),
      hostnames_(std::move(hostnames)),
      cache_worker_([this](const Cancellation&) { return RefreshCache(); }),
      http_worker_(
          [this](const Cancellation& stopping) { return RunIssuer(http_issuer_, stopping); }),
      dns_worker_(
          [this](const Cancellation& stopping) { return RunIssuer(dns_issuer_, stopping); }),
      changes_(mirror,
               {store::keys::kIngressSettings, store::keys::kIngressKeys,
                store::keys::kCertificates, store::keys::kAddedCertificates, store::keys::kLive},
               [this] {
                 cache_worker_.Wake();
                 http_worker_.Wake();
                 dns_worker_.Wake();
               }) {
  RefreshCache();
}

void CertificateManager::SetHostnames(SecureHostnames hostnames) {
  {
    const absl::MutexLock lock(&mutex_);
    if (hostnames == hostnames_) return;
    hostnames_ = std::move(hostnames);
  }
  // The worker retries a failure, and watches for the end of a certificate that is new in the set.
  if (RefreshCache() < CertificateCache::kRefreshInterval) cache_worker_.Wake();
  http_worker_.Wake();
  dns_worker_.Wake();
}

void CertificateManager::Describe(v1::InspectIngressResponse& response) {
  RefreshCache();
  const absl::MutexLock lock(&mutex_);
  response.MergeFrom(description_);
}

absl::Duration CertificateManager::RefreshCache() {
  const absl::MutexLock lock(&mutex_);
  const absl::Time now = absl::Now();
  CertificateCache::Selection selection = cache_.Refresh(mirror_, hostnames_, now);
  if (served_ != selection.served) {
    served_.reset();
    const absl::Status status = serve_(selection.served);
    LogIfError("serving the ingress's certificates", status);
    if (!status.ok()) return kRetryDelay;
    served_ = std::move(selection.served);
  }
  description_ = std::move(selection.description);
  return selection.valid_until - now;
}

absl::Duration CertificateManager::RunIssuer(AcmeIssuer& issuer, const Cancellation& stopping) {
  SecureHostnames hostnames;
  {
    const absl::MutexLock lock(&mutex_);
    hostnames = hostnames_;
  }
  const absl::StatusOr<absl::Duration> delay = issuer.Reconcile(hostnames, stopping);
  LogIfError("obtaining certificates", delay.status());
  return delay.value_or(kRetryDelay);
}

}  // namespace uc::certificates
