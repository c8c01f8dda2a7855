#include "base/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

using Cipher = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

const unsigned char* InputBytes(absl::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* OutputBytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

// Runs `input` through GCM into `output`, and returns the cipher for its tag to be read or checked.
Cipher RunGcm(bool encrypt, absl::string_view key, absl::string_view nonce,
              absl::string_view context, absl::string_view input, std::string& output) {
  UC_CHECK(key.size() == kSealKeyBytes);
  // The algorithm is fetched once, because that takes longer than encrypting a small value.
  static const EVP_CIPHER* const kAlgorithm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  Cipher cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  output.resize(input.size());
  int length = 0;
  UC_CHECK(EVP_CipherInit_ex(cipher.get(), kAlgorithm, nullptr, InputBytes(key), InputBytes(nonce),
                             encrypt ? 1 : 0) == 1);
  UC_CHECK(context.empty() || EVP_CipherUpdate(cipher.get(), nullptr, &length, InputBytes(context),
                                               static_cast<int>(context.size())) == 1);
  UC_CHECK(input.empty() ||
           EVP_CipherUpdate(cipher.get(), OutputBytes(output), &length, InputBytes(input),
                            static_cast<int>(input.size())) == 1);
  return cipher;
}

}  // namespace

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  UC_CHECK(RAND_bytes(OutputBytes(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

std::string RandomId() { return absl::BytesToHexString(RandomBytes(16)); }

std::string Sha256Hex(absl::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(InputBytes(data), data.size(), OutputBytes(digest));
  return absl::BytesToHexString(digest);
}

std::string HmacSha256Hex(absl::string_view key, absl::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  UC_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), InputBytes(data),
                data.size(), OutputBytes(digest), nullptr) != nullptr);
  return absl::BytesToHexString(digest);
}

absl::StatusOr<std::string> DeriveKey(absl::string_view passphrase, absl::string_view salt,
                                      int cost) {
  const uint64_t blocks = uint64_t{1} << cost;
  const uint64_t max_memory = (blocks + 1024) * 1024;
  std::string key(kSealKeyBytes, '\0');
  if (EVP_PBE_scrypt(passphrase.data(), passphrase.size(), InputBytes(salt), salt.size(), blocks, 8,
                     1, max_memory, OutputBytes(key), key.size()) != 1) {
    return absl::ResourceExhaustedError("there is too little memory to derive the key");
  }
  return key;
}

std::string Seal(absl::string_view key, absl::string_view context, absl::string_view plain) {
  const std::string nonce = RandomBytes(kNonceBytes);
  std::string encrypted;
  const Cipher cipher = RunGcm(/*encrypt=*/true, key, nonce, context, plain, encrypted);
  std::string tag(kTagBytes, '\0');
  int length = 0;
  UC_CHECK(EVP_CipherFinal_ex(cipher.get(), OutputBytes(tag), &length) == 1);
  UC_CHECK(EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) == 1);
  return absl::StrCat(nonce, tag, encrypted);
}

absl::StatusOr<std::string> Unseal(absl::string_view key, absl::string_view context,
                                   absl::string_view sealed) {
  if (sealed.size() < kNonceBytes + kTagBytes) return absl::DataLossError("truncated ciphertext");
  std::string tag(sealed.substr(kNonceBytes, kTagBytes));
  std::string plain;
  const Cipher cipher = RunGcm(/*encrypt=*/false, key, sealed.substr(0, kNonceBytes), context,
                               sealed.substr(kNonceBytes + kTagBytes), plain);
  int length = 0;
  if (EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()) != 1 ||
      EVP_CipherFinal_ex(cipher.get(), OutputBytes(tag), &length) != 1) {
    return absl::DataLossError("cannot be decrypted: damaged, or sealed with another key");
  }
  return plain;
}

}  // namespace uc
