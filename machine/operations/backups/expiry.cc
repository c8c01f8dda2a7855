#include "machine/operations/backups/expiry.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/operations/backups/backup_settings.h"
#include "proto/convert.h"

namespace uc::backups {
namespace {

constexpr absl::Duration kAllKeptFor = absl::Hours(48);
constexpr absl::Duration kDraftsKeptFor = absl::Hours(12);
constexpr size_t kIdsPerCommand = 1000;

// The machines that have a kept snapshot, in each period that is kept.
using Periods = std::map<absl::CivilDay, std::set<std::string>>;

}  // namespace

std::vector<std::string> ExpiredSnapshots(const std::vector<v1::Snapshot>& snapshots,
                                          const std::string& cluster_id, const RetentionOf& keep_of,
                                          absl::Time now) {
  struct Kept {
    std::set<std::string> machines;
    std::array<Periods, 3> periods;
  };
  std::map<Owner, Kept> kept;
  std::vector<std::string> expired;
  for (size_t left = snapshots.size(); left > 0; --left) {
    const v1::Snapshot& snapshot = snapshots[left - 1];
    const absl::Time time = FromProto(snapshot.time());
    if (snapshot.cluster_id() != cluster_id) continue;
    if (snapshot.kind() == v1::Snapshot::KIND_DRAFT) {
      if (now - time > kDraftsKeptFor) expired.push_back(snapshot.id());
      continue;
    }
    const Owner owner(snapshot.project(), snapshot.service());
    const std::optional<v1::Retention> wanted = keep_of(snapshot);
    if (!wanted) continue;
    const v1::Retention& keep = *wanted;
    const absl::CivilDay day = absl::ToCivilDay(time, absl::UTCTimeZone());
    const std::array<std::pair<absl::CivilDay, uint32_t>, 3> rules = {
        {{day, keep.daily()},
         {absl::PrevWeekday(day + 1, absl::Weekday::monday), keep.weekly()},
         {absl::CivilMonth(day), keep.monthly()}}};
    bool stays = kept[owner].machines.insert(snapshot.machine()).second || now - time < kAllKeptFor;
    for (size_t rule = 0; rule < rules.size(); ++rule) {
      Periods& periods = kept[owner].periods[rule];
      const auto& [period, count] = rules[rule];
      if (periods.contains(period) || periods.size() < count)
        stays = periods[period].insert(snapshot.machine()).second || stays;
    }
    if (!stays) expired.push_back(snapshot.id());
  }
  return expired;
}

absl::Status Forget(const Restic& restic, const std::vector<std::string>& ids,
                    const Cancellation& cancellation) {
  for (size_t first = 0; first < ids.size(); first += kIdsPerCommand) {
    Restic::Call call = {.arguments = {"forget", "--"}};
    for (size_t at = first; at < std::min(ids.size(), first + kIdsPerCommand); ++at)
      call.arguments.push_back(ids[at]);
    UC_RETURN_IF_ERROR(RetryWhileLocked(
        restic, [&] { return restic.Run(call).status(); }, cancellation));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Prune(const Host& host, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, cancellation));
  UC_ASSIGN_OR_RETURN(const std::vector<v1::Snapshot> snapshots, restic->ListSnapshots());
  const std::vector<std::string> expired = host.mirror.Read([&](const store::ClusterView& view) {
    const v1::Retention usual = Summarize(view).keep();
    const auto keep_of = [&](const v1::Snapshot& one) -> std::optional<v1::Retention> {
      const v1::ServiceSpec* spec = CommittedSpec(view, one.project(), one.service());
      // Nothing says any more what a service that is gone had asked to keep.
      if (spec == nullptr && !one.image().empty()) return std::nullopt;
      return spec != nullptr && spec->backup().has_keep() ? spec->backup().keep() : usual;
    };
    return ExpiredSnapshots(snapshots, view.settings.Get("").id(), keep_of, absl::Now());
  });
  UC_RETURN_IF_ERROR(Forget(*restic, expired, cancellation));
  UC_RETURN_IF_ERROR(RetryWhileLocked(
      *restic,
      [&] {
        return restic->Run({.arguments = {"prune", "--quiet"}}).status();
      },
      cancellation));
  return absl::StrCat("removed ", expired.size(), " of ", snapshots.size(), " snapshots");
}

}  // namespace uc::backups
