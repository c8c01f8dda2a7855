#include "machine/ingress/certificates/acme_issuer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/http/http.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "machine/ingress/certificates/schedule.h"
#include "proto/convert.h"

namespace uc::certificates {
namespace {

constexpr absl::Duration kAttemptTimeout = absl::Minutes(3);
// Some DNS providers take many minutes to publish a record.
constexpr absl::Duration kLegoTimeout = absl::Minutes(45);
// The other machines wait this much longer, to allow for a last request and for clock skew.
constexpr absl::Duration kAttemptMargin = absl::Minutes(2);
constexpr absl::Duration kMaxIdleTime = absl::Hours(1);
constexpr absl::Duration kChallengePropagationTimeout = absl::Seconds(10);
constexpr absl::Duration kLegoSearchInterval = absl::Seconds(10);
// A site's order begins this long before its added certificate expires, so that there is no gap.
constexpr absl::Duration kTakeoverLead = absl::Hours(1);

// Returns when the site no longer has an added certificate.
absl::Time EndOfAdded(const AddedIndex& added, const std::string& hostname) {
  absl::Time end = absl::InfinitePast();
  for (std::string name = added.Choose(hostname, end); !name.empty();
       name = added.Choose(hostname, end)) {
    end = added.by_name().at(name).facts.not_after;
  }
  return end;
}

// Writes the account's record only if it has changed, because all orders compete for that key.
void PutRecords(const store::Mirror& mirror, const store::ClusterView& view,
                const std::string& name, const v1::CertificateRecord& record,
                const v1::CertificateRecord& account, store::Transaction& transaction) {
  transaction.puts.push_back(mirror.codec().Put(store::keys::kCertificates + name, record));
  if (account.SerializeAsString() == view.certificates.Get(kAccountRecord).SerializeAsString())
    return;
  transaction.puts.push_back(
      mirror.codec().Put(store::keys::kCertificates + kAccountRecord, account));
}

absl::Status DeleteIfUnchanged(const store::Mirror& mirror, const std::string& name,
                               const v1::CertificateRecord& seen) {
  return mirror.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    const v1::CertificateRecord* record = view.certificates.Find(name);
    if (record != nullptr && record->SerializeAsString() == seen.SerializeAsString()) {
      transaction.deletes.push_back({store::keys::kCertificates + name});
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<absl::Duration> AcmeIssuer::Reconcile(const SecureHostnames& hostnames,
                                                     const Cancellation& stopping) {
  const bool live = mirror_.Read([&](const store::ClusterView& view) {
    return view.connected && view.IsLive(options_.machine_id);
  });
  if (!live) return kMaxIdleTime;
  UC_RETURN_IF_ERROR(EnsureKeys());
  // A drill must not use up the ACME account and the rate limits of the real cluster.
  if (mirror_.Read(
          [](const store::ClusterView& view) { return view.settings.Get("").policy().drill(); }))
    return absl::Minutes(1);
  parser_.Sweep();
  const StoredCertificates stored = ReadStoredCertificates(mirror_, parser_);
  const std::map<std::string, absl::Time> orders = ListOrders(stored, hostnames);
  std::pair<absl::Time, std::string> next = {absl::InfiniteFuture(), ""};
  mirror_.Read([&](const store::ClusterView& view) {
    for (const auto& [name, needed_at] : orders)
      next = std::min(next, {DueAt(view, name, needed_at), name});
  });
  const auto& [due, name] = next;
  if (due > options_.now()) {
    UC_RETURN_IF_ERROR(Prune(stored, orders));
    return std::min(due - options_.now(), kMaxIdleTime);
  }
  if (options_.lego && !IsInstalled(*options_.lego)) return kLegoSearchInterval;
  const absl::Status status = Attempt(name, stored.Record(name), orders.at(name), stopping);
  if (!absl::IsAborted(status)) UC_RETURN_IF_ERROR(status);
  return absl::ZeroDuration();
}

absl::Status AcmeIssuer::EnsureKeys() {
  const auto has_keys = [](const store::ClusterView& view) {
    return !view.ingress_keys.rows.empty();
  };
  if (mirror_.Read(has_keys)) return absl::OkStatus();
  return mirror_.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    if (has_keys(view)) return absl::OkStatus();
    const tls::ChainAndKey root = tls::GenerateSiteAuthority(
        absl::StrCat("uc sites ", view.settings.Get("").id().substr(0, 8)), options_.now());
    v1::IngressKeys keys;
    keys.set_root_certificate(root.chain);
    keys.set_root_key(root.key);
    keys.set_acme_account_key(tls::GeneratePrivateKey());
    transaction.puts.push_back(mirror_.codec().Put(store::keys::kIngressKeys, keys));
    return absl::OkStatus();
  });
}

std::map<std::string, absl::Time> AcmeIssuer::ListOrders(const StoredCertificates& stored,
                                                         const SecureHostnames& hostnames) {
  std::map<std::string, absl::Time> orders;
  const auto add = [&](const std::string& name, const std::string& hostname) {
    if (name.empty() || IsWildcard(name) != options_.lego.has_value()) return;
    const absl::Time needed_at = std::max(stored.RenewalTime(name, parser_),
                                          EndOfAdded(stored.added, hostname) - kTakeoverLead);
    absl::Time& earliest = orders.try_emplace(name, needed_at).first->second;
    earliest = std::min(earliest, needed_at);
  };
  for (const std::string& name : stored.ListedWildcards()) add(name, name);
  for (const auto& [hostname, site] : hostnames) {
    add(OrderFor(hostname, site, stored.acme, stored.dns), hostname);
  }
  return orders;
}

absl::Time AcmeIssuer::DueAt(const store::ClusterView& view, const std::string& name,
                             absl::Time needed_at) const {
  const v1::IngressSettings& settings = view.ingress_settings.Get("");
  const OrderState state = {view.certificates.Get(name), view.certificates.Get(kAccountRecord),
                            DirectoryFor(name, store::EffectiveAcmeSettings(settings)),
                            settings.generation()};
  if (state.directory.empty()) return absl::InfiniteFuture();
  // If the record holds this machine's own id, an earlier daemon process left it there.
  const std::string& obtainer = state.record.obtainer();
  return NextAttempt(state, needed_at, obtainer != options_.machine_id && view.IsLive(obtainer));
}

absl::Status AcmeIssuer::Attempt(const std::string& name, const v1::CertificateRecord& seen,
                                 absl::Time needed_at, const Cancellation& stopping) {
  AcmeOrder order = {.hostname = name, .timeout = options_.lego ? kLegoTimeout : kAttemptTimeout};
  v1::DnsChallenge dns;
  UC_RETURN_IF_ERROR(
      mirror_.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
        const v1::IngressSettings& settings = view.ingress_settings.Get("");
        v1::CertificateRecord record = view.certificates.Get(name);
        dns = settings.dns_challenge();
        if (record.chain() != seen.chain() || DueAt(view, name, needed_at) > options_.now() ||
            (options_.lego && dns.provider().empty())) {
          return absl::AbortedError("it is no longer due");
        }
        const v1::AcmeSettings acme = store::EffectiveAcmeSettings(settings);
        order.directory = DirectoryFor(name, acme);
        order.trusted_root = acme.trusted_root();
        order.email = acme.email();
        order.account_key = view.ingress_keys.Get("").acme_account_key();
        v1::CertificateRecord account = view.certificates.Get(kAccountRecord);
        RecordStart(order.directory, settings.generation(), options_.now(), record, account);
        record.set_obtainer(options_.machine_id);
        *record.mutable_hold_until() = ToProto(options_.now() + order.timeout + kAttemptMargin);
        PutRecords(mirror_, view, name, record, account, transaction);
        return absl::OkStatus();
      }));
  order.serve = [&](const std::string& token, const std::string& answer) {
    UC_RETURN_IF_ERROR(UpdateRecord(name, [&](v1::CertificateRecord& record, auto& /*account*/) {
      record.set_token(token);
      record.set_key_authorization(answer);
    }));
    options_.await_served(token, stopping);
    return absl::OkStatus();
  };
  const OrderOutcome outcome = options_.lego ? OrderWildcard(*options_.lego, order, dns, stopping)
                                             : OrderCertificate(order, stopping);
  if (stopping.cancelled()) return absl::OkStatus();
  LogIfError("obtaining a certificate for " + name, outcome.certificate.status());
  if (outcome.certificate.ok()) LogInfo("obtained a certificate for ", name);
  // Authorities limit how many certificates they issue, so the write is retried through a loss of
  // quorum.
  absl::Status stored;
  do {
    stored = UpdateRecord(name, [&](v1::CertificateRecord& record, v1::CertificateRecord& account) {
      RecordOutcome(outcome, order.directory, options_.now(), record, account);
    });
  } while (IsTransient(stored) && stopping.Sleep(absl::Seconds(1)));
  return stored;
}

