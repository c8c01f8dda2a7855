#include "proto/diagnosis/certificate_diagnosis.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace uc {
namespace {

using SiteCertificate = v1::InspectIngressResponse::Certificate;

// A certificate that uc does not renew gets a note, and later is a problem, this long before its
// end.
constexpr absl::Duration kExpiryNoteLead = absl::Hours(24 * 30);
constexpr absl::Duration kExpiryProblemLead = absl::Hours(24 * 14);

std::string EndOf(const SiteCertificate& certificate) {
  return absl::FormatTime("%Y-%m-%d", FromProto(certificate.expires_at()), absl::UTCTimeZone());
}

std::string ReasonOf(const SiteCertificate& certificate) {
  return certificate.problem().empty() ? "" : ": " + certificate.problem();
}

void DiagnoseOwnCertificate(const SiteCertificate& certificate, absl::Time now, Diagnosis& found) {
  const std::string& host = certificate.hostname();
  const bool in_snippet = certificate.source() == SiteCertificate::SOURCE_SNIPPET;
  const auto finding = [&](const char* kind, const std::string& what) {
    return Finding{
        kind, host,
        absl::StrCat(in_snippet ? "The snippet's" : "The added", " certificate of ", host, what,
                     ReasonOf(certificate)),
        in_snippet ? "Remove the snippet's tls line, and add a new certificate" : "Add a new one",
        "uc cert add CHAIN KEY"};
  };
  const absl::Duration left = FromProto(certificate.expires_at()) - now;
  if (certificate.state() == SiteCertificate::STATE_FAILED) {
    found.problems.push_back(finding("certificate_failed", " cannot be served"));
  } else if (certificate.state() == SiteCertificate::STATE_EXPIRED) {
    found.problems.push_back(finding("certificate_expired", " has expired"));
  } else if (left < kExpiryNoteLead) {
    (left < kExpiryProblemLead ? found.problems : found.notes)
        .push_back(finding("certificate_expiring", " ends on " + EndOf(certificate)));
  }
}

void DiagnoseAutomaticCertificate(const SiteCertificate& certificate, Diagnosis& found) {
  const std::string& host = certificate.hostname();
  const auto complain = [&](const char* kind, const std::string& message) {
    found.problems.push_back({kind, host, message + ReasonOf(certificate),
                              host.starts_with("*.")
                                  ? "Check lego and its DNS settings, then try again"
                                  : "Check that its name leads here, then try again",
                              "uc ingress deploy"});
  };
  if (certificate.state() == SiteCertificate::STATE_EXPIRED) {
    complain("certificate_expired", absl::StrCat("The certificate of ", host, " has expired"));
  } else if (certificate.state() == SiteCertificate::STATE_FAILED) {
    complain("certificate_failed", absl::StrCat(host, " could not get a certificate"));
  } else if (certificate.state() == SiteCertificate::STATE_PENDING) {
    found.notes.push_back({"certificate_pending", host, host + " is waiting for its certificate",
                           "To check", "uc cert ls"});
  } else if (!certificate.problem().empty()) {
    complain("certificate_not_renewed", absl::StrCat("The certificate of ", host, " ends on ",
                                                     EndOf(certificate), ", and was not renewed"));
  }
}

}  // namespace

void DiagnoseCertificates(const v1::ClusterReport& report, Diagnosis& found) {
  std::set<std::pair<std::string, std::string>> problems;
  for (const SiteCertificate& one : report.certificates()) {
    if (!one.problem().empty()) problems.emplace(one.hostname(), one.problem());
  }
  const auto is_wildcards_problem = [&](const SiteCertificate& one) {
    const std::string& host = one.hostname();
    const std::string over = "*" + host.substr(std::min(host.find('.'), host.size()));
    return host != over && (problems.contains({over, one.problem()}) ||
                            problems.contains({"*." + host, one.problem()}));
  };
  std::set<std::string> fingerprints;
  for (const SiteCertificate& one : report.certificates()) {
    // The cluster's own certificates never expire, so this one stands in for an added one that has.
    const bool is_substitute = one.internal() && one.state() == SiteCertificate::STATE_EXPIRED;
    if (one.source() != SiteCertificate::SOURCE_AUTOMATIC || is_substitute) {
      if (fingerprints.insert(one.fingerprint()).second) {
        DiagnoseOwnCertificate(one, FromProto(report.time()), found);
      }
    } else if (!is_wildcards_problem(one)) {
      DiagnoseAutomaticCertificate(one, found);
    }
  }
}

}  // namespace uc
