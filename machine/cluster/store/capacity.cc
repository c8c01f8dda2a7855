#include "machine/cluster/store/capacity.h"

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"

namespace uc::store {
namespace {

constexpr int64_t kSmallGrowthBytes = 64 << 10;
constexpr int64_t kSmallGrowthLimitBytes = 3 * kStoreLimitBytes;

}  // namespace

int64_t GrowthOf(const ClusterView& view, const Transaction& writes) {
  int64_t growth = 0;
  std::set<std::string> replaced;
  for (const Transaction::Delete& deletion : writes.deletes) replaced.insert(deletion.key);
  for (const Transaction::Put& put : writes.puts) {
    replaced.insert(put.key);
    growth += std::ssize(put.key) + std::ssize(put.value);
  }
  for (const std::string& key : replaced) {
    if (const auto size = view.sizes.find(key); size != view.sizes.end()) growth -= size->second;
  }
  return growth;
}

absl::Status CheckCapacity(const ClusterView& view, int64_t growth) {
  const int64_t limit = growth <= kSmallGrowthBytes ? kSmallGrowthLimitBytes : kStoreLimitBytes;
  if (growth <= 0 || view.stored_bytes + growth <= limit) return absl::OkStatus();
  const bool keeps_history = view.settings.Get("").policy().revisions_kept() != 1;
  return absl::ResourceExhaustedError(absl::StrCat(
      "the cluster's store is full: it holds ", FormatBytes(view.stored_bytes), " of ",
      FormatBytes(kStoreLimitBytes), ", and this change needs ", FormatBytes(growth),
      " more. Nothing was changed.\n",
      keeps_history ? "To make room, keep fewer revisions: uc cluster set --keep-revisions 1"
                    : "To make room, put large files into images, remove secrets, or remove a "
                      "project: uc down"));
}

}  // namespace uc::store
