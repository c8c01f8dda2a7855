#include "machine/ingress/certificates/policy.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/host/tls/site_certificates.h"
#include "resolver/hostnames.h"
#include "resolver/quote.h"

namespace uc::certificates {
namespace {

constexpr size_t kMaxSettingBytes = 1024;
constexpr size_t kMaxRootBytes = 256 << 10;

std::string UrlOf(const std::string& directory) {
  if (directory == "letsencrypt") return "https://acme-v02.api.letsencrypt.org/directory";
  if (directory == "letsencrypt-staging") {
    return "https://acme-staging-v02.api.letsencrypt.org/directory";
  }
  return directory == "internal" ? "" : directory;
}

bool IsOneWord(const std::string& text) {
  return text.size() <= kMaxSettingBytes && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isgraph(c) && c != '{' && c != '}';
         });
}

}  // namespace

absl::Status ValidateAcme(const v1::AcmeSettings& acme) {
  const std::string url = UrlOf(acme.directory());
  if (!url.empty() && (!url.starts_with("https://") || url == "https://" || !IsOneWord(url))) {
    return absl::InvalidArgumentError(
        absl::StrCat("--acme-ca (acme_ca): ", QuoteInput(url),
                     " is not an https:// URL, letsencrypt, letsencrypt-staging or internal"));
  }
  const std::string& email = acme.email();
  if (!email.empty() && (!IsOneWord(email) || std::ranges::count(email, '@') != 1 ||
                         email.front() == '@' || email.back() == '@')) {
    return absl::InvalidArgumentError(
        absl::StrCat("--email (email): ", QuoteInput(email), " is not an email address"));
  }
  if (acme.trusted_root().empty()) return absl::OkStatus();
  return Annotate(acme.trusted_root().size() > kMaxRootBytes
                      ? absl::InvalidArgumentError("it is over the limit of 256 KiB")
                      : tls::DescribeCertificate(acme.trusted_root()).status(),
                  "--acme-ca-root (acme_ca_root)");
}

std::string DirectoryFor(const std::string& hostname, const v1::AcmeSettings& acme) {
  std::string url = UrlOf(acme.directory());
  return IsLetsEncrypt(url) && IsPrivateHostname(hostname) ? "" : url;
}

bool IsLetsEncrypt(const std::string& directory) {
  return absl::StrContains(directory, ".api.letsencrypt.org/");
}

std::string WildcardOver(const std::string& hostname) {
  return "*" + hostname.substr(std::min(hostname.find('.'), hostname.size()));
}

std::vector<std::string> OrdersCovering(const std::string& hostname) {
  if (IsWildcard(hostname)) return {hostname};
  return {hostname, "*." + hostname, WildcardOver(hostname)};
}

std::string OrderFor(const std::string& hostname, const SecureSite& site,
                     const v1::AcmeSettings& acme, const v1::DnsChallenge& dns) {
  if (!site.acme || !site.own.chain.empty() || DirectoryFor(hostname, acme).empty()) return "";
  if (dns.provider().empty()) return IsWildcard(hostname) ? "" : hostname;
  for (const std::string& order : OrdersCovering(hostname)) {
    if (IsWildcard(order) && std::ranges::count(dns.domains(), order.substr(2)) > 0) return order;
  }
  return hostname;
}

}  // namespace uc::certificates
