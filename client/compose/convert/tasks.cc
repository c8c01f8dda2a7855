#include "client/compose/convert/tasks.h"

#include <algorithm>

#include "client/compose/convert/assign.h"
#include "resolver/cron.h"
#include "resolver/quote.h"
#include "resolver/traits.h"

namespace uc::compose {
namespace {

v1::Schedule ScheduleOf(const Field& field) {
  v1::Schedule schedule;
  schedule.set_cron(field->At("cron").text);
  schedule.set_timezone(field->At("timezone").text);
  if (field->At("concurrency").text == "queue")
    schedule.set_concurrency(v1::Schedule::CONCURRENCY_QUEUE);
  if (field->At("missed_fires").text == "skip")
    schedule.set_missed_fires(v1::Schedule::MISSED_FIRES_SKIP);
  if (const absl::Status valid = Cron::Parse(schedule).status(); !valid.ok())
    field.Error(valid.message());
  return schedule;
}

}  // namespace

void ReadTriggers(const Field& field, ServiceDraft& service) {
  service.spec.set_mode(v1::ServiceSpec::MODE_REPLICATED);
  service.spec.set_replicas(0);
  v1::Triggers& triggers = *service.spec.mutable_triggers();
  triggers.set_manual(field->At("manual").text != "false");
  for (const Field& item : field.At("schedule").Items())
    *triggers.add_schedules() = ScheduleOf(item);
  if (triggers.schedules().empty() && !field->At("manual").IsTrue())
    field.Error("nothing starts the job; write `manual: true`, or `schedule: [\"0 3 * * *\"]`");
}

void ReadBackup(const Field& field, ServiceDraft& service) {
  v1::BackupOptions& backup = *service.spec.mutable_backup();
  backup.set_enabled(field->At("enabled").text != "false");
  for (const char* key : {"dump", "restore", "check", "max_pause", "start"}) {
    if (field->Has(key)) Assign(field.At(key), key, backup);
  }
  if (field->Has("schedule")) *backup.mutable_schedule() = ScheduleOf(field.At("schedule"));
  for (const auto& [key, count] : field->At("keep").entries) {
    if (field->At("keep").Has(key) && !key.starts_with("x-"))
      Assign(field.At("keep").At(key), key, *backup.mutable_keep());
  }
  for (const Field& item : field.At("exclude").Items()) {
    backup.add_exclude(CleanPath(item->text));
    if (std::ranges::none_of(service.container().mounts(), [&](const v1::Mount& mount) {
          return CleanPath(mount.target()) == CleanPath(item->text);
        }))
      item.Error("nothing is mounted at ", QuoteInput(item->text), "; name the target of a volume");
  }
}

}  // namespace uc::compose
