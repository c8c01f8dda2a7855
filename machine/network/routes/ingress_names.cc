#include "machine/network/routes/ingress_names.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/crypto.h"

namespace uc::routes {
namespace {

constexpr size_t kPoolDigits = 24;

}  // namespace

std::string PoolName(const std::string& project, const std::string& service) {
  return absl::StrCat("x", Sha256Hex(absl::StrCat(project, "/", service)).substr(0, kPoolDigits),
                      kPoolZone);
}

bool IsPoolName(absl::string_view name) {
  return absl::ConsumeSuffix(&name, kPoolZone) && name.size() == 1 + kPoolDigits;
}

}  // namespace uc::routes
