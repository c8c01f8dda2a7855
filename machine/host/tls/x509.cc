#include "machine/host/tls/x509.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/pem.h>

#include "base/status.h"

namespace uc::tls::x509 {
namespace {

using Bio = Owned<BIO, BIO_free>;

// Machines' clocks may differ, so a certificate is valid from well before it was made.
constexpr absl::Duration kBackdating = absl::Hours(24 * 7);

std::string TextOf(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

// `pem` must outlive the returned BIO.
Bio ReadOnlyBio(const std::string& pem) {
  return Bio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

}  // namespace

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

Certificate ReadCertificate(const std::string& pem) {
  return Certificate(PEM_read_bio_X509(ReadOnlyBio(pem).get(), nullptr, nullptr, nullptr));
}

Key ReadKey(const std::string& pem) {
  return Key(PEM_read_bio_PrivateKey(ReadOnlyBio(pem).get(), nullptr, nullptr, nullptr));
}

}  // namespace uc::tls::x509
