// machine cordon, uncordon and drain.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/upkeep.h"
#include "proto/convert.h"
#include "tools/uc/commands.h"
#include "tools/uc/drain.h"
#include "tools/uc/output/json.h"

namespace uc::cli {
namespace {

using Entries = google::protobuf::RepeatedPtrField<v1::DrainReport::Entry>;

struct CordonCommand {
  std::string machine;
  std::string reason;
};

struct UncordonCommand {
  std::string machine;
};

struct DrainCommand {
  std::string machine;
  std::string reason;
  bool move_volumes = false;
  bool leave_replicas = false;
  std::optional<absl::Duration> timeout;
};

std::string SubjectOf(const v1::DrainReport::Entry& entry) {
  if (entry.service().empty()) return "the volume " + absl::StrJoin(entry.volumes(), ", ");
  return absl::StrCat(entry.service(), "/", entry.slot(), " of ", entry.project());
}

Json EntriesJson(const Entries& entries) {
  Json list = Json::array();
  for (const v1::DrainReport::Entry& entry : entries) {
    list.push_back({{"project", entry.project()},
                    {"service", entry.service()},
                    {"slot", entry.slot()},
                    {"detail", entry.detail()},
                    {"volumes", ArrayOf(entry.volumes())}});
  }
  return list;
}

std::string DrainJson(const v1::DrainReport& report, bool done) {
  return JsonText({{"machine", report.machine()},
                   {"drained", done && report.failed().empty()},
                   {"moved", EntriesJson(report.moved())},
                   {"left", EntriesJson(report.left())},
                   {"failed", EntriesJson(report.failed())},
                   {"down_on_shutdown", ArrayOf(report.down_on_shutdown())},
                   {"volumes_left", ArrayOf(report.volumes_left())},
                   {"warnings", ArrayOf(report.warnings())}});
}

absl::StatusOr<ExitCode> Execute(Session& session, const CordonCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(
      const v1::Machine machine,
      Upkeep(*client).Cordon(command.machine, command.reason, session.cancellation()));
  session.console().out << Printable(machine.name()) << " is " << Availability(machine)
                        << ", and takes no new replicas.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UncordonCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Machine machine,
                      Upkeep(*client).Uncordon(command.machine, session.cancellation()));
  session.console().out << Printable(machine.name())
                        << " is in service. To give it its share of the replicas: uc rebalance\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const DrainCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const CommonFlags& flags = session.flags();
  const Console& console = session.console();
  v1::DrainRequest request;
  request.set_machine(command.machine);
  request.set_reason(command.reason);
  request.set_move_volumes(command.move_volumes);
  if (command.timeout) *request.mutable_timeout() = ToProto(*command.timeout);
  if (flags.dry_run || session.WouldAsk()) {
    v1::DrainRequest forecast = request;
    forecast.set_dry_run(true);
    forecast.clear_timeout();
    UC_ASSIGN_OR_RETURN(const v1::DrainReport plan,
                        Upkeep(*client).Drain(forecast, {}, session.cancellation()));
    if (flags.json && flags.dry_run) {
      console.out << DrainJson(plan, /*done=*/false);
    } else {
      (flags.json ? console.err : console.out)
          << FormatDrain(plan, /*done=*/false, flags.json ? session.ErrStyle() : session.OutStyle())
          << std::flush;
    }
    if (flags.dry_run) return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Drain " + Printable(command.machine) + "?"));
  const absl::StatusOr<v1::DrainReport> result = DrainAndWatch(session, request);
  if (!result.ok())
    return session.Unfinished(result.status(), "Run the same command again to finish.");
  const std::string name = Printable(result->machine());
  const bool accepted = result->left().empty() || command.leave_replicas;
  const ExitCode code = result->failed().empty() && accepted ? kDone : kUnfinished;
  if (flags.json) {
    console.out << DrainJson(*result, /*done=*/true);
    return code;
  }
  console.out << FormatDrain(*result, /*done=*/true, session.OutStyle()) << name;
  if (!result->failed().empty()) {
    console.out << " is cordoned, and not drained. To go on, run the same command again.";
  } else if (!accepted) {
    console.out << " is drained, but still has " << Count(result->left().size(), "replica")
                << ". To accept that: uc machine drain " << name << " --leave-replicas";
  } else {
    console.out << " is drained.";
  }
  console.out << "\nTo put it back into service: uc machine uncordon " << name << "\n";
  return code;
}

}  // namespace

std::string FormatDrain(const v1::DrainReport& report, bool done, const Style& style) {
  std::string text;
  const auto list = [&](const Entries& entries, const char* heading, Color color,
                        const char* sign) {
    if (!entries.empty()) absl::StrAppend(&text, heading, " ", Printable(report.machine()), ":\n");
    for (const v1::DrainReport::Entry& entry : entries) {
      absl::StrAppend(&text, "  ", style.Paint(color, sign), " ",
                      PrintableLines(absl::StrCat(SubjectOf(entry), ": ", entry.detail())));
    }
  };
  list(report.moved(), done ? "Moved off" : "To move off", Color::kYellow, "~");
  list(report.left(), done ? "Left on" : "To stay on", Color::kDim, "=");
  list(report.failed(), done ? "Not moved off" : "Cannot move off", Color::kRed, "!");
  if (text.empty()) text = Printable(report.machine()) + " runs no replica.\n";
  if (!report.volumes_left().empty()) {
    text += PrintableLines(absl::StrCat("Volumes that only ", report.machine(),
                                        " has: ", absl::StrJoin(report.volumes_left(), ", ")));
  }
  if (!report.down_on_shutdown().empty()) {
    text += PrintableLines(absl::StrCat("Shutting ", report.machine(), " down takes down: ",
                                        absl::StrJoin(report.down_on_shutdown(), ", ")));
  } else if (!report.left().empty()) {
    text += PrintableLines("Shutting " + report.machine() + " down takes no whole service down.");
  }
  for (const std::string& warning : report.warnings())
    absl::StrAppend(&text, style.Paint(Color::kYellow, "Warning:"), " ", PrintableLines(warning));
  return text;
}

absl::StatusOr<v1::DrainReport> DrainAndWatch(Session& session, const v1::DrainRequest& request) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto show = [&](const v1::DrainEvent& event) {
    if (event.has_progress()) session.Progress(event.progress());
  };
  return Upkeep(*client).Drain(request, show, session.cancellation());
}

