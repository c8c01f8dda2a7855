// SHA-256 of bytes that arrive in pieces, and of many small inputs.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

struct evp_md_ctx_st;

namespace uc {

// Gives the same result as Sha256Hex of all the pieces together. Not thread-safe.
class Sha256 {
 public:
  Sha256();

  void Add(absl::string_view data);
  // Returns the hash in hex. Nothing may be added afterwards.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Returns the hash itself and not its hex digits. For a short input it costs less than Sha256Hex.
std::array<unsigned char, 32> Sha256Bytes(absl::string_view data);

}  // namespace uc
