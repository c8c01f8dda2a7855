// Random bytes, hashes and authenticated encryption, over OpenSSL.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

inline constexpr size_t kSealKeyBytes = 32;

// Returns bytes from the system's secure generator.
std::string RandomBytes(size_t count);

// Returns 128 random bits as 32 hex digits.
std::string RandomId();

std::string Sha256Hex(absl::string_view data);
std::string HmacSha256Hex(absl::string_view key, absl::string_view data);

// Derives a key for Seal, using scrypt with N = 2^`cost`, r = 8 and p = 1. The derivation needs
// 2^`cost` KiB of memory.
absl::StatusOr<std::string> DeriveKey(absl::string_view passphrase, absl::string_view salt,
                                      int cost);

// Encrypts with AES-256-GCM. The result can be unsealed only with the same key and `context`.
std::string Seal(absl::string_view key, absl::string_view context, absl::string_view plain);

// Decrypts the result of Seal. Returns DataLoss if `sealed` was changed, or was made with another
// key or context.
absl::StatusOr<std::string> Unseal(absl::string_view key, absl::string_view context,
                                   absl::string_view sealed);

}  // namespace uc
