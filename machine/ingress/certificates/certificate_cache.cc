#include "machine/ingress/certificates/certificate_cache.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::certificates {
namespace {

using Entry = v1::InspectIngressResponse::Certificate;

// The data that a refresh needs from the store.
struct Stored {
  v1::AcmeSettings acme;
  v1::IngressKeys keys;
  // The records of the hostnames that have an ACME directory.
  std::map<std::string, v1::CertificateRecord> records;
};

Stored ReadStored(const store::ClusterView& view, const SecureHostnames& hostnames) {
  Stored stored = {store::EffectiveAcmeSettings(view.ingress_settings.Get("")),
                   view.ingress_keys.Get("")};
  for (const auto& [hostname, site] : hostnames) {
    if (!site.acme || DirectoryFor(hostname, stored.acme).empty()) continue;
    stored.records[hostname] = view.certificates.Get(hostname);
  }
  return stored;
}

// `record` is null if the hostname has no ACME directory.
Entry::State StateOf(const v1::CertificateRecord* record, const Entry& entry, absl::Time now) {
  if (entry.fingerprint().empty()) return Entry::STATE_PENDING;
  if (record != nullptr && entry.internal()) {
    return record->problem().empty() ? Entry::STATE_PENDING : Entry::STATE_FAILED;
  }
  return now < FromProto(entry.expires_at()) ? Entry::STATE_VALID : Entry::STATE_EXPIRED;
}

}  // namespace

routes::Certificates CertificateCache::Refresh(const store::Mirror& mirror,
                                               const SecureHostnames& hostnames, absl::Time now) {
  const Stored stored =
      mirror.Read([&](const store::ClusterView& view) { return ReadStored(view, hostnames); });
  const tls::ChainAndKey root = {stored.keys.root_certificate(), stored.keys.root_key()};
  std::erase_if(internal_certificates_,
                [&](const auto& entry) { return !hostnames.contains(entry.first); });
  description_.Clear();
  description_.set_root_certificate(root.chain);

  routes::Certificates served;
  for (const auto& [hostname, site] : hostnames) {
    const auto found = stored.records.find(hostname);
    const v1::CertificateRecord* record = found == stored.records.end() ? nullptr : &found->second;
    Entry& entry = *description_.add_certificates();
    entry.set_hostname(hostname);
    absl::StatusOr<Certificate> certificate;
    if (record != nullptr) {
      entry.set_problem(record->problem());
      if (!record->token().empty())
        served.challenges[record->token()] = record->key_authorization();
      if (const auto facts = tls::DescribeCertificate(record->chain()); facts.ok()) {
        certificate = {{record->chain(), record->key()}, *facts};
      }
    }
    if (const auto facts = tls::DescribeCertificate(site.own.chain); facts.ok()) {
      certificate = {site.own, *facts};
    }
    entry.set_internal(!certificate.ok());
    if (entry.internal() && !root.chain.empty())
      certificate = InternalCertificate(root, hostname, now);
    if (certificate.ok()) {
      served.by_hostname[hostname] =
          absl::StrCat(certificate->pem.chain, "\n", certificate->pem.key);
      entry.set_issuer(ValidUtf8(certificate->facts.issuer));
      entry.set_fingerprint(certificate->facts.fingerprint);
      *entry.mutable_expires_at() = ToProto(certificate->facts.not_after);
    }
    entry.set_state(StateOf(record, entry, now));
  }
  return served;
}

absl::StatusOr<CertificateCache::Certificate> CertificateCache::InternalCertificate(
    const tls::ChainAndKey& root, const std::string& hostname, absl::Time now) {
  const auto made = internal_certificates_.find(hostname);
  if (made != internal_certificates_.end() && now < made->second.facts.RenewalTime())
    return made->second;
  Certificate certificate;
  UC_ASSIGN_OR_RETURN(certificate.pem, tls::IssueSiteCertificate(root, hostname, now));
  UC_ASSIGN_OR_RETURN(certificate.facts, tls::DescribeCertificate(certificate.pem.chain));
  return internal_certificates_[hostname] = certificate;
}

}  // namespace uc::certificates
