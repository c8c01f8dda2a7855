// `uc volume move` takes a volume, and the services that use it, to another machine.
#include "resolver/validate.h"
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct VolumeMoveFlags {
  v1::MoveVolumeRequest request;
  bool leave_stopped = false;
};

std::string FormatMove(const v1::MovePlan& plan) {
  const std::string services = absl::StrJoin(plan.services(), ", ");
  if (plan.volumes().empty()) {
    return absl::StrCat("The volume is on ", plan.to(), " already.\n",
                        services.empty() ? "" : "Run " + services + " there.\n");
  }
  return absl::StrCat(
      "Move ", absl::StrJoin(plan.volumes(), ", "), " from ", plan.from(), " to ", plan.to(), ".\n",
      services.empty() ? ""
                       : "Down once the data is copied, for the last changes: " + services + ".\n");
}

Json MoveJson(const v1::MovePlan& plan, const std::optional<v1::MoveResult>& result) {
  return {{"from", plan.from()},
          {"to", plan.to()},
          {"volumes", ArrayOf(plan.volumes())},
          {"services", ArrayOf(plan.services())},
          {"warnings", ArrayOf(plan.warnings())},
          {"result", result ? Json{{"kept", ObjectOf(result->kept())},
                                   {"problems", ArrayOf(result->problems())}}
                            : Json()}};
}

void ShowMove(Session& session, const v1::MovePlan& plan, const v1::MoveResult& result) {
  std::string text;
  for (const auto& [volume, kept] : std::map(result.kept().begin(), result.kept().end())) {
    absl::StrAppend(&text, "Moved ", volume, " to ", plan.to(), ". ", plan.from(),
                    " keeps the old data until you run: uc volume rm ", kept, "\n");
  }
  session.Print(MoveJson(plan, result), PrintableLines(text));
  for (const std::string& problem : result.problems())
    session.Warn("services are still down in " + problem);
}

absl::StatusOr<ExitCode> RunVolumeMove(Session& session, const VolumeMoveFlags& flags) {
  v1::MoveVolumeRequest request = flags.request;
  request.set_leave_stopped(flags.leave_stopped);
  UC_RETURN_IF_ERROR(ValidateVolumeName(request.volume()));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::MovePlan plan;
  const auto follow = [&](const v1::MoveEvent& event) {
    if (event.has_plan()) plan = event.plan();
    if (event.has_progress()) session.Progress(event.progress());
  };
  request.set_dry_run(true);
  UC_RETURN_IF_ERROR(Volumes(*client).Move(request, follow, session.cancellation()).status());
  const bool json = session.json();
  (json ? session.err() : session.out()) << PrintableLines(FormatMove(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) {
    session.PrintJson(MoveJson(plan, std::nullopt));
    return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));

  request.set_dry_run(false);
  plan.Clear();
  const absl::StatusOr<v1::MoveResult> result =
      Volumes(*client).Move(request, follow, session.cancellation());
  // A move that has not sent its plan has changed nothing.
  if (!result.ok() && plan.to().empty()) return result.status();
  if (!result.ok()) {
    return session.PartlyDone(absl::StrCat(
        result.status().message(), "\nThe move did not finish. To finish it: uc volume move ",
        request.volume(), " ", plan.to()));
  }
  ShowMove(session, plan, *result);
  return result->problems().empty() ? kDone : kUnfinished;
}

}  // namespace

void DeclareVolumeMove(Syntax parent) {
  auto [command, flags] =
      parent.Command("move", "Take a volume and its services to another machine", RunVolumeMove);
  command.Examples({"uc volume move shop_data m2"});
  command.Name("VOLUME", "", *flags.request.mutable_volume(), "Its name").Required();
  command.Name("MACHINE", "", *flags.request.mutable_machine(), "Where it is to go").Required();
  command.Flag("--leave-stopped", flags.leave_stopped,
               "Move even if a service may not run there; it stays stopped until its next deploy");
  command.PlanFlags();
}

}  // namespace uc::cli
