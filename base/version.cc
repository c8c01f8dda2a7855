#include "base/version.h"

namespace uc {

absl::string_view Version() { return UC_VERSION; }

}  // namespace uc
