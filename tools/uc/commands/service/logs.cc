// logs.
#include <algorithm>
#include <ostream>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/events.h"
#include "client/logs.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "resolver/quote.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/log_view.h"
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct LogsCommand {
  Words targets;
  // Only its files and its project's name.
  DeployCommand source;
  Words machines;
  // Without selectors and machines.
  v1::ReadLogsRequest request;
  bool follow = false;
  bool utc = false;
};

absl::Status ParseLogTime(const std::string& text, google::protobuf::Timestamp& time) {
  const absl::StatusOr<v1::EventStart> start = ParseEventStart(text, absl::LocalTimeZone());
  if (!start.ok() || start->has_cursor()) {
    return absl::InvalidArgumentError(absl::StrCat(
        QuoteInput(text),
        " is not a time such as 10m, 2d, 2026-03-01, 2026-03-01T12:00:00Z or 1772366400"));
  }
  const absl::Time when =
      start->has_age() ? absl::Now() - FromProto(start->age()) : FromProto(start->time());
  time = ToProto(std::max(when, absl::UnixEpoch()));
  return absl::OkStatus();
}

absl::Status ParseTail(const std::string& text, v1::ReadLogsRequest& request) {
  request.clear_tail();
  if (text == "all" || text == "-1") return absl::OkStatus();
  uint32_t lines = 0;
  if (!absl::SimpleAtoi(text, &lines) || lines > kMaxLogTail) {
    return absl::InvalidArgumentError(
        absl::StrCat(QuoteInput(text), " is neither `all` nor a number from 0 to ", kMaxLogTail));
  }
  request.set_tail(lines);
  return absl::OkStatus();
}

// For a command that names its project, or no service. With no target, it selects the project's.
absl::StatusOr<Nearby> EnterProject(Session& session, const LogsCommand& command,
                                    v1::ReadLogsRequest& request) {
  Nearby nearby = {.cancellation = &session.cancellation(), .home = command.source.project};
  Words services = {""};
  if (command.source.files.empty() && !nearby.home.empty()) {
    UC_ASSIGN_OR_RETURN(nearby.client, ConnectFor(session, nearby.home));
  } else {
    UC_ASSIGN_OR_RETURN(
        const ComposeProject project,
        Annotate(LoadProject(session, command.source, /*outline_only=*/true),
                 command.source.files.empty() ? "name a service, or a project" : "--file"));
    nearby.home = project.deployment.project();
    services = ServiceNames(project);
    UC_ASSIGN_OR_RETURN(nearby.client, session.Connect(project.context));
  }
  UC_ASSIGN_OR_RETURN(nearby.list,
                      nearby.client->ListReplicas(nearby.home, session.cancellation()));
  if (!command.targets.empty()) return nearby;
  for (const std::string& service : services) {
    v1::ReplicaSelector& selector = *request.add_selectors();
    selector.set_project(nearby.home);
    selector.set_service(service);
  }
  return nearby;
}

// Why the request matches no container now, or OK.
absl::Status CheckAnyMatches(const Nearby& nearby, const LogsCommand& command,
                             v1::ReadLogsRequest request) {
  const uint64_t wanted = request.revision();
  request.clear_revision();
  std::set<uint64_t> revisions;
  for (const ReplicaEntry& entry : nearby.list.replicas()) {
    if (Selects(request, entry.replica())) revisions.insert(entry.replica().revision());
  }
  const std::string subject =
      command.targets.empty() ? "the project " + nearby.home : absl::StrJoin(command.targets, ", ");
  if (revisions.empty()) return absl::NotFoundError("there is no container of " + subject);
  if (wanted == 0 || revisions.contains(wanted)) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("no container of ", subject, " from revision ", wanted,
                                          " is kept, only from ", absl::StrJoin(revisions, ", ")));
}

