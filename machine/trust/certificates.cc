#include "machine/trust/certificates.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc {
namespace {

// Machines' clocks may differ, so a certificate is valid from well before it was made.
constexpr absl::Duration kBackdating = absl::Hours(24 * 7);
constexpr absl::Duration kAuthorityLifetime = absl::Hours(24 * 365 * 100);

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, decltype([](T* object) { kFree(object); })>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Bio = Owned<BIO, BIO_free>;

Key GenerateKey() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  UC_CHECK(key != nullptr);
  return key;
}

Certificate NewCertificate(const std::string& common_name, EVP_PKEY* key, absl::Time now,
                           absl::Duration lifetime) {
  Certificate certificate(X509_new());
  X509* x509 = certificate.get();
  X509_set_version(x509, X509_VERSION_3);
  const Owned<BIGNUM, BN_free> serial(BN_new());
  UC_CHECK(BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(x509));
  ASN1_TIME_set(X509_getm_notBefore(x509), absl::ToTimeT(now - kBackdating));
  ASN1_TIME_set(X509_getm_notAfter(x509), absl::ToTimeT(now + lifetime));
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                             0);
  X509_set_pubkey(x509, key);
  return certificate;
}

void AddExtension(X509* certificate, int id, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()));
  UC_CHECK(extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1);
}

void Sign(X509* certificate, X509* issuer, EVP_PKEY* issuer_key) {
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  UC_CHECK(X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
}

std::string TextOf(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

std::string ToPem(const Certificate& certificate) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(bio.get(), certificate.get());
  return TextOf(bio);
}

std::string ToPem(const Key& key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return TextOf(bio);
}

Bio Reading(const std::string& pem) {
  return Bio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

bool IsId(const std::string& text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

v1::ClusterKeys GenerateClusterKeys(const std::string& cluster_id, absl::Time now) {
  const Key key = GenerateKey();
  const Certificate authority =
      NewCertificate(absl::StrCat("uc ", cluster_id), key.get(), now, kAuthorityLifetime);
  AddExtension(authority.get(), NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  AddExtension(authority.get(), NID_key_usage, "critical,keyCertSign");
  Sign(authority.get(), authority.get(), key.get());

  v1::ClusterKeys keys;
  keys.set_ca_certificate(ToPem(authority));
  keys.set_ca_key(ToPem(key));
  keys.set_store_key(RandomBytes(kSealKeyBytes));
  return keys;
}

absl::StatusOr<Credentials> IssueCredentials(const v1::ClusterKeys& keys,
                                             const CertificateRequest& request) {
  const Certificate authority(
      PEM_read_bio_X509(Reading(keys.ca_certificate()).get(), nullptr, nullptr, nullptr));
  const Key authority_key(
      PEM_read_bio_PrivateKey(Reading(keys.ca_key()).get(), nullptr, nullptr, nullptr));
  if (authority == nullptr || authority_key == nullptr ||
      X509_check_private_key(authority.get(), authority_key.get()) != 1 ||
      keys.store_key().size() != kSealKeyBytes) {
    return absl::InvalidArgumentError("the cluster's keys are damaged");
  }
  if (!IsId(request.machine_id) || !IsId(request.epoch_id)) {
    return absl::InvalidArgumentError("the ids of a machine and an epoch are 32 hex digits");
  }

  const Key key = GenerateKey();
  const Certificate certificate =
      NewCertificate(request.machine_id, key.get(), request.now, request.lifetime);
  AddExtension(certificate.get(), NID_basic_constraints, "critical,CA:FALSE");
  AddExtension(certificate.get(), NID_key_usage, "critical,digitalSignature");
  AddExtension(certificate.get(), NID_ext_key_usage, "serverAuth,clientAuth");
  AddExtension(certificate.get(), NID_subject_alt_name,
               absl::StrCat("DNS:", MachineTlsName(request.machine_id), ",DNS:",
                            StoreTlsName(request.epoch_id), ",IP:", request.address.ToString()));
  Sign(certificate.get(), authority.get(), authority_key.get());
  return Credentials{.ca_certificate = keys.ca_certificate(),
                     .certificate = ToPem(certificate),
                     .key = ToPem(key)};
}

std::string MachineTlsName(const std::string& machine_id) { return machine_id + ".machine.uc"; }

std::string StoreTlsName(const std::string& epoch_id) { return epoch_id + ".store.uc"; }

}  // namespace uc
