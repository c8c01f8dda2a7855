// Helpers for OpenSSL's keys and certificates. They are private to this folder.
#pragma once

#include <openssl/x509v3.h>

#include <memory>
#include <string>

#include "absl/time/time.h"

namespace uc::tls::x509 {

template <auto kFree>
struct Freer {
  void operator()(auto* object) const { kFree(object); }
};

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;

// Generates a key on the curve P-256.
Key GenerateKey();

// Returns an unsigned certificate for `key`. Its validity starts a week before `now`.
Certificate NewCertificate(const std::string& common_name, EVP_PKEY* key, absl::Time now,
                           absl::Duration lifetime);
void AddExtension(X509* certificate, int id, const std::string& value);
void Sign(X509* certificate, X509* issuer, EVP_PKEY* issuer_key);

std::string ToPem(const Certificate& certificate);
std::string ToPem(const Key& key);

// Each returns the first such object in `pem`, or null if there is none.
Certificate ReadCertificate(const std::string& pem);
Key ReadKey(const std::string& pem);

}  // namespace uc::tls::x509
