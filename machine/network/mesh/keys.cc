#include "machine/network/mesh/keys.h"

#include <openssl/evp.h>

#include <memory>

#include "absl/strings/escaping.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc::mesh {

KeyPair GenerateKeyPair() {
  // The secret is clamped as X25519 prescribes, so that WireGuard reports back exactly the same
  // key.
  std::string secret = RandomBytes(kKeyBytes);
  secret.front() = static_cast<char>(secret.front() & 0xf8);
  secret.back() = static_cast<char>((secret.back() & 0x7f) | 0x40);

  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr,
                                   reinterpret_cast<const uint8_t*>(secret.data()), secret.size()),
      &EVP_PKEY_free);
  std::string point(kKeyBytes, '\0');
  size_t size = point.size();
  UC_CHECK(key != nullptr && EVP_PKEY_get_raw_public_key(
                                 key.get(), reinterpret_cast<uint8_t*>(point.data()), &size) == 1);
  return {.private_key = absl::Base64Escape(secret), .public_key = absl::Base64Escape(point)};
}

}  // namespace uc::mesh
