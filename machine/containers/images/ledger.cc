#include "machine/containers/images/ledger.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/log.h"

namespace uc {
namespace {

constexpr char kLedgerPrefix[] = "images/";
constexpr absl::Duration kLongestLoan = absl::Hours(1);

}  // namespace

ImageLedger::ImageLedger(Database& database) : database_(database) {
  const absl::StatusOr<Records> loaded = database.LoadAll<v1::LocalImageRecord>(kLedgerPrefix);
  LogIfError("reading the list of images", loaded.status());
  records_ = loaded.value_or(Records());
}

ImageLedger::Records ImageLedger::records() const {
  const absl::MutexLock lock(&mutex_);
  return records_;
}

void ImageLedger::Add(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  records_.try_emplace(id);
}

void ImageLedger::Edit(const std::string& id,
                       const std::function<void(v1::LocalImageRecord&)>& edit) {
  const absl::MutexLock lock(&mutex_);
  const auto found = records_.find(id);
  if (found == records_.end()) return;
  const std::string before = found->second.SerializeAsString();
  edit(found->second);
  if (found->second.SerializeAsString() == before) return;
  LogIfError("noting an image", database_.Save(kLedgerPrefix + id, found->second));
}

void ImageLedger::Forget(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  if (records_.erase(id) > 0) LogIfError("noting an image", database_.Delete(kLedgerPrefix + id));
}

void ImageLedger::Lend(const std::string& id) {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(&mutex_);
  std::erase_if(loans_, [&](const auto& loan) { return loan.second <= now; });
  loans_.emplace(id, now + kLongestLoan);
}

void ImageLedger::GiveBack(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  const auto [oldest, end] = loans_.equal_range(id);
  if (oldest != end) loans_.erase(oldest);
}

bool ImageLedger::IsLent(const std::string& id) const {
  const absl::MutexLock lock(&mutex_);
  const auto [oldest, end] = loans_.equal_range(id);
  return std::any_of(oldest, end, [](const auto& loan) { return loan.second > absl::Now(); });
}

}  // namespace uc
