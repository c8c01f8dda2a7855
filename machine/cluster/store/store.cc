#include "machine/cluster/store/store.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace uc::store {

bool IsUnder(const std::string& key, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const std::string& one) { return key.starts_with(one); });
}

absl::StatusOr<int64_t> CommitInBatches(Store& store, Transaction writes) {
  Transaction batch = {.guards = writes.guards};
  size_t bytes = 0;
  int64_t revision = 0;
  const auto flush = [&]() -> absl::Status {
    if (batch.puts.empty() && batch.deletes.empty()) return absl::OkStatus();
    bytes = 0;
    UC_ASSIGN_OR_RETURN(revision, store.Commit(std::exchange(batch, {.guards = writes.guards})));
    return absl::OkStatus();
  };
  for (Transaction::Delete& deletion : writes.deletes) {
    if (batch.deletes.size() == Transaction::kMaxWrites) UC_RETURN_IF_ERROR(flush());
    batch.deletes.push_back(std::move(deletion));
  }
  UC_RETURN_IF_ERROR(flush());
  for (Transaction::Put& put : writes.puts) {
    const size_t size = put.key.size() + put.value.size();
    if (batch.puts.size() == Transaction::kMaxWrites || bytes + size > Transaction::kMaxBytes) {
      UC_RETURN_IF_ERROR(flush());
    }
    bytes += size;
    batch.puts.push_back(std::move(put));
  }
  UC_RETURN_IF_ERROR(flush());
  return revision;
}

}  // namespace uc::store
