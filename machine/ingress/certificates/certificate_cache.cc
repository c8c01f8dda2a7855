#include "machine/ingress/certificates/certificate_cache.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/tls/pem_bundle.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::certificates {
namespace {

absl::StatusOr<Certificate> ReadOwn(const tls::ChainAndKey& files) {
  Certificate certificate;
  UC_ASSIGN_OR_RETURN(certificate.pem, tls::NormalizeBundle(files));
  UC_ASSIGN_OR_RETURN(certificate.facts, tls::DescribeCertificate(certificate.pem.chain));
  return certificate;
}

// Returns the order's certificate. While that is missing or expired, a valid one from an earlier
// order stands in, as when a wildcard has just replaced the hostname's own order.
std::optional<Certificate> Obtained(const StoredCertificates& stored, const std::string& hostname,
                                    const std::string& order, absl::Time now, ChainParser& parser) {
  std::vector<std::string> orders = OrdersCovering(hostname);
  orders.insert(orders.begin(), order);
  std::optional<Certificate> expired;
  for (const std::string& name : orders) {
    const v1::CertificateRecord& record = stored.Record(name);
    const tls::CertificateInfo* facts = parser.Parse(record.chain());
    if (facts == nullptr) continue;
    if (now < facts->not_after) return Certificate{{record.chain(), record.key()}, *facts};
    if (name == order) expired = Certificate{{record.chain(), record.key()}, *facts};
  }
  return expired;
}

void SetFacts(const tls::CertificateInfo& facts, absl::Time now,
              v1::InspectIngressResponse::Certificate& entry) {
  using Entry = v1::InspectIngressResponse::Certificate;
  entry.set_issuer(ValidUtf8(facts.issuer));
  entry.set_fingerprint(facts.fingerprint);
  *entry.mutable_expires_at() = ToProto(facts.not_after);
  entry.set_state(now < facts.not_after ? Entry::STATE_VALID : Entry::STATE_EXPIRED);
}

}  // namespace

CertificateCache::Selection CertificateCache::Refresh(const store::Mirror& mirror,
                                                      const SecureHostnames& hostnames,
                                                      absl::Time now) {
  const StoredCertificates stored = ReadStoredCertificates(mirror, parser_);
  has_lego_ = !stored.dns.provider().empty() && IsInstalled(lego_);
  Selection selection = {.valid_until = now + kRefreshInterval};
  selection.description.set_root_certificate(stored.keys.root_certificate());
  for (const auto& [hostname, site] : hostnames) {
    Entry& entry = *selection.description.add_certificates();
    entry.set_hostname(hostname);
    const std::optional<Certificate> chosen = Choose(stored, site, now, entry);
    if (!chosen) continue;
    selection.served.by_hostname[hostname] = absl::StrCat(
        chosen->pem.chain, chosen->pem.chain.ends_with('\n') ? "" : "\n", chosen->pem.key);
    if (const absl::Time end = chosen->facts.not_after; end > now) {
      selection.valid_until = std::min(selection.valid_until, end);
    }
  }
  for (const std::string& order : stored.ListedWildcards()) {
    if (hostnames.contains(order) || !stored.added.Choose(order, now).empty()) continue;
    Entry& entry = *selection.description.add_certificates();
    entry.set_hostname(order);
    entry.set_problem(ProblemOf(stored, order, now));
    entry.set_state(entry.problem().empty() ? Entry::STATE_PENDING : Entry::STATE_FAILED);
    if (const auto* facts = parser_.Parse(stored.Record(order).chain()))
      SetFacts(*facts, now, entry);
  }
  for (const auto& [order, record] : stored.records) {
    if (!record.token().empty())
      selection.served.challenges[record.token()] = record.key_authorization();
  }
  std::erase_if(own_, [&](const auto& entry) { return !hostnames.contains(entry.first); });
  parser_.Sweep();
  LogIfError("saving the cluster's own certificates", internal_.Save(hostnames));
  return selection;
}

