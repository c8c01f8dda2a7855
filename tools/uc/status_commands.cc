// status and top.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/status_view.h"

namespace uc::cli {
namespace {

constexpr absl::Duration kShortestTopInterval = absl::Milliseconds(200);

struct ClusterStatusCommand {
  bool all = false;
};

struct TopCommand {
  Words machines;
  std::string project;
  UsageLayout layout;
  std::optional<absl::Duration> interval;
  bool once = false;
};

absl::StatusOr<ExitCode> Execute(Session& session, const ClusterStatusCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::ClusterReport report,
                      Monitor(*client).Report(session.cancellation()));
  const Diagnosis diagnosis = Diagnose(report);
  const Console& console = session.console();
  std::optional<ScreenSize> screen;
  if (!command.all) screen = console.out_is_terminal ? console.screen_size() : ScreenSize();
  console.out << (session.flags().json
                      ? StatusJson(report, diagnosis)
                      : FormatStatus(report, diagnosis, session.OutStyle(), screen));
  return diagnosis.problems.empty() ? kDone : kSomethingIsWrong;
}

// Draws over the screen from its top, so that no frame flickers, and the last one stays.
void DrawUsage(Session& session, const Usage& usage, UsageLayout layout, bool first) {
  const ScreenSize screen = session.console().screen_size();
  std::string heading = "Ctrl-C ends this view.";
  for (const Usage::Machine& machine : usage.machines) {
    if (!machine.problem.empty()) heading = absl::StrCat(machine.name, ": ", machine.problem);
  }
  const size_t rows = std::max<size_t>(screen.rows, 3) - 2;
  layout.rows = rows;
  const Style style = session.OutStyle();
  // What the screen held is scrolled away, not lost.
  std::string frame =
      absl::StrCat(first ? std::string(screen.rows, '\n') : "", "\x1b[H\x1b[2K",
                   style.Paint(Color::kDim, Truncate(Printable(heading), screen.columns)), "\n");
  Words lines = absl::StrSplit(FormatUsage(usage, layout, style), '\n');
  lines.resize(std::min(lines.size() - 1, rows));
  for (const std::string& line : lines) absl::StrAppend(&frame, "\x1b[2K", line, "\n");
  session.console().out << frame << "\x1b[J" << std::flush;
}

absl::StatusOr<ExitCode> Execute(Session& session, const TopCommand& command) {
  UsageOptions options = {.machines = command.machines};
  options.interval = command.interval.value_or(options.interval);
  if (options.interval < kShortestTopInterval)
    return absl::InvalidArgumentError("--interval is at least 200ms");
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, command.project));
  const Console& console = session.console();
  const auto terminal = console.environment.find("TERM");
  const bool live = console.out_is_terminal && !session.flags().json && !command.once &&
                    (terminal == console.environment.end() || terminal->second != "dumb");
  bool first = true;
  bool measured = false;
  const auto show = [&](Usage usage) {
    const auto elsewhere = [&](const auto& one) {
      return !command.project.empty() && one.project != command.project;
    };
    std::erase_if(usage.services, elsewhere);
    std::erase_if(usage.replicas, elsewhere);
    if (live) {
      DrawUsage(session, usage, command.layout, std::exchange(first, false));
      return console.out.good();
    }
    for (const Usage::Machine& machine : usage.machines) {
      measured |= machine.measured;
      if (!machine.problem.empty()) session.Warn(absl::StrCat(machine.name, ": ", machine.problem));
    }
    if (measured) {
      console.out << (session.flags().json
                          ? UsageJson(usage)
                          : FormatUsage(usage, command.layout, session.OutStyle()));
    }
    return false;
  };
  const absl::Status status = Monitor(*client).WatchUsage(options, show, session.cancellation());
  if (live && absl::IsCancelled(status)) return kDone;
  UC_RETURN_IF_ERROR(status);
  if (!live && !measured) return absl::UnavailableError("no machine could be measured");
  return kDone;
}

}  // namespace

void DeclareStatusCommands(Syntax root) {
  auto [status_app, status] = root.Command<ClusterStatusCommand>(
      "status", "Say how the cluster is, and what to do about each problem");
  status_app.Examples({"uc status", "uc status -o json"});
  status_app.Flag("-a,--all", status.all, "List every finding in full, even past one screen");
  status_app.Format();

  auto [top_app, top] =
      root.Command<TopCommand>("top", "Watch CPU and memory, by machine and by service");
  top_app.Examples({"uc top", "uc top --replicas --sort memory -m m2"});
  top_app.MachineFilter(top.machines);
  top_app.Name("--project-name", "PROJECT", top.project, "List only this project's services");
  top_app.Choice("-s,--sort", {"cpu", "memory", "name"}, top.layout.sort,
                 "The order of the rows (default cpu)");
  top_app.Flag("--replicas", top.layout.replicas, "List each replica, and not each service");
  top_app.Duration("--interval", top.interval, "The time between samples (default 2s)");
  top_app.Flag("--no-stream", top.once, "Print one sample, even to a terminal");
  top_app.Format();
}

}  // namespace uc::cli
