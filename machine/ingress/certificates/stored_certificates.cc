#include "machine/ingress/certificates/stored_certificates.h"

#include <utility>

#include "machine/ingress/certificates/policy.h"

namespace uc::certificates {

const tls::CertificateInfo* ChainParser::Parse(const std::string& chain) {
  const auto [entry, is_new] = parsed_.try_emplace(chain);
  Parsed& parsed = entry->second;
  if (is_new) parsed.facts = tls::DescribeCertificate(chain);
  parsed.used = true;
  return parsed.facts.ok() ? &*parsed.facts : nullptr;
}

void ChainParser::Sweep() {
  std::erase_if(parsed_, [](const auto& entry) { return !entry.second.used; });
  for (auto& [chain, parsed] : parsed_) parsed.used = false;
}

void AddedIndex::Add(const std::string& name, Certificate certificate) {
  const tls::CertificateInfo& facts = (by_name_[name] = std::move(certificate)).facts;
  for (const std::string& hostname : facts.hostnames) {
    std::string& best = by_hostname_[hostname];
    if (best.empty() || by_name_[best].facts.not_after < facts.not_after) best = name;
  }
}

std::string AddedIndex::Choose(const std::string& hostname, absl::Time time) const {
  for (const std::string& listed : {hostname, WildcardOver(hostname)}) {
    const auto found = by_hostname_.find(listed);
    if (found != by_hostname_.end() && time < by_name_.at(found->second).facts.not_after) {
      return found->second;
    }
  }
  return "";
}

const v1::CertificateRecord& StoredCertificates::Record(const std::string& order) const {
  const auto found = records.find(order);
  return found == records.end() ? v1::CertificateRecord::default_instance() : found->second;
}

OrderState StoredCertificates::StateOf(const std::string& order) const {
  return {Record(order), Record(kAccountRecord), DirectoryFor(order, acme), generation};
}

absl::Time StoredCertificates::RenewalTime(const std::string& order, ChainParser& parser) const {
  const v1::CertificateRecord& record = Record(order);
  const tls::CertificateInfo* facts = parser.Parse(record.chain());
  return facts != nullptr && record.directory() == DirectoryFor(order, acme) ? facts->RenewalTime()
                                                                             : absl::InfinitePast();
}

std::set<std::string> StoredCertificates::ListedWildcards() const {
  std::set<std::string> orders;
  for (const std::string& domain : dns.domains()) {
    if (!DirectoryFor(domain, acme).empty()) orders.insert("*." + domain);
  }
  return orders;
}

StoredCertificates ReadStoredCertificates(const store::Mirror& mirror, ChainParser& parser) {
  StoredCertificates stored;
  std::map<std::string, tls::ChainAndKey> added;
  mirror.Read([&](const store::ClusterView& view) {
    const v1::IngressSettings& settings = view.ingress_settings.Get("");
    stored.acme = store::EffectiveAcmeSettings(settings);
    stored.dns = settings.dns_challenge();
    stored.generation = settings.generation();
    stored.keys = view.ingress_keys.Get("");
    for (const auto& [order, row] : view.certificates.rows) stored.records[order] = row.value;
    for (const auto& [name, row] : view.added_certificates.rows) {
      added[name] = {row.value.chain(), row.value.key()};
    }
  });
  for (const auto& [name, pem] : added) {
    if (const auto* facts = parser.Parse(pem.chain)) stored.added.Add(name, {pem, *facts});
  }
  return stored;
}

}  // namespace uc::certificates