std::optional<Certificate> CertificateCache::Choose(const StoredCertificates& stored,
                                                    const SecureSite& site, absl::Time now,
                                                    Entry& entry) {
  const std::string& hostname = entry.hostname();
  if (!site.own.chain.empty()) {
    entry.set_source(Entry::SOURCE_SNIPPET);
    const absl::StatusOr<Certificate>& own = CheckOwn(hostname, site.own);
    if (own.ok()) {
      SetFacts(own->facts, now, entry);
      return *own;
    }
    std::optional<Certificate> substitute = ChooseAutomatic(stored, "", now, entry);
    entry.set_state(Entry::STATE_FAILED);
    entry.set_problem(std::string(own.status().message()));
    return substitute;
  }
  if (const std::string name = stored.added.Choose(hostname, now); !name.empty()) {
    const Certificate& added = stored.added.by_name().at(name);
    entry.set_source(Entry::SOURCE_ADDED);
    SetFacts(added.facts, now, entry);
    return added;
  }
  const std::string order = OrderFor(hostname, site, stored.acme, stored.dns);
  std::optional<Certificate> automatic = ChooseAutomatic(stored, order, now, entry);
  // Visitors who trusted the added certificate are unlikely to trust the one that has taken over.
  const std::string expired = stored.added.Choose(hostname, absl::InfinitePast());
  if (order.empty() && !expired.empty()) {
    entry.set_state(Entry::STATE_EXPIRED);
    entry.set_problem(absl::StrCat("the cluster's own is served in place of the added ", expired));
  }
  return automatic;
}

std::optional<Certificate> CertificateCache::ChooseAutomatic(const StoredCertificates& stored,
                                                             const std::string& order,
                                                             absl::Time now, Entry& entry) {
  std::optional<Certificate> chosen;
  if (!order.empty()) {
    entry.set_problem(ProblemOf(stored, order, now));
    chosen = Obtained(stored, entry.hostname(), order, now, parser_);
  }
  entry.set_internal(!chosen);
  if (!chosen) {
    auto issued = internal_.Get({stored.keys.root_certificate(), stored.keys.root_key()},
                                entry.hostname(), now);
    if (issued.ok()) chosen = *std::move(issued);
  }
  if (chosen) SetFacts(chosen->facts, now, entry);
  if (!chosen || (entry.internal() && !order.empty())) {
    entry.set_state(entry.problem().empty() ? Entry::STATE_PENDING : Entry::STATE_FAILED);
  }
  return chosen;
}

const absl::StatusOr<Certificate>& CertificateCache::CheckOwn(const std::string& hostname,
                                                              const tls::ChainAndKey& files) {
  auto& [checked, result] = own_[hostname];
  if (checked != files) {
    checked = files;
    result = ReadOwn(files);
  }
  return result;
}

std::string CertificateCache::ProblemOf(const StoredCertificates& stored, const std::string& order,
                                        absl::Time now) {
  const OrderState state = stored.StateOf(order);
  // A machine that has lego takes an order as soon as it is due.
  if (IsWildcard(order) && !has_lego_ && state.record.obtainer().empty() &&
      NextAttempt(state, stored.RenewalTime(order, parser_), false) <= now) {
    return "the DNS challenge needs lego on a machine that runs the ingress; there, run: "
           "apt-get install lego";
  }
  const auto waiting = [](const std::string& problem, absl::Time until) {
    return absl::StrCat(problem, "; the authority's limits allow no try before ",
                        absl::FormatTime("%F %T UTC", until, absl::UTCTimeZone()));
  };
  const absl::Time earliest = EarliestAttempt(state);
  if (earliest <= now) return state.record.problem();
  if (!state.record.problem().empty()) return waiting(state.record.problem(), earliest);
  // The order may be held by what the authority has said about another hostname.
  const bool held =
      FromProto(state.account.not_before()) > now && stored.RenewalTime(order, parser_) <= now;
  return held ? waiting(state.account.problem(), earliest) : "";
}

}  // namespace uc::certificates
