// `uc top` shows CPU and memory use by machine and by service, and each service's requests.
#include <cmath>

#include "absl/strings/str_split.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/usage_view.h"

namespace uc::cli {
namespace {

constexpr absl::Duration kShortestTopInterval = absl::Milliseconds(200);

struct TopFlags {
  Words machines;
  std::string project;
  UsageLayout layout;
  std::optional<absl::Duration> interval;
  bool once = false;
};

Json TrafficJson(const std::optional<Usage::Traffic>& traffic) {
  if (!traffic) return {};
  const auto rounded = [](double value) { return std::round(value * 10) / 10; };
  const auto if_any = [&](double value) {
    return traffic->requests_per_second > 0 ? Json(value) : Json();
  };
  return {{"requests_per_second", rounded(traffic->requests_per_second)},
          {"error_percent", if_any(ErrorPercent(*traffic))},
          {"latency_ms", if_any(rounded(absl::ToDoubleMilliseconds(traffic->latency)))},
          {"open_requests", traffic->open}};
}

Json UsageJson(const Usage& usage) {
  Json machines = Json::array();
  for (const Usage::Machine& one : usage.machines) {
    const auto figure = [&](auto value) { return one.measured ? Json(value) : Json(); };
    machines.push_back({{"machine", one.name},
                        {"problem", one.problem},
                        {"replicas", figure(one.replicas)},
                        {"cpus", figure(one.cpus)},
                        {"cpu_percent", figure(CpuPercent(one.cpu))},
                        {"memory_bytes", figure(one.memory_bytes)},
                        {"memory_total_bytes", figure(one.memory_total_bytes)}});
  }
  const auto with_figures = [](Json json, const auto& one) {
    json["cpu_percent"] = CpuPercent(one.cpu);
    json["memory_bytes"] = one.memory_bytes;
    json["memory_limit_bytes"] =
        one.memory_limit_bytes == 0 ? Json() : Json(one.memory_limit_bytes);
    return json;
  };
  Json services = Json::array();
  for (const Usage::Service& one : usage.services) {
    services.push_back(with_figures(
        {{"project", one.project}, {"service", one.service}, {"replicas", one.replicas}}, one));
    services.back()["traffic"] = TrafficJson(one.traffic);
  }
  Json replicas = Json::array();
  for (const Usage::Replica& one : usage.replicas) {
    replicas.push_back(with_figures({{"name", one.name},
                                     {"project", one.project},
                                     {"service", one.service},
                                     {"machine", one.machine}},
                                    one));
  }
  return {{"machines", machines}, {"services", services}, {"replicas", replicas}};
}

// Draws over the screen from its top, so that no frame flickers and the last frame stays.
void DrawUsage(Session& session, const Usage& usage, UsageLayout layout, bool first) {
  const ScreenSize screen = session.console().screen_size();
  std::string heading = "Ctrl-C ends this view.";
  for (const Usage::Machine& machine : usage.machines) {
    if (!machine.problem.empty()) heading = absl::StrCat(machine.name, ": ", machine.problem);
  }
  const size_t rows = std::max<size_t>(screen.rows, 3) - 2;
  layout.rows = rows;
  const Style style = session.OutStyle();
  // The first frame scrolls the screen's old contents away, so that they are not lost.
  std::string frame =
      absl::StrCat(first ? std::string(screen.rows, '\n') : "", "\x1b[H\x1b[2K",
                   style.Paint(Color::kDim, Truncate(Printable(heading), screen.columns)), "\n");
  Words lines = absl::StrSplit(FormatUsage(usage, layout, style), '\n');
  lines.resize(std::min(lines.size() - 1, rows));
  for (const std::string& line : lines) absl::StrAppend(&frame, "\x1b[2K", line, "\n");
  session.out() << frame << "\x1b[J" << std::flush;
}

absl::StatusOr<ExitCode> RunTop(Session& session, const TopFlags& flags) {
  UsageOptions options = {.machines = flags.machines};
  options.interval = flags.interval.value_or(options.interval);
  if (options.interval < kShortestTopInterval)
    return absl::InvalidArgumentError("--interval is at least 200ms");
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, flags.project));
  const Console& console = session.console();
  const bool live =
      console.out_is_terminal && !session.json() && !flags.once && !session.TerminalIsDumb();
  bool first = true;
  bool measured = false;
  const auto show = [&](Usage usage) {
    const auto elsewhere = [&](const auto& one) {
      return !flags.project.empty() && one.project != flags.project;
    };
    std::erase_if(usage.services, elsewhere);
    std::erase_if(usage.replicas, elsewhere);
    if (live) {
      DrawUsage(session, usage, flags.layout, std::exchange(first, false));
      return console.out.good();
    }
    for (const Usage::Machine& machine : usage.machines) {
      measured |= machine.measured;
      if (!machine.problem.empty()) session.Warn(absl::StrCat(machine.name, ": ", machine.problem));
    }
    if (measured) {
      session.Print(UsageJson(usage), FormatUsage(usage, flags.layout, session.OutStyle()));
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

void DeclareTop(Syntax parent) {
  auto [command, flags] =
      parent.Command("top", "Watch CPU, memory and requests, by machine and by service", RunTop);
  command.Examples({"uc top", "uc top --replicas --sort memory -m m2"});
  command.MachineFilter(flags.machines);
  command.Name("--project-name", "PROJECT", flags.project, "List only this project's services");
  command.Choice("-s,--sort", {"cpu", "memory", "requests", "name"}, flags.layout.sort,
                 "The order of the rows (default cpu)");
  command.Flag("--replicas", flags.layout.replicas, "List each replica, and not each service");
  command.Duration("--interval", flags.interval, "The time between samples (default 2s)");
  command.Flag("--no-stream", flags.once, "Print one sample, even to a terminal");
  command.Format();
}

}  // namespace uc::cli