void DeclareDrainCommands(Syntax machine) {
  auto [cordon_app, cordon] =
      machine.Command<CordonCommand>("cordon", "Keep new replicas off a machine");
  cordon_app.Examples({"uc machine cordon m2 --reason \"bad disk\""});
  DeclareMachine(cordon_app, cordon.machine);
  cordon_app.Text("--reason", "TEXT", cordon.reason, "Why, for `machine ls`");
  cordon_app.Yes();

  auto [uncordon_app, uncordon] = machine.Command<UncordonCommand>(
      "uncordon", "Put a cordoned or drained machine back into service");
  uncordon_app.Examples({"uc machine uncordon m2"});
  DeclareMachine(uncordon_app, uncordon.machine);
  uncordon_app.Yes();

  auto [drain_app, drain] =
      machine.Command<DrainCommand>("drain", "Move a machine's vote and replicas to the others");
  drain_app.Examples({"uc machine drain m2", "uc machine drain m2 --move-volumes --timeout 10m"});
  DeclareMachine(drain_app, drain.machine);
  drain_app.Text("--reason", "TEXT", drain.reason, "Why, for `machine ls`");
  drain_app.Flag("--move-volumes", drain.move_volumes,
                 "Move volumes too; their services are down meanwhile");
  drain_app.Flag("--leave-replicas", drain.leave_replicas,
                 "Exit 0 even if replicas that are tied to the machine stay there");
  drain_app.Duration("--timeout", drain.timeout, "Give up after this long, such as 5m");
  drain_app.PlanFlags();
}

}  // namespace uc::cli
