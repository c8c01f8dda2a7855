#include "base/sha256.h"

#include <openssl/evp.h>

#include "absl/strings/escaping.h"
#include "base/status.h"

namespace uc {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  UC_CHECK(context_ != nullptr && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Sha256::Add(absl::string_view data) {
  UC_CHECK(EVP_DigestUpdate(context_.get(), data.data(), data.size()) == 1);
}

std::string Sha256::Finish() {
  unsigned char hash[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  UC_CHECK(EVP_DigestFinal_ex(context_.get(), hash, &size) == 1);
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash), size});
}

std::array<unsigned char, 32> Sha256Bytes(absl::string_view data) {
  // With EVP_sha256(), OpenSSL would look the algorithm up at each call.
  static const EVP_MD* const kAlgorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, 32> hash = {};
  UC_CHECK(EVP_Digest(data.data(), data.size(), hash.data(), nullptr, kAlgorithm, nullptr) == 1);
  return hash;
}

}  // namespace uc