LogView MakeLogView(Session& session, const Nearby& nearby, const v1::ReadLogsRequest& request,
                    bool utc) {
  std::set<std::string> projects;
  for (const v1::ReplicaSelector& selector : request.selectors())
    projects.insert(selector.project());
  LogView view(session.console(), {.out = session.OutStyle(),
                                   .err = session.ErrStyle(),
                                   .json = session.flags().json,
                                   .utc = utc,
                                   .with_project = projects.size() > 1});
  for (const ReplicaEntry& entry : nearby.list.replicas()) {
    const v1::Replica& replica = entry.replica();
    if (!Selects(request, replica)) continue;
    v1::LogLine origin;
    origin.set_replica(replica.name());
    origin.set_project(replica.project());
    origin.set_service(replica.service());
    origin.set_slot(replica.slot());
    origin.set_role(replica.role());
    origin.set_revision(replica.revision());
    origin.set_machine(entry.machine());
    view.Expect(origin);
  }
  return view;
}

absl::StatusOr<ExitCode> Execute(Session& session, const LogsCommand& command) {
  v1::ReadLogsRequest request = command.request;
  request.set_follow(command.follow);
  for (const std::string& machine : command.machines) request.add_machines(machine);
  if (request.has_until() && FromProto(request.until()) < FromProto(request.since()))
    return absl::InvalidArgumentError("--until is before --since");

  const bool in_project =
      command.targets.empty() || !command.source.files.empty() || !command.source.project.empty();
  UC_ASSIGN_OR_RETURN(const Nearby nearby, in_project ? EnterProject(session, command, request)
                                                      : Nearby::Find(session, command.targets));
  for (const std::string& target : command.targets) {
    UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, nearby.Select(target));
    if (in_project && selector.project() != nearby.home)
      return absl::NotFoundError(absl::StrCat(nearby.home, " has no service ", QuoteInput(target)));
    *request.add_selectors() = selector;
  }
  if (const absl::Status any = CheckAnyMatches(nearby, command, request); !any.ok()) {
    if (!command.follow) return any;
    session.Warn(absl::StrCat(any.message(), "; waiting for one"));
  }

  LogView view = MakeLogView(session, nearby, request, command.utc);
  std::ostream& out = session.console().out;
  const auto print = [&](const v1::LogBatch& batch) {
    if (!batch.warnings().empty()) view.EndLine();
    for (const std::string& warning : batch.warnings()) session.Warn(warning);
    for (const v1::LogLine& line : batch.lines()) view.Print(line);
    return out.flush() ? absl::OkStatus() : absl::DataLossError("the log could not be written");
  };
  const absl::Status read = Logs(*nearby.client).Read(request, print, session.cancellation());
  view.EndLine();
  if (!(command.follow && absl::IsCancelled(read))) UC_RETURN_IF_ERROR(read);
  return kDone;
}

}  // namespace

void DeclareLogs(Syntax parent) {
  auto [app, logs] = parent.Command<LogsCommand>("logs", "Show what containers have written");
  app.Examples({"uc logs -f web", "uc logs --since 10m", "uc logs web/2 --revision 7"});
  v1::ReadLogsRequest& request = logs.request;
  request.set_tail(100);
  app.Many("SERVICE", "", logs.targets,
           "NAME[.PROJECT][/CONTAINER] (default: those of the Compose files here)");
  app.Flag("-f,--follow", logs.follow, "Go on with new lines, and new containers");
  app.Value("-n,--tail", "N|all", "The last lines of each container (default 100)",
            [&request](const std::string& text) { return ParseTail(text, request); });
  app.Value(
      "--since", "TIME", "Nothing before this: an age such as 10m, a date or a time",
      [&request](const std::string& text) { return ParseLogTime(text, *request.mutable_since()); });
  app.Value("--until", "TIME", "Nothing after this", [&request](const std::string& text) {
    return ParseLogTime(text, *request.mutable_until());
  });
  app.Value(
      "--revision", "N", "Only the containers of this revision",
      [&request](const std::string& text) {
        uint64_t revision = 0;
        if (!absl::SimpleAtoi(text, &revision) || revision == 0)
          return absl::InvalidArgumentError(QuoteInput(text) + " is not a whole number from 1");
        request.set_revision(revision);
        return absl::OkStatus();
      });
  app.Flag("--utc", logs.utc, "Show times in UTC");
  app.MachineFilter(logs.machines);
  app.List("--file", "FILE", logs.source.files, "A Compose file whose services are meant");
  app.Name("--project-name", "PROJECT", logs.source.project, "The project that is meant");
  app.Format();
}

}  // namespace uc::cli
