#include "tests/sim/world.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::sim {

void World::After(absl::Duration delay, std::function<void()> action) {
  events_.emplace(now_ + std::max(delay, absl::ZeroDuration()), std::move(action));
}

bool World::RunNext() {
  if (events_.empty()) return false;
  auto event = events_.extract(events_.begin());
  now_ = event.key();
  event.mapped()();
  return true;
}

absl::Status World::Commit(const store::Transaction& transaction) {
  for (const store::Transaction::Guard& guard : transaction.guards) {
    const auto found = keys_.find(guard.key);
    const Revisions revisions = found == keys_.end() ? Revisions() : found->second;
    const bool created = guard.kind == store::Transaction::Guard::kCreatedAt;
    if (guard.revision != (created ? revisions.created : revisions.changed))
      return absl::AbortedError("a guard did not hold");
  }
  const int64_t revision = ++view_.revision;
  for (const store::Transaction::Delete& deletion : transaction.deletes) {
    for (auto key = keys_.lower_bound(deletion.key);
         key != keys_.end() && (deletion.prefix ? absl::StartsWith(key->first, deletion.key)
                                                : key->first == deletion.key);
         key = keys_.erase(key)) {
      UC_CHECK(view_.Apply({key->first}, codec).ok());
    }
  }
  for (const store::Transaction::Put& put : transaction.puts) {
    Revisions& revisions = keys_[put.key];
    if (revisions.changed == revision) ReportViolation("a transaction writes twice to " + put.key);
    revisions = {revisions.created == 0 ? revision : revisions.created, revision};
    UC_CHECK(view_.Apply({put.key, put.value, revisions.created, revision}, codec).ok());
  }
  return absl::OkStatus();
}

void World::Delete(const std::string& key) { UC_CHECK(Commit({.deletes = {{key}}}).ok()); }

void World::ReportViolation(const std::string& what) {
  if (violation_.empty())
    violation_ = absl::StrCat(what, " (at ", absl::FormatDuration(now_ - absl::UnixEpoch()), ")");
}

}  // namespace uc::sim
