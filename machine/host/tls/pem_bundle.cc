#include "machine/host/tls/pem_bundle.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "machine/host/tls/x509.h"

namespace uc::tls {
namespace {

constexpr size_t kMaxBundleInputBytes = 512 << 10;
// HAProxy takes a certificate through its socket only if it fits in one buffer of 16 KiB.
constexpr size_t kMaxBundleBytes = 14 << 10;
// This is Debian's default. It is fixed here, so that all machines accept the same certificates.
constexpr int kSecurityLevel = 2;

struct PemObjects {
  std::vector<x509::Certificate> certificates;
  std::vector<x509::Key> keys;
};

absl::Status AddBlock(absl::string_view label, absl::string_view body, PemObjects& objects) {
  const bool is_key = absl::EndsWith(label, "PRIVATE KEY");
  if (!is_key && !absl::EndsWith(label, "CERTIFICATE")) return absl::OkStatus();
  if (absl::StartsWith(label, "ENCRYPTED") || absl::StrContains(body, "4,ENCRYPTED")) {
    return absl::InvalidArgumentError(
        "the private key is encrypted; decrypt it: openssl pkey -in KEY -out key.pem");
  }
  std::string base64(body);
  std::erase_if(base64, absl::ascii_isspace);
  std::string der;
  if (!absl::Base64Unescape(base64, &der)) der.clear();
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  const auto size = static_cast<long>(der.size());
  if (is_key ? objects.keys.emplace_back(d2i_AutoPrivateKey(nullptr, &bytes, size)) != nullptr
             : objects.certificates.emplace_back(d2i_X509(nullptr, &bytes, size)) != nullptr) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(is_key ? "the private key" : "a certificate",
                                                 " is damaged or cut short; copy its file again"));
}

// OpenSSL's own reader is not used, because it skips a block whose first line is indented or is
// joined to the block before it.
absl::Status AddBlocks(absl::string_view text, PemObjects& objects) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, "-----BEGIN ");
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::pair<absl::string_view, absl::string_view> block =
        absl::StrSplit(parts[i], absl::MaxSplits("-----", 1));
    UC_RETURN_IF_ERROR(
        AddBlock(block.first, block.second.substr(0, block.second.find("-----END ")), objects));
  }
  return absl::OkStatus();
}

// Moves the key's certificate and its issuers out of `pool`. Returns nothing if no certificate has
// the key. Of several that have it, the one that lasts longest is taken.
std::vector<x509::Certificate> TakeChain(std::vector<x509::Certificate>& pool, EVP_PKEY* key) {
  std::ranges::stable_sort(pool, [](const x509::Certificate& a, const x509::Certificate& b) {
    return ASN1_TIME_compare(X509_get0_notAfter(a.get()), X509_get0_notAfter(b.get())) > 0;
  });
  std::vector<x509::Certificate> chain;
  const auto comes_next = [&](const x509::Certificate& one) {
    if (chain.empty()) return X509_check_private_key(one.get(), key) == 1;
    const auto is_same = [&](const auto& taken) { return X509_cmp(taken.get(), one.get()) == 0; };
    return X509_self_signed(one.get(), 0) != 1 && std::ranges::none_of(chain, is_same) &&
           X509_check_issued(one.get(), chain.back().get()) == X509_V_OK;
  };
  for (auto next = std::ranges::find_if(pool, comes_next); next != pool.end();
       next = std::ranges::find_if(pool, comes_next)) {
    chain.push_back(std::move(*next));
    pool.erase(next);
  }
  return chain;
}

absl::Status CheckServerLoads(const std::vector<x509::Certificate>& chain, EVP_PKEY* key) {
  if (EVP_PKEY_is_a(key, "RSA") != 1 && EVP_PKEY_is_a(key, "EC") != 1) {
    return absl::InvalidArgumentError(
        "browsers accept only RSA and ECDSA keys, and this is neither");
  }
  const x509::Owned<SSL_CTX, SSL_CTX_free> server(SSL_CTX_new(TLS_server_method()));
  if (server == nullptr) return absl::InternalError("OpenSSL cannot make a server");
  SSL_CTX_set_security_level(server.get(), kSecurityLevel);
  ERR_clear_error();
  bool loads = SSL_CTX_use_certificate(server.get(), chain.front().get()) == 1 &&
               SSL_CTX_use_PrivateKey(server.get(), key) == 1;
  for (size_t i = 1; loads && i < chain.size(); ++i) {
    loads = SSL_CTX_add1_chain_cert(server.get(), chain[i].get()) == 1;
  }
  if (loads) return absl::OkStatus();
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return absl::InvalidArgumentError(absl::StrCat(
      "OpenSSL refuses to serve the certificate (", reason == nullptr ? "no reason given" : reason,
      "); get one whose whole chain has keys of at least RSA 2048 or P-256, and no SHA-1"));
}

}  // namespace

absl::StatusOr<ChainAndKey> NormalizeBundle(const ChainAndKey& bundle) {
  // An error that stays in this thread's queue would be blamed on its next TLS call.
  const absl::Cleanup clear_errors = [] { ERR_clear_error(); };
  if (bundle.chain.size() + bundle.key.size() > kMaxBundleInputBytes) {
    return absl::InvalidArgumentError("the files are over the limit of 512 KiB");
  }
  PemObjects objects;
  UC_RETURN_IF_ERROR(AddBlocks(bundle.chain, objects));
  UC_RETURN_IF_ERROR(AddBlocks(bundle.key, objects));
  if (objects.certificates.empty()) {
    return absl::InvalidArgumentError(
        "there is no certificate (BEGIN CERTIFICATE); name its file too");
  }
  if (objects.keys.empty()) {
    return absl::InvalidArgumentError(
        "there is no private key (BEGIN PRIVATE KEY); name its file too");
  }
  EVP_PKEY* key = objects.keys.front().get();
  if (std::ranges::any_of(objects.keys,
                          [&](const auto& one) { return EVP_PKEY_eq(one.get(), key) != 1; })) {
    return absl::InvalidArgumentError(
        "there are several private keys; keep only the certificate's");
  }
  const std::vector<x509::Certificate> chain = TakeChain(objects.certificates, key);
  if (chain.empty()) {
    return absl::InvalidArgumentError(
        "the private key does not match the certificate; use the key that it was requested with");
  }
  UC_RETURN_IF_ERROR(CheckServerLoads(chain, key));
  ChainAndKey result = {.key = x509::ToPem(objects.keys.front())};
  for (const x509::Certificate& certificate : chain) result.chain += x509::ToPem(certificate);
  if (result.chain.size() + result.key.size() > kMaxBundleBytes) {
    return absl::InvalidArgumentError(
        "the chain and key are over the limit of 14 KiB; get a certificate with fewer names");
  }
  return result;
}

}  // namespace uc::tls
