#pragma once

#include <cstddef>
#include <string>

namespace uc::mesh {

inline constexpr size_t kKeyBytes = 32;

// A WireGuard key pair. Both keys are in base64.
struct KeyPair {
  std::string private_key;
  std::string public_key;
};

KeyPair GenerateKeyPair();

}  // namespace uc::mesh