absl::Status AcmeIssuer::UpdateRecord(
    const std::string& name,
    const std::function<void(v1::CertificateRecord&, v1::CertificateRecord& account)>& change) {
  return mirror_.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    v1::CertificateRecord record = view.certificates.Get(name);
    if (record.obtainer() != options_.machine_id) {
      return absl::AbortedError("another machine has taken over");
    }
    v1::CertificateRecord account = view.certificates.Get(kAccountRecord);
    change(record, account);
    PutRecords(mirror_, view, name, record, account, transaction);
    return absl::OkStatus();
  });
}

// Deletes one record that is no longer needed. A record is kept while its certificate is valid or
// its failures count, because its hostname may come back.
absl::Status AcmeIssuer::Prune(const StoredCertificates& stored,
                               const std::map<std::string, absl::Time>& orders) {
  for (const auto& [name, record] : stored.records) {
    if (name == kAccountRecord || orders.contains(name) ||
        IsWildcard(name) != options_.lego.has_value()) {
      continue;
    }
    const tls::CertificateInfo* facts = parser_.Parse(record.chain());
    if (options_.now() <
        std::max({facts == nullptr ? absl::InfinitePast() : facts->not_after,
                  FromProto(record.hold_until()) + kMaxIdleTime, FromProto(record.not_before())})) {
      continue;
    }
    // The deletion wakes the issuer, which then prunes the next record.
    return DeleteIfUnchanged(mirror_, name, record);
  }
  return absl::OkStatus();
}

void AwaitChallengeEverywhere(const store::Mirror& mirror, const std::string& token,
                              const Cancellation& stopping) {
  std::vector<std::string> urls;
  mirror.Read([&](const store::ClusterView& view) {
    for (const v1::Machine& machine : view.ActiveMachines()) {
      const absl::StatusOr<Ipv4Prefix> subnet = Ipv4Prefix::Parse(machine.subnet());
      if (!machine.ingress() || !view.IsLive(machine.id()) || !subnet.ok()) continue;
      urls.push_back(absl::StrCat("http://", ports::MachineAddress(*subnet).ToString(),
                                  "/.well-known/acme-challenge/", token));
    }
  });
  const auto serves = [&](const std::string& url) {
    const auto response =
        SendHttp({.url = url, .timeout = absl::Seconds(2), .cancellation = &stopping});
    return response.ok() && response->body.starts_with(token);
  };
  const absl::Time deadline = absl::Now() + kChallengePropagationTimeout;
  while (!urls.empty() && absl::Now() < deadline && stopping.Sleep(absl::Milliseconds(100))) {
    std::erase_if(urls, serves);
  }
}

}  // namespace uc::certificates
