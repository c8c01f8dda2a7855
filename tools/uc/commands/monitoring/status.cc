// `uc status` summarizes the cluster's health, and gives a remedy for each problem.
#include "base/bytes.h"
#include "client/diagnosis.h"
#include "client/monitor.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/machine_view.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

using SiteCertificate = v1::InspectIngressResponse::Certificate;
constexpr size_t kMostMachinesNamed = 6;

// Returns text such as "2 up, 1 down".
std::string TallyWords(const std::vector<std::string>& words) {
  std::vector<std::string> parts;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (std::find(words.begin(), word, *word) == word)
      parts.push_back(absl::StrCat(std::ranges::count(words, *word), " ", *word));
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

std::string SummarizeMachines(const v1::ListMachinesResponse& list) {
  std::vector<std::string> up;
  for (const auto& entry : list.machines()) {
    if (MachineState(entry) == "up") up.push_back(entry.machine().name());
  }
  const bool named = !up.empty() && up.size() <= kMostMachinesNamed;
  return absl::StrCat(up.size(), " of ", list.machines_size(), " up",
                      named ? ": " + absl::StrJoin(up, ", ") : "");
}

std::string SummarizeQuorum(const v1::ListMachinesResponse& list) {
  size_t voters = 0;
  size_t up = 0;
  for (const auto& entry : list.machines()) {
    voters += entry.machine().voter() ? 1 : 0;
    up += entry.machine().voter() && entry.up() ? 1 : 0;
  }
  return absl::StrCat(list.quorum() ? "yes; " : "no; ", up, " of ", Count(voters, "voter"), " up");
}

std::string SummarizeServices(const v1::ClusterReport& report) {
  size_t services = 0;
  size_t stopped = 0;
  size_t ready = 0;
  size_t wanted = 0;
  for (const auto& service : report.services()) {
    if (service.revision() == 0 && service.rollout().empty()) continue;
    ++services;
    stopped += service.stopped() ? 1 : 0;
    if (service.stopped() || service.mode() == v1::ServiceSpec::MODE_JOB) continue;
    ready += std::min(service.ready_replicas(), service.desired_replicas());
    wanted += service.desired_replicas();
  }
  if (services == 0) return "none";
  return absl::StrCat(
      services, "; ", ready, " of ", Count(wanted, "replica"), " ready",
      stopped == 0 ? "" : absl::StrCat("; ", Count(stopped, "service"), " stopped"));
}

std::string RolloutWord(const v1::RolloutInfo& rollout) {
  return rollout.state() == v1::RolloutInfo::STATE_ENDED ? "paused"
         : rollout.undo()                                ? "undoing"
                                                         : "running";
}

std::string SummarizeRollouts(const v1::ClusterReport& report) {
  std::vector<std::string> states;
  for (const v1::RolloutInfo& rollout : report.rollouts()) states.push_back(RolloutWord(rollout));
  return states.empty() ? "none open" : TallyWords(states);
}

std::string SummarizeDisks(const v1::ClusterReport& report) {
  std::string text = "not known";
  int64_t least = INT64_MAX;
  for (const v1::MachineReply& reply : report.disks()) {
    for (const v1::Disk& disk : reply.payload().inspect_disks().disks()) {
      if (disk.free_bytes() >= least) continue;
      least = disk.free_bytes();
      text = absl::StrCat("least free on ", reply.machine(), ": ", FormatBytes(least), " of ",
                          FormatBytes(disk.total_bytes()));
    }
  }
  const auto silent = std::ranges::count(report.disks(), false, &v1::MachineReply::has_payload);
  return silent == 0 || least == INT64_MAX
             ? text
             : absl::StrCat(text, "; not known of ", Count(silent, "machine"));
}

std::string SummarizeCertificates(const v1::ClusterReport& report) {
  if (!report.certificates_known()) return "not known";
  std::vector<std::string> states;
  absl::Duration left = absl::InfiniteDuration();
  for (const SiteCertificate& certificate : report.certificates()) {
    states.push_back(EnumWord(certificate.state()));
    if (certificate.state() == SiteCertificate::STATE_VALID)
      left = std::min(left, FromProto(certificate.expires_at()) - FromProto(report.time()));
  }
  return TallyWords(states) +
         (left == absl::InfiniteDuration() ? "" : "; the first ends in " + FormatElapsed(left));
}

// Says how long ago the task of that kind succeeded that has gone the longest without.
std::string OldestSuccess(const v1::ClusterReport& report, v1::TaskName::Kind kind,
                          const char* verb) {
  size_t never = 0;
  std::optional<absl::Time> oldest;
  for (const v1::TaskInfo& task : report.tasks()) {
    if (task.name().kind() != kind) continue;
    if (task.has_succeeded_at()) {
      oldest = std::min(oldest.value_or(absl::InfiniteFuture()), FromProto(task.succeeded_at()));
    } else {
      ++never;
    }
  }
  if (!oldest) return absl::StrCat("none ", verb, " yet");
  return absl::StrCat(verb, " ", FormatAge(ToProto(*oldest), FromProto(report.time())),
                      never == 0 ? "" : absl::StrCat(", but for ", never));
}

bool IsAboutBackups(const v1::TaskInfo& task) {
  return task.name().kind() != v1::TaskName::KIND_JOB;
}

std::string SummarizeBackups(const v1::ClusterReport& report) {
  if (std::ranges::none_of(report.tasks(), IsAboutBackups)) return "off";
  return absl::StrCat(OldestSuccess(report, v1::TaskName::KIND_BACKUP, "made"), "; ",
                      OldestSuccess(report, v1::TaskName::KIND_PROOF, "proven"));
}

// Returns how many rows of the screen the line takes.
size_t ScreenRowsOf(const std::string& line, size_t columns) {
  return (std::max<size_t>(Width(line), 1) - 1) / columns + 1;
}

struct Paragraph {
  std::string text;
  size_t rows = 0;
  // Paragraphs of a lower rank get a place on the screen first.
  size_t rank = 0;
};

// On a screen, the message is cut to two rows. The suggested command is never cut.
Paragraph DescribeFinding(const Finding& finding, bool problem, const Style& style,
                          std::optional<ScreenSize> screen) {
  const size_t columns = screen ? std::max<size_t>(screen->columns, 20) : SIZE_MAX;
  std::string message = style.Show(finding.message);
  if (screen) message = Truncate(message, 2 * columns - 2);
  const std::string advice = absl::StrCat("  ", finding.advice, ": ");
  const std::string command = Printable(finding.command);
  return {absl::StrCat(problem ? style.Paint(Color::kRed, "!") : style.Paint(Color::kDim, "-"), " ",
                       message, "\n", advice, style.Paint(Color::kBold, command), "\n"),
          ScreenRowsOf("! " + message, columns) + ScreenRowsOf(advice + command, columns)};
}

std::string FormatStatus(const v1::ClusterReport& report, const Diagnosis& diagnosis,
                         const Style& style, std::optional<ScreenSize> screen) {
  const size_t problems = diagnosis.problems.size();
  std::string text;
  // Four rows go to two blank lines, the verdict and the shell's prompt.
  size_t rows = 4;
  if (report.drill()) {
    text = style.Paint(Color::kBold, "This cluster is a drill.") + "\n";
    ++rows;
  }
  for (const auto& [heading, summary] :
       {std::pair("Machines", SummarizeMachines(report.machines())),
        std::pair("Quorum", SummarizeQuorum(report.machines())),
        std::pair("Services", SummarizeServices(report)),
        std::pair("Rollouts", SummarizeRollouts(report)),
        std::pair("Disks", SummarizeDisks(report)),
        std::pair("Certificates", SummarizeCertificates(report)),
        std::pair("Backups", SummarizeBackups(report))}) {
    const std::string line = PadRight(heading, 14) + Printable(summary);
    absl::StrAppend(&text, screen ? Truncate(line, screen->columns) : line, "\n");
    ++rows;
  }

  // The first problem of each kind is shown before the second of any kind, and notes come last.
  std::vector<Paragraph> paragraphs;
  std::map<std::string, size_t> seen;
  for (const Finding& finding : diagnosis.problems)
    paragraphs.emplace_back(DescribeFinding(finding, true, style, screen)).rank =
        seen[finding.kind]++;
  for (const Finding& finding : diagnosis.notes)
    paragraphs.emplace_back(DescribeFinding(finding, false, style, screen)).rank =
        problems + seen["-" + finding.kind]++;
  std::multimap<size_t, size_t> by_rank;
  for (size_t at = 0; at < paragraphs.size(); ++at) by_rank.emplace(paragraphs[at].rank, at);
  std::set<size_t> shown;
  for (const auto& [rank, at] : by_rank) {
    rows += paragraphs[at].rows;
    if (screen && rows > screen->rows && !shown.empty()) break;
    shown.insert(at);
  }
  if (!shown.empty()) text += "\n";
  for (const size_t at : shown) text += paragraphs[at].text;

  const size_t hidden = paragraphs.size() - shown.size();
  return absl::StrCat(
      text, "\n",
      problems == 0 ? style.Paint(Color::kGreen, "All is well.")
                    : style.Paint(Color::kRed, Count(problems, "problem") + "."),
      hidden == 0 ? "" : absl::StrCat(" For ", Count(hidden, "more finding"), ": uc status --all"),
      "\n");
}

Json FindingJson(const Finding& finding) {
  return {{"kind", finding.kind},
          {"subject", finding.subject},
          {"message", finding.message},
          {"advice", finding.advice},
          {"command", finding.command}};
}

Json DisksJson(const v1::ClusterReport& report, const std::string& machine_id) {
  Json list = Json::array();
  const auto reply = std::ranges::find(report.disks(), machine_id, &v1::MachineReply::machine_id);
  if (reply == report.disks().end()) return list;
  for (const v1::Disk& disk : reply->payload().inspect_disks().disks()) {
    list.push_back({{"path", disk.path()},
                    {"total_bytes", disk.total_bytes()},
                    {"free_bytes", disk.free_bytes()},
                    {"reserve_bytes", disk.reserve_bytes()}});
  }
  return list;
}

Json StatusJson(const v1::ClusterReport& report, const Diagnosis& diagnosis) {
  Json machines = Json::array();
  for (const auto& entry : report.machines().machines()) {
    machines.push_back({{"name", entry.machine().name()},
                        {"state", MachineState(entry)},
                        {"availability", Availability(entry.machine())},
                        {"voter", entry.machine().voter()},
                        {"disks", DisksJson(report, entry.machine().id())}});
  }
  Json services = Json::array();
  for (const auto& service : report.services()) {
    services.push_back({{"project", service.project()},
                        {"service", service.service()},
                        {"desired_replicas", service.desired_replicas()},
                        {"ready_replicas", service.ready_replicas()},
                        {"stopped", service.stopped()}});
  }
  Json rollouts = Json::array();
  for (const v1::RolloutInfo& rollout : report.rollouts())
    rollouts.push_back({{"project", rollout.project()},
                        {"revision", rollout.revision()},
                        {"state", RolloutWord(rollout)}});
  Json certificates = report.certificates_known() ? Json::array() : Json();
  for (const SiteCertificate& certificate : report.certificates()) {
    certificates.push_back({{"hostname", certificate.hostname()},
                            {"state", EnumWord(certificate.state())},
                            {"expires_at", TimeJson(certificate.expires_at())}});
  }
  Json tasks = ArrayOf(report.tasks(), TaskJson);
  for (Json& task : tasks) task.erase("runs");
  return {{"ok", diagnosis.problems.empty()},
          {"problems", ArrayOf(diagnosis.problems, FindingJson)},
          {"notes", ArrayOf(diagnosis.notes, FindingJson)},
          {"quorum", report.machines().quorum()},
          {"machines", machines},
          {"services", services},
          {"rollouts", rollouts},
          {"certificates", certificates},
          {"tasks", tasks}};
}

absl::StatusOr<ExitCode> RunStatus(Session& session, const bool& all) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::ClusterReport report,
                      Monitor(*client).Report(session.cancellation()));
  const Diagnosis diagnosis = Diagnose(report);
  const Console& console = session.console();
  std::optional<ScreenSize> screen;
  if (!all) screen = console.out_is_terminal ? console.screen_size() : ScreenSize();
  session.Print(StatusJson(report, diagnosis),
                FormatStatus(report, diagnosis, session.OutStyle(), screen));
  return diagnosis.problems.empty() ? kDone : kUnhealthy;
}

}  // namespace

void DeclareStatus(Syntax parent) {
  auto [command, all] = parent.Command(
      "status", "Say how the cluster is, and what to do about each problem", RunStatus);
  command.Examples({"uc status", "uc status -o json"});
  command.Flag("-a,--all", all, "List every finding in full, even past one screen");
  command.Format();
}

}  // namespace uc::cli
