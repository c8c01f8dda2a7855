#include "machine/ingress/certificates/added_certificates.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/host/tls/pem_bundle.h"
#include "machine/ingress/certificates/stored_certificates.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/quote.h"

namespace uc::certificates {
namespace {

constexpr size_t kMaxAddedCertificates = 500;
// The computer that has just made a certificate may have a clock that is this far ahead.
constexpr absl::Duration kIssuerClockSkew = absl::Minutes(5);

absl::Status CheckUsable(const tls::CertificateInfo& facts, absl::Time now) {
  const auto format = [](absl::Time time) {
    return absl::FormatTime("%F %R UTC", time, absl::UTCTimeZone());
  };
  if (facts.hostnames.empty()) {
    return absl::InvalidArgumentError(
        "the certificate has no DNS name, and browsers ignore its common name; get one with "
        "subjectAltName=DNS:HOSTNAME");
  }
  if (now >= facts.not_after) {
    return absl::InvalidArgumentError(
        absl::StrCat("the certificate expired at ", format(facts.not_after), "; get a new one"));
  }
  if (now + kIssuerClockSkew < facts.not_before) {
    return absl::InvalidArgumentError(absl::StrCat("the certificate is not valid before ",
                                                   format(facts.not_before), "; add it then"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::AddedCertificate> FindAdded(const v1::ListCertificatesResponse& list,
                                               const std::string& name) {
  for (const v1::AddedCertificate& one : list.certificates()) {
    if (one.name() == name) return one;
  }
  return absl::NotFoundError(absl::StrCat("no added certificate has the name ", QuoteInput(name),
                                          "; see the names with: uc cert ls"));
}

}  // namespace

absl::StatusOr<v1::AddedCertificate> AddCertificate(const store::Mirror& mirror,
                                                    const v1::AddCertificateRequest& request,
                                                    const std::set<std::string>& sites,
                                                    absl::Time now) {
  UC_ASSIGN_OR_RETURN(const tls::ChainAndKey pem,
                      tls::NormalizeBundle({request.chain(), request.key()}));
  UC_ASSIGN_OR_RETURN(const tls::CertificateInfo facts, tls::DescribeCertificate(pem.chain));
  UC_RETURN_IF_ERROR(CheckUsable(facts, now));
  const std::string& name = facts.hostnames.front();
  v1::AddedCertificateRecord record;
  record.set_chain(pem.chain);
  record.set_key(pem.key);
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view,
                                       store::Transaction& transaction) {
    const auto& rows = view.added_certificates.rows;
    if (rows.size() >= kMaxAddedCertificates && !rows.contains(name)) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the limit is ", kMaxAddedCertificates,
                       " added certificates; make room with: uc cert rm"));
    }
    transaction.puts.push_back(mirror.codec().Put(store::keys::kAddedCertificates + name, record));
    return absl::OkStatus();
  }));
  return FindAdded(ListCertificates(mirror, sites, now), name);
}

v1::ListCertificatesResponse ListCertificates(const store::Mirror& mirror,
                                              const std::set<std::string>& sites, absl::Time now) {
  ChainParser parser;
  const AddedIndex added = ReadStoredCertificates(mirror, parser).added;
  v1::ListCertificatesResponse response;
  std::map<std::string, v1::AddedCertificate*> entries;
  for (const auto& [name, certificate] : added.by_name()) {
    const tls::CertificateInfo& facts = certificate.facts;
    v1::AddedCertificate& entry = *(entries[name] = response.add_certificates());
    entry.set_name(name);
    entry.mutable_hostnames()->Add(facts.hostnames.begin(), facts.hostnames.end());
    entry.set_issuer(ValidUtf8(facts.issuer));
    entry.set_fingerprint(facts.fingerprint);
    *entry.mutable_expires_at() = ToProto(facts.not_after);
  }
  for (const std::string& site : sites) {
    const std::string name = added.Choose(site, now);
    if (!name.empty()) entries[name]->add_sites(site);
  }
  return response;
}

absl::StatusOr<v1::AddedCertificate> RemoveCertificate(const store::Mirror& mirror,
                                                       const std::string& name,
                                                       const std::set<std::string>& sites,
                                                       absl::Time now) {
  UC_ASSIGN_OR_RETURN(v1::AddedCertificate removed,
                      FindAdded(ListCertificates(mirror, sites, now), name));
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView&, store::Transaction& transaction) {
    transaction.deletes.push_back({store::keys::kAddedCertificates + name});
    return absl::OkStatus();
  }));
  return removed;
}

}  // namespace uc::certificates
