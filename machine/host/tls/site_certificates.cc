#include "machine/host/tls/site_certificates.h"

#include <openssl/core_names.h>
#include <openssl/ecdsa.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/host/tls/x509.h"

namespace uc::tls {
namespace {

constexpr absl::Duration kSiteAuthorityLifetime = absl::Hours(24 * 365 * 30);
constexpr absl::Duration kSiteLifetime = absl::Hours(24 * 90);
constexpr size_t kMaxCommonName = 64;
constexpr size_t kMaxDnsName = 253;
constexpr int kNumberBytes = 32;

absl::Status DamagedKeyError() { return absl::DataLossError("a key of the ingress is damaged"); }

unsigned char* BytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

template <typename T>
std::string ToDer(const T* object, int (*encode)(const T*, unsigned char**)) {
  std::string der(encode(object, nullptr), '\0');
  unsigned char* end = BytesOf(der);
  encode(object, &end);
  return der;
}

// Signs the certificate after adding the subject and authority key ids, which strict verifiers
// need.
void SignWithKeyIds(X509* certificate, X509* issuer, EVP_PKEY* issuer_key) {
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : {std::pair(NID_subject_key_identifier, "hash"),
                                  std::pair(NID_authority_key_identifier, "keyid:always")}) {
    const x509::Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value));
    if (extension != nullptr) X509_add_ext(certificate, extension.get(), -1);
  }
  x509::Sign(certificate, issuer, issuer_key);
}

absl::Time TimeOf(const ASN1_TIME* time) {
  std::tm parts = {};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FromTM(parts, absl::UTCTimeZone());
}

std::string IssuerOf(const X509* certificate) {
  std::array<char, 256> name = {};
  X509_NAME_get_text_by_NID(X509_get_issuer_name(certificate), NID_commonName, name.data(),
                            name.size());
  return name.data();
}

bool IsSiteName(absl::string_view name) {
  absl::ConsumePrefix(&name, "*.");
  return !name.empty() && name.size() <= kMaxDnsName &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == name.npos;
}

std::vector<std::string> HostnamesOf(const X509* certificate) {
  const x509::Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> hostnames;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type != GEN_DNS) continue;
    std::string text(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.dNSName)),
                     ASN1_STRING_length(name->d.dNSName));
    absl::AsciiStrToLower(&text);
    if (IsSiteName(text) && std::ranges::count(hostnames, text) == 0) hostnames.push_back(text);
  }
  return hostnames;
}

std::string Padded(const BIGNUM* number) {
  std::string bytes(kNumberBytes, '\0');
  BN_bn2binpad(number, BytesOf(bytes), kNumberBytes);
  return bytes;
}

}  // namespace

