#include "proto/store_parts.h"

#include "base/status.h"

namespace uc {

absl::Status SendInParts(const v1::StoreCopy& copy,
                         absl::FunctionRef<absl::Status(v1::StoreCopy& part)> send) {
  constexpr size_t kPartBytes = 1 << 20;
  v1::StoreCopy part;
  part.set_revision(copy.revision());
  size_t bytes = 0;
  for (const auto& [key, value] : copy.entries()) {
    if (bytes > 0 && bytes + value.size() > kPartBytes) {
      UC_RETURN_IF_ERROR(send(part));
      part.Clear();
      bytes = 0;
    }
    (*part.mutable_entries())[key] = value;
    bytes += key.size() + value.size();
  }
  return send(part);
}

}  // namespace uc
