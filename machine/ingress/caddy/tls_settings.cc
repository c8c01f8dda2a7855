#include "machine/ingress/caddy/tls_settings.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::caddy {
namespace {

constexpr size_t kMaxPemFileBytes = 1 << 20;

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Bio NewBio() { return {BIO_new(BIO_s_mem()), BIO_free}; }

std::string TextOf(const Bio& bio) {
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(bio.get(), &data));
  return {data, size};
}

// OpenSSL would otherwise ask the terminal for the password of an encrypted file.
int NoPassword(char*, int, int, void*) { return -1; }

absl::StatusOr<Bio> OpenPemFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxPemFileBytes);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  Bio bio = NewBio();
  BIO_write(bio.get(), text->data(), static_cast<int>(text->size()));
  return bio;
}

// Returns at least one certificate, and skips whatever else the file holds.
absl::StatusOr<std::vector<Certificate>> ReadCertificates(const std::string& path) {
  UC_ASSIGN_OR_RETURN(const Bio file, OpenPemFile(path));
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(file.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (certificates.empty()) return absl::InvalidArgumentError(path + " has no certificate in PEM");
  return certificates;
}

std::string ToPem(const std::vector<Certificate>& certificates) {
  const Bio pem = NewBio();
  for (const Certificate& one : certificates) PEM_write_bio_X509(pem.get(), one.get());
  return TextOf(pem);
}

absl::Status LoadChainAndKey(const TlsSettings& settings, SnippetServer::ServedSite& site) {
  UC_ASSIGN_OR_RETURN(const auto chain, ReadCertificates(settings.certificate_file));
  UC_ASSIGN_OR_RETURN(const Bio file, OpenPemFile(settings.key_file));
  const PrivateKey key(PEM_read_bio_PrivateKey(file.get(), nullptr, NoPassword, nullptr),
                       EVP_PKEY_free);
  if (key == nullptr || X509_check_private_key(chain.front().get(), key.get()) != 1) {
    return absl::InvalidArgumentError(absl::StrCat(settings.key_file, " must hold the key of ",
                                                   settings.certificate_file,
                                                   ", in PEM and without a password"));
  }
  const Bio pem = NewBio();
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  site.chain = ToPem(chain);
  site.key = TextOf(pem);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Certificate>> DecodeCertificates(const std::vector<std::string>& list) {
  std::vector<Certificate> certificates;
  for (const std::string& base64 : list) {
    std::string der;
    const bool decoded = absl::Base64Unescape(base64, &der);
    const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
    certificates.emplace_back(d2i_X509(nullptr, &bytes, std::ssize(der)), X509_free);
    if (!decoded || certificates.back() == nullptr) {
      return absl::InvalidArgumentError("a certificate in client_auth is not DER in base64");
    }
  }
  return certificates;
}

absl::StatusOr<routes::ClientAuth> LoadClientAuth(const TlsSettings::ClientAuth& settings) {
  UC_ASSIGN_OR_RETURN(const auto authorities, DecodeCertificates(settings.authorities));
  UC_ASSIGN_OR_RETURN(const auto leaves, DecodeCertificates(settings.leaves));
  routes::ClientAuth auth = {.required = settings.required, .authorities = ToPem(authorities)};
  for (const std::string& path : settings.authority_files) {
    UC_ASSIGN_OR_RETURN(const auto more, ReadCertificates(path));
    auth.authorities += ToPem(more);
  }
  // A self-signed certificate is its own authority.
  if (auth.authorities.empty()) auth.authorities = ToPem(leaves);
  for (const std::string& base64 : settings.leaves) {
    std::string der;
    absl::Base64Unescape(base64, &der);
    auth.fingerprints.insert(Sha256Hex(der));
  }
  return auth;
}

}  // namespace

absl::StatusOr<SnippetServer::ServedSite> LoadTlsSettings(const TlsSettings& settings) {
  // Reading to the end of a file leaves an error in OpenSSL's queue for this thread.
  const absl::Cleanup clear_errors = [] { ERR_clear_error(); };
  SnippetServer::ServedSite site = {.acme = settings.acme};
  if (!settings.certificate_file.empty()) UC_RETURN_IF_ERROR(LoadChainAndKey(settings, site));
  if (settings.client_auth) {
    UC_ASSIGN_OR_RETURN(site.client_auth, LoadClientAuth(*settings.client_auth));
  }
  return site;
}

}  // namespace uc::caddy
