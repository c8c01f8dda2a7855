#include "machine/cluster/store/store.h"

#include <utility>

#include "base/status.h"

namespace uc::store {

absl::Status CommitInBatches(Store& store, Transaction writes) {
  Transaction batch = {.guards = writes.guards};
  size_t bytes = 0;
  const auto flush = [&] {
    if (batch.puts.empty() && batch.deletes.empty()) return absl::OkStatus();
    bytes = 0;
    return store.Commit(std::exchange(batch, {.guards = writes.guards})).status();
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
  return flush();
}

}  // namespace uc::store
