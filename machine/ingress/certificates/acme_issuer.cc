#include "machine/ingress/certificates/acme_issuer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/http/http.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::certificates {
namespace {

constexpr absl::Duration kAttemptTimeout = absl::Minutes(3);
// The other machines wait this much longer, to allow for a last request and for clock skew.
constexpr absl::Duration kAttemptMargin = absl::Minutes(2);
constexpr absl::Duration kMaxIdleTime = absl::Hours(1);
constexpr absl::Duration kChallengePropagationTimeout = absl::Seconds(10);

void RecordResult(const absl::StatusOr<tls::ChainAndKey>& result, const std::string& directory,
                  absl::Time now, v1::CertificateRecord& record) {
  record.clear_obtainer();
  record.clear_token();
  record.clear_key_authorization();
  record.set_problem(ValidUtf8(result.status().message()));
  record.set_failures(result.ok() ? 0 : record.failures() + 1);
  // A success sets a delay too. Otherwise a certificate that is due at once would be ordered
  // endlessly.
  *record.mutable_hold_until() = ToProto(now + BackOff(result.ok() ? 2 : record.failures()));
  if (!result.ok()) return;
  record.set_chain(ValidUtf8(result->chain));
  record.set_key(result->key);
  record.set_directory(directory);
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
  std::pair<absl::Time, std::string> next = {absl::InfiniteFuture(), ""};
  mirror_.Read([&](const store::ClusterView& view) {
    for (const auto& [hostname, site] : hostnames) {
      if (site.acme) next = std::min(next, {DueAt(view, hostname), hostname});
    }
  });
  if (next.first > options_.now()) {
    UC_RETURN_IF_ERROR(Prune(hostnames));
    return std::min(next.first - options_.now(), kMaxIdleTime);
  }
  if (absl::Status status = Attempt(next.second, stopping); !absl::IsAborted(status)) {
    UC_RETURN_IF_ERROR(status);
  }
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

absl::Time AcmeIssuer::DueAt(const store::ClusterView& view, const std::string& hostname) const {
  const v1::IngressSettings& settings = view.ingress_settings.Get("");
  const std::string directory = DirectoryFor(hostname, store::EffectiveAcmeSettings(settings));
  if (directory.empty()) return absl::InfiniteFuture();
  const v1::CertificateRecord& record = view.certificates.Get(hostname);
  // If the record holds this machine's own id, an earlier daemon process left it there.
  return NextAttempt(record, directory, settings.generation(),
                     record.obtainer() != options_.machine_id && view.IsLive(record.obtainer()));
}

absl::Status AcmeIssuer::Attempt(const std::string& hostname, const Cancellation& stopping) {
  AcmeOrder order = {.hostname = hostname, .timeout = kAttemptTimeout};
  UC_RETURN_IF_ERROR(mirror_.Update([&](const store::ClusterView& view,
                                        store::Transaction& transaction) {
    if (DueAt(view, hostname) > options_.now()) return absl::AbortedError("it is no longer due");
    const v1::IngressSettings& settings = view.ingress_settings.Get("");
    const v1::AcmeSettings acme = store::EffectiveAcmeSettings(settings);
    order.directory = DirectoryFor(hostname, acme);
    order.trusted_root = acme.trusted_root();
    order.email = acme.email();
    order.account_key = view.ingress_keys.Get("").acme_account_key();
    v1::CertificateRecord record = view.certificates.Get(hostname);
    if (record.generation() != settings.generation()) record.clear_failures();
    record.set_generation(settings.generation());
    record.set_obtainer(options_.machine_id);
    *record.mutable_hold_until() = ToProto(options_.now() + kAttemptTimeout + kAttemptMargin);
    transaction.puts.push_back(mirror_.codec().Put(store::keys::kCertificates + hostname, record));
    return absl::OkStatus();
  }));
  order.serve = [&](const std::string& token, const std::string& answer) {
    UC_RETURN_IF_ERROR(UpdateRecord(hostname, [&](v1::CertificateRecord& record) {
      record.set_token(token);
      record.set_key_authorization(answer);
    }));
    options_.await_served(token, stopping);
    return absl::OkStatus();
  };
  const absl::StatusOr<tls::ChainAndKey> result = OrderCertificate(order, stopping);
  if (stopping.cancelled()) return absl::OkStatus();
  LogIfError("obtaining a certificate for " + hostname, result.status());
  if (result.ok()) LogInfo("obtained a certificate for ", hostname);
  // Authorities limit how many certificates they issue, so the write is retried through a loss of
  // quorum.
  absl::Status stored;
  do {
    stored = UpdateRecord(hostname, [&](v1::CertificateRecord& record) {
      RecordResult(result, order.directory, options_.now(), record);
    });
  } while (IsTransient(stored) && stopping.Sleep(absl::Seconds(1)));
  return stored;
}

absl::Status AcmeIssuer::UpdateRecord(const std::string& hostname,
                                      const std::function<void(v1::CertificateRecord&)>& change) {
  return mirror_.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    v1::CertificateRecord record = view.certificates.Get(hostname);
    if (record.obtainer() != options_.machine_id) {
      return absl::AbortedError("another machine has taken over");
    }
    change(record);
    transaction.puts.push_back(mirror_.codec().Put(store::keys::kCertificates + hostname, record));
    return absl::OkStatus();
  });
}

// Deletes one record that is no longer needed. A certificate is kept while it is valid, because its
// hostname may come back.
absl::Status AcmeIssuer::Prune(const SecureHostnames& hostnames) {
  store::Transaction transaction;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const auto& [hostname, row] : view.certificates.rows) {
      if (hostnames.contains(hostname)) continue;
      const v1::CertificateRecord& record = row.value;
      const auto facts = tls::DescribeCertificate(record.chain());
      if (options_.now() < std::max(facts.ok() ? facts->not_after : absl::InfinitePast(),
                                    FromProto(record.hold_until()) + kMaxIdleTime)) {
        continue;
      }
      transaction = {.guards = {{store::keys::kCertificates + hostname,
                                 store::Transaction::Guard::kChangedAt, row.mod_revision}},
                     .deletes = {{store::keys::kCertificates + hostname}}};
      // The deletion wakes the issuer, which then prunes the next record.
      return;
    }
  });
  if (transaction.deletes.empty()) return absl::OkStatus();
  const absl::Status status = mirror_.Commit(transaction);
  return absl::IsAborted(status) ? absl::OkStatus() : status;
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
