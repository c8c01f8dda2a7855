#include "machine/cluster/store/etcd/pager.h"

#include <algorithm>
#include <vector>

#include "machine/cluster/store/view.h"

namespace uc::store {
namespace {

constexpr size_t kPageBytes = 8 << 20;
// The key limit for tables whose values may be megabytes each. Even a page that holds only such
// values must fit into one message.
constexpr int kMaxBulkyKeys = 16;

}  // namespace

Pager::Page Pager::Next() const {
  // The prefixes must be listed in key order.
  for (const std::string& bulky :
       std::vector<std::string>{keys::kFiles, keys::kSecrets, keys::kSpecs}) {
    if (next_key_ < bulky) return {next_key_, bulky, limit_};
    const std::string end = bulky + "\xff";
    if (next_key_ < end) return {next_key_, end, std::min(limit_, kMaxBulkyKeys)};
  }
  return {next_key_, "", limit_};
}

void Pager::Advance(const std::string& last_key, size_t largest_value_bytes, bool more) {
  const Page page = Next();
  if (!more) {
    next_key_ = page.end_key;
    done_ = page.end_key.empty();
    limit_ = kMaxKeys;
    return;
  }
  next_key_ = last_key + '\0';
  const size_t fitting = kPageBytes / std::max<size_t>(largest_value_bytes, 1);
  limit_ = static_cast<int>(std::clamp<size_t>(fitting, 1, std::min(2 * page.limit, kMaxKeys)));
}

bool Pager::Shrink() {
  const int tried = Next().limit;
  limit_ = std::max(tried / 8, 1);
  return tried > 1;
}

}  // namespace uc::store
