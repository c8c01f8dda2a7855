// `uc backup set` turns the nightly backups on or off.
#include "client/backups.h"
#include "resolver/cron.h"
#include "tools/uc/commands/backup/repository_flags.h"

namespace uc::cli {
namespace {

struct BackupSetFlags {
  std::string to;
  RepositoryFlags repository;
  std::string schedule;
  std::string timezone;
  std::optional<uint32_t> daily;
  std::optional<uint32_t> weekly;
  std::optional<uint32_t> monthly;
  bool off = false;
};

absl::StatusOr<v1::SetBackupsRequest> SetRequestOf(Session& session, const BackupSetFlags& flags) {
  v1::SetBackupsRequest request;
  v1::BackupSettings& settings = *request.mutable_settings();
  if (!flags.to.empty()) {
    UC_ASSIGN_OR_RETURN(*settings.mutable_repository(),
                        RepositoryOf(session, flags.to, flags.repository));
  } else if (!flags.repository.empty()) {
    return absl::InvalidArgumentError("to change the credentials, give --to as well");
  }
  if (!flags.schedule.empty()) {
    settings.mutable_schedule()->set_cron(flags.schedule);
    settings.mutable_schedule()->set_timezone(flags.timezone);
    UC_RETURN_IF_ERROR(Annotate(Cron::Parse(settings.schedule()).status(), "--schedule"));
  } else if (!flags.timezone.empty()) {
    return absl::InvalidArgumentError("--timezone needs --schedule");
  }
  if (flags.daily || flags.weekly || flags.monthly) {
    // Leaving one out must not delete its backups.
    if (!(flags.daily && flags.weekly && flags.monthly))
      return absl::InvalidArgumentError(
          "give all of --keep-daily, --keep-weekly and --keep-monthly");
    settings.mutable_keep()->set_daily(*flags.daily);
    settings.mutable_keep()->set_weekly(*flags.weekly);
    settings.mutable_keep()->set_monthly(*flags.monthly);
  }
  if (flags.off == (settings.ByteSizeLong() > 0))
    return absl::InvalidArgumentError(
        "give --to REPOSITORY --password-file FILE, another setting, or --off alone");
  request.set_off(flags.off);
  return request;
}

absl::StatusOr<ExitCode> RunBackupSet(Session& session, const BackupSetFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::SetBackupsRequest request, SetRequestOf(session, flags));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::BackupSummary now,
                      Backups(*client).Set(request, session.cancellation()));
  const v1::Retention& keep = now.keep();
  std::string text = absl::StrCat(
      "Backups go to ", now.repository(), now.created() ? ", which is new" : "",
      ".\nSchedule: ", FormatSchedule(now.schedule()),
      now.schedule().timezone().empty() ? " UTC" : "", ". Kept: ", Count(keep.daily(), "day"), ", ",
      Count(keep.weekly(), "week"), " and ", Count(keep.monthly(), "month"), ".\n");
  if (!flags.to.empty()) {
    text +=
        "Keep the password outside the cluster: nothing can be restored without it.\n"
        "To make the first backup: uc backup now\n";
  }
  session.Print(
      {{"repository", now.repository()},
       {"created", now.created()},
       {"schedule", {{"cron", now.schedule().cron()}, {"timezone", now.schedule().timezone()}}},
       {"keep", {{"daily", keep.daily()}, {"weekly", keep.weekly()}, {"monthly", keep.monthly()}}}},
      flags.off ? "Backups are off. The repository stays as it is.\n" : text);
  return kDone;
}

}  // namespace

void DeclareBackupSet(Syntax parent) {
  auto [command, flags] = parent.Command("set", "Say where the backups go, and when", RunBackupSet);
  command.Examples({"uc backup set --to s3:s3.example.com/bucket --password-file password.txt"});
  command.Name("--to", "REPOSITORY", flags.to, "s3:HOST/BUCKET or sftp:USER@HOST:PATH");
  DeclareRepositoryFlags(command, flags.repository);
  command.Name("--schedule", "CRON", flags.schedule, "When to back up (default \"0 3 * * *\")");
  command.Name("--timezone", "ZONE", flags.timezone, "The schedule's time zone (default UTC)");
  command.Number("--keep-daily", flags.daily, "Keep the last backup of this many days (default 7)");
  command.Number("--keep-weekly", flags.weekly, "And of this many weeks (default 4)");
  command.Number("--keep-monthly", flags.monthly, "And of this many months (default 6)");
  command.Flag("--off", flags.off, "Stop the backups, and forget the credentials");
  command.Yes();
  command.Format();
}

}  // namespace uc::cli
