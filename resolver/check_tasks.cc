// Checks a spec's triggers and its backup options.
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/checks.h"
#include "resolver/cron.h"

namespace uc::checks {
namespace {

constexpr size_t kMaxSchedules = 10;
constexpr int kMaxKeptBackups = 1000;

absl::Status CheckTimeLimit(absl::string_view field, const google::protobuf::Duration& limit) {
  UC_RETURN_IF_ERROR(CheckDuration(field, limit));
  return FromProto(limit) >= absl::Seconds(1) ? absl::OkStatus()
                                              : Invalid(field, ": must be at least 1s");
}

}  // namespace

absl::Status CheckSchedule(absl::string_view field, const v1::Schedule& schedule) {
  if (!v1::Schedule::Concurrency_IsValid(schedule.concurrency()) ||
      !v1::Schedule::MissedFires_IsValid(schedule.missed_fires()))
    return Invalid(field, ": unknown concurrency or missed_fires");
  return Annotate(Cron::Parse(schedule).status(), field);
}

absl::Status CheckRetention(absl::string_view field, const v1::Retention& keep) {
  for (const uint32_t count : {keep.daily(), keep.weekly(), keep.monthly()})
    UC_RETURN_IF_ERROR(CheckRange(field, count, 0, kMaxKeptBackups));
  if (keep.daily() + keep.weekly() + keep.monthly() > 0) return absl::OkStatus();
  return Invalid(field, ": would keep no backup; keep at least one day, week or month");
}

absl::Status CheckTriggers(const v1::ServiceSpec& spec) {
  if (!spec.has_triggers()) return absl::OkStatus();
  const v1::Triggers& triggers = spec.triggers();
  if (spec.mode() != v1::ServiceSpec::MODE_REPLICATED || !spec.has_replicas() ||
      spec.replicas() != 0)
    return Invalid("replicas: a job with triggers has none; start a run with: uc job run");
  if (!spec.ports().empty() || !spec.caddyfile().empty())
    return Invalid("ports: a job cannot publish any");
  UC_RETURN_IF_ERROR(CheckCount("triggers.schedule", triggers.schedules_size(), kMaxSchedules));
  for (const v1::Schedule& schedule : triggers.schedules())
    UC_RETURN_IF_ERROR(CheckSchedule("triggers.schedule", schedule));
  return triggers.has_timeout() ? CheckTimeLimit("x-timeout", triggers.timeout())
                                : absl::OkStatus();
}

absl::Status CheckBackupOptions(const v1::BackupOptions& backup) {
  UC_RETURN_IF_ERROR(CheckTexts("x-backup.dump", backup.dump().values()));
  UC_RETURN_IF_ERROR(CheckTexts("x-backup.restore", backup.restore().values()));
  UC_RETURN_IF_ERROR(CheckTexts("x-backup.check", backup.check().values()));
  if (backup.dump().values().empty() != backup.restore().values().empty())
    return Invalid("x-backup: `dump` and `restore` go together; give both, or neither");
  if (backup.has_start() && !backup.start() && (backup.has_dump() || backup.has_check()))
    return Invalid("x-backup.start: `dump` and `check` need the service to be started");
  UC_RETURN_IF_ERROR(CheckCount("x-backup.exclude", backup.exclude_size()));
  for (const std::string& target : backup.exclude())
    UC_RETURN_IF_ERROR(CheckAbsolutePath("x-backup.exclude", target));
  if (backup.has_schedule())
    UC_RETURN_IF_ERROR(CheckSchedule("x-backup.schedule", backup.schedule()));
  if (backup.has_keep()) UC_RETURN_IF_ERROR(CheckRetention("x-backup.keep", backup.keep()));
  return backup.has_max_pause() ? CheckTimeLimit("x-backup.max_pause", backup.max_pause())
                                : absl::OkStatus();
}

}  // namespace uc::checks