ChainAndKey GenerateSiteAuthority(const std::string& name, absl::Time now) {
  const x509::Key key = x509::GenerateKey();
  const x509::Certificate root = x509::NewCertificate(name, key.get(), now, kSiteAuthorityLifetime);
  x509::AddExtension(root.get(), NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  x509::AddExtension(root.get(), NID_key_usage, "critical,keyCertSign,cRLSign");
  SignWithKeyIds(root.get(), root.get(), key.get());
  return {x509::ToPem(root), x509::ToPem(key)};
}

absl::StatusOr<ChainAndKey> IssueSiteCertificate(const ChainAndKey& authority,
                                                 const std::string& hostname, absl::Time now) {
  const x509::Certificate root = x509::ReadCertificate(authority.chain);
  const x509::Key root_key = x509::ReadKey(authority.key);
  if (root == nullptr || root_key == nullptr) return DamagedKeyError();
  if (!IsSiteName(hostname)) {
    return absl::InvalidArgumentError("no certificate can have that hostname");
  }
  const x509::Key key = x509::GenerateKey();
  const x509::Certificate site =
      x509::NewCertificate(hostname.substr(0, kMaxCommonName), key.get(), now, kSiteLifetime);
  x509::AddExtension(site.get(), NID_basic_constraints, "critical,CA:FALSE");
  x509::AddExtension(site.get(), NID_key_usage, "critical,digitalSignature");
  x509::AddExtension(site.get(), NID_ext_key_usage, "serverAuth");
  x509::AddExtension(site.get(), NID_subject_alt_name, "DNS:" + hostname);
  SignWithKeyIds(site.get(), root.get(), root_key.get());
  return ChainAndKey{x509::ToPem(site), x509::ToPem(key)};
}

absl::StatusOr<CertificateInfo> DescribeCertificate(const std::string& chain) {
  const x509::Certificate certificate = x509::ReadCertificate(chain);
  if (certificate == nullptr) return absl::InvalidArgumentError("it holds no certificate in PEM");
  return CertificateInfo{.hostnames = HostnamesOf(certificate.get()),
                         .issuer = IssuerOf(certificate.get()),
                         .fingerprint = Sha256Hex(ToDer(certificate.get(), i2d_X509)),
                         .not_before = TimeOf(X509_get0_notBefore(certificate.get())),
                         .not_after = TimeOf(X509_get0_notAfter(certificate.get()))};
}

bool MatchesHostnameAndKey(const ChainAndKey& certificate, const std::string& hostname) {
  const x509::Certificate site = x509::ReadCertificate(certificate.chain);
  const x509::Key key = x509::ReadKey(certificate.key);
  return site != nullptr && key != nullptr && X509_check_private_key(site.get(), key.get()) == 1 &&
         X509_check_host(site.get(), hostname.data(), hostname.size(), 0, nullptr) == 1;
}

std::string GeneratePrivateKey() { return x509::ToPem(x509::GenerateKey()); }

absl::StatusOr<std::string> ToSec1(const std::string& key) {
  const x509::Key pair = x509::ReadKey(key);
  const x509::Owned<BIO, BIO_free> bio(BIO_new(BIO_s_mem()));
  if (pair == nullptr || PEM_write_bio_PrivateKey_traditional(bio.get(), pair.get(), nullptr,
                                                              nullptr, 0, nullptr, nullptr) != 1) {
    return DamagedKeyError();
  }
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return std::string(data, size);
}

absl::StatusOr<std::string> MakeSigningRequest(const std::string& key,
                                               const std::string& hostname) {
  const x509::Key pair = x509::ReadKey(key);
  const x509::Owned<X509_EXTENSION, X509_EXTENSION_free> names(X509V3_EXT_conf_nid(
      nullptr, nullptr, NID_subject_alt_name, ("critical,DNS:" + hostname).c_str()));
  if (pair == nullptr || names == nullptr) return DamagedKeyError();
  const x509::Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  STACK_OF(X509_EXTENSION)* extensions = sk_X509_EXTENSION_new_null();
  sk_X509_EXTENSION_push(extensions, names.get());
  X509_REQ_add_extensions(request.get(), extensions);
  sk_X509_EXTENSION_free(extensions);
  X509_REQ_set_pubkey(request.get(), pair.get());
  if (X509_REQ_sign(request.get(), pair.get(), EVP_sha256()) <= 0) return DamagedKeyError();
  return ToDer(request.get(), i2d_X509_REQ);
}

absl::StatusOr<std::string> PublicPoint(const std::string& key) {
  const x509::Key pair = x509::ReadKey(key);
  std::string point;
  for (const char* name : {OSSL_PKEY_PARAM_EC_PUB_X, OSSL_PKEY_PARAM_EC_PUB_Y}) {
    BIGNUM* number = nullptr;
    if (pair == nullptr || EVP_PKEY_get_bn_param(pair.get(), name, &number) != 1)
      return DamagedKeyError();
    point += Padded(number);
    BN_free(number);
  }
  return point;
}

absl::StatusOr<std::string> SignEs256(const std::string& key, const std::string& data) {
  const x509::Key pair = x509::ReadKey(key);
  const x509::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::array<unsigned char, 128> der;
  size_t size = der.size();
  if (pair == nullptr ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, pair.get()) != 1 ||
      EVP_DigestSign(context.get(), der.data(), &size,
                     reinterpret_cast<const unsigned char*>(data.data()), data.size()) != 1) {
    return DamagedKeyError();
  }
  const unsigned char* start = der.data();
  const x509::Owned<ECDSA_SIG, ECDSA_SIG_free> signature(
      d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)));
  if (signature == nullptr) return DamagedKeyError();
  return Padded(ECDSA_SIG_get0_r(signature.get())) + Padded(ECDSA_SIG_get0_s(signature.get()));
}

}  // namespace uc::tls
