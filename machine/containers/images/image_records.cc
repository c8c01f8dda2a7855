#include "machine/containers/images/image_records.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace uc::images {
namespace {

constexpr char kImageRecordPrefix[] = "images/";
constexpr absl::Duration kMaxProtectionTime = absl::Hours(1);

}  // namespace

ImageRecords::ImageRecords(sqlite::Database& database, std::function<absl::Time()> now)
    : database_(database), now_(std::move(now)) {
  const absl::StatusOr<ById> loaded = database.LoadAll<v1::LocalImageRecord>(kImageRecordPrefix);
  LogIfError("reading the list of images", loaded.status());
  records_ = loaded.value_or(ById());
}

ImageRecords::ById ImageRecords::All() const {
  const absl::MutexLock lock(&mutex_);
  return records_;
}

void ImageRecords::Add(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  records_.try_emplace(id);
}

void ImageRecords::Edit(const std::string& id,
                        const std::function<void(v1::LocalImageRecord&)>& edit) {
  const absl::MutexLock lock(&mutex_);
  const auto found = records_.find(id);
  if (found == records_.end()) return;
  const std::string before = found->second.SerializeAsString();
  edit(found->second);
  if (found->second.SerializeAsString() == before) return;
  LogIfError("saving the record of an image",
             database_.Save(kImageRecordPrefix + id, found->second));
}

void ImageRecords::Forget(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  if (records_.erase(id) > 0)
    LogIfError("saving the record of an image", database_.Delete(kImageRecordPrefix + id));
}

void ImageRecords::Protect(const std::string& id) {
  const absl::Time now = now_();
  const absl::MutexLock lock(&mutex_);
  std::erase_if(protections_, [&](const auto& protection) { return protection.second <= now; });
  protections_.emplace(id, now + kMaxProtectionTime);
}

void ImageRecords::Unprotect(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  const auto [oldest, end] = protections_.equal_range(id);
  if (oldest != end) protections_.erase(oldest);
}

bool ImageRecords::IsProtected(const std::string& id) const {
  const absl::MutexLock lock(&mutex_);
  const auto [oldest, end] = protections_.equal_range(id);
  return std::any_of(oldest, end,
                     [this](const auto& protection) { return protection.second > now_(); });
}

}  // namespace uc::images
