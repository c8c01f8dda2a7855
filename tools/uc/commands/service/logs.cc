// `uc logs` prints what containers have written, merged by time.
#include "client/logs.h"

#include "absl/strings/numbers.h"
#include "proto/stream_rules.h"
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/framework/time_flag.h"
#include "tools/uc/output/log_view.h"

namespace uc::cli {
namespace {

struct ServiceLogsFlags {
  Words targets;
  ComposeOptions compose;
  Words machines;
  // The flags fill all of the request but its selectors and machines.
  v1::ReadLogsRequest request;
  bool follow = false;
  bool utc = false;
  bool access = false;
  Words statuses;
};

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

absl::StatusOr<v1::AccessFilter> AccessFilterOf(const Words& statuses) {
  v1::AccessFilter filter;
  for (const std::string& text : statuses) {
    const bool is_class = text.size() == 3 && absl::EndsWithIgnoreCase(text, "xx");
    uint32_t status = 0;
    if (text.size() != 3 || !absl::SimpleAtoi(is_class ? text.substr(0, 1) : text, &status) ||
        text[0] < '1' || text[0] > '5')
      return absl::InvalidArgumentError(
          absl::StrCat("--status: ", QuoteInput(text), " is not a status such as 404 or 5xx"));
    filter.add_statuses(status);
  }
  return filter;
}

// Connects for a command that names its project or names no service. If no service is named, it
// adds selectors for the whole project to `request`.
absl::StatusOr<ReplicaFinder> ConnectToProject(Session& session, const ServiceLogsFlags& flags,
                                               v1::ReadLogsRequest& request) {
  ReplicaFinder finder = {.session = &session, .local_project = flags.compose.project_name};
  Words services = {""};
  if (flags.compose.files.empty() && !finder.local_project.empty()) {
    UC_RETURN_IF_ERROR(ConnectFor(session, finder.local_project).status());
  } else {
    UC_ASSIGN_OR_RETURN(
        const ComposeProject project,
        Annotate(LoadOutline(session, flags.compose),
                 flags.compose.files.empty() ? "name a service, or a project" : "--file"));
    finder.local_project = project.deployment.project();
    services = ServiceNames(project);
    UC_RETURN_IF_ERROR(session.Connect(project.context).status());
  }
  UC_ASSIGN_OR_RETURN(finder.list,
                      session.client().ListReplicas(finder.local_project, session.cancellation()));
  if (!flags.targets.empty()) return finder;
  for (const std::string& service : services) {
    v1::ReplicaSelector& selector = *request.add_selectors();
    selector.set_project(finder.local_project);
    selector.set_service(service);
  }
  return finder;
}

// Returns NotFound, with the reason, if the request matches no container now.
absl::Status CheckAnyMatches(const ReplicaFinder& finder, const ServiceLogsFlags& flags,
                             v1::ReadLogsRequest request) {
  const uint64_t wanted = request.revision();
  request.clear_revision();
  std::set<uint64_t> revisions;
  for (const ReplicaEntry& entry : finder.list.replicas()) {
    if (Selects(request, entry.replica())) revisions.insert(entry.replica().revision());
  }
  const std::string subject = flags.targets.empty() ? "the project " + finder.local_project
                                                    : absl::StrJoin(flags.targets, ", ");
  if (revisions.empty()) return absl::NotFoundError("there is no container of " + subject);
  if (wanted == 0 || revisions.contains(wanted)) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("no container of ", subject, " from revision ", wanted,
                                          " exists, only from ", absl::StrJoin(revisions, ", ")));
}

LogView MakeLogView(Session& session, const ReplicaFinder& finder,
                    const v1::ReadLogsRequest& request, bool utc) {
  std::set<std::string> projects;
  for (const v1::ReplicaSelector& selector : request.selectors())
    projects.insert(selector.project());
  LogView view(session.console(), {.out = session.OutStyle(),
                                   .err = session.ErrStyle(),
                                   .json = session.json(),
                                   .utc = utc,
                                   .with_project = projects.size() > 1 || projects.contains("")});
  for (const ReplicaEntry& entry : finder.list.replicas()) {
    const v1::Replica& replica = entry.replica();
    if (request.has_access() || !Selects(request, replica)) continue;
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

// Returns the selector for NAME[.PROJECT][/SLOT] that is no longer deployed, if its project is
// known.
std::optional<absl::StatusOr<v1::ReplicaSelector>> SelectRemoved(const std::string& target,
                                                                 const std::string& local_project) {
  const size_t slash = target.find('/');
  const std::string name = target.substr(0, slash);
  const size_t dot = name.rfind('.');
  uint32_t slot = 0;
  if ((dot == std::string::npos && local_project.empty()) ||
      (slash != std::string::npos && !absl::SimpleAtoi(target.substr(slash + 1), &slot)))
    return std::nullopt;
  v1::ReplicaSelector selector;
  selector.set_project(dot == std::string::npos ? local_project : name.substr(dot + 1));
  selector.set_service(name.substr(0, dot));
  selector.set_slot(slot);
  return selector;
}

// Connects, and adds the selectors to `request`.
absl::StatusOr<ReplicaFinder> SelectTargets(Session& session, const ServiceLogsFlags& flags,
                                            v1::ReadLogsRequest& request) {
  if (flags.access && flags.targets.empty() && flags.compose.files.empty()) {
    request.add_selectors()->set_project(flags.compose.project_name);
    UC_RETURN_IF_ERROR(ConnectFor(session, flags.compose.project_name).status());
    return ReplicaFinder{.session = &session};
  }
  const bool in_project =
      flags.targets.empty() || !flags.compose.files.empty() || !flags.compose.project_name.empty();
  UC_ASSIGN_OR_RETURN(const ReplicaFinder finder,
                      in_project ? ConnectToProject(session, flags, request)
                                 : ReplicaFinder::Connect(session, flags.targets));
  for (const std::string& target : flags.targets) {
    absl::StatusOr<v1::ReplicaSelector> found = finder.Select(target);
    if (absl::IsNotFound(found.status()) && (request.removed() || flags.access))
      found = SelectRemoved(target, finder.local_project).value_or(found);
    UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, found);
    if (in_project && selector.project() != finder.local_project)
      return absl::NotFoundError(
          absl::StrCat(finder.local_project, " has no service ", QuoteInput(target)));
    *request.add_selectors() = selector;
  }
  return finder;
}

absl::StatusOr<v1::ReadLogsRequest> LogsRequestOf(const ServiceLogsFlags& flags) {
  v1::ReadLogsRequest request = flags.request;
  request.set_follow(flags.follow);
  request.set_removed(request.has_since() || request.has_until() || request.revision() != 0);
  for (const std::string& machine : flags.machines) request.add_machines(machine);
  if (request.has_until() && FromProto(request.until()) < FromProto(request.since()))
    return absl::InvalidArgumentError("--until is before --since");
  if (!flags.access && !flags.statuses.empty())
    return absl::InvalidArgumentError("--status needs --access");
  if (!flags.access) return request;
  if (request.revision() != 0)
    return absl::InvalidArgumentError("the access log has no revisions; use --since");
  UC_ASSIGN_OR_RETURN(*request.mutable_access(), AccessFilterOf(flags.statuses));
  return request;
}

absl::StatusOr<ExitCode> RunServiceLogs(Session& session, const ServiceLogsFlags& flags) {
  UC_ASSIGN_OR_RETURN(v1::ReadLogsRequest request, LogsRequestOf(flags));
  UC_ASSIGN_OR_RETURN(const ReplicaFinder finder, SelectTargets(session, flags, request));
  const absl::Status any =
      flags.access ? absl::OkStatus() : CheckAnyMatches(finder, flags, request);
  if (!flags.follow && !request.removed()) UC_RETURN_IF_ERROR(any);
  if (flags.follow && !any.ok()) session.Warn(absl::StrCat(any.message(), "; waiting for one"));

  LogView view = MakeLogView(session, finder, request, flags.utc);
  bool found = false;
  const auto print = [&](const v1::LogBatch& batch) {
    found = found || !batch.lines().empty();
    if (!batch.warnings().empty()) view.EndLine();
    for (const std::string& warning : batch.warnings()) session.Warn(warning);
    for (const v1::LogLine& line : batch.lines()) view.Print(line);
    return session.out().flush() ? absl::OkStatus()
                                 : absl::DataLossError("the log could not be written");
  };
  const absl::Status read = Logs(session.client()).Read(request, print, session.cancellation());
  view.EndLine();
  if (!(flags.follow && absl::IsCancelled(read))) UC_RETURN_IF_ERROR(read);
  if (!flags.follow && !found && !any.ok())
    return absl::NotFoundError(absl::StrCat(any.message(), ", and no kept log has such a line"));
  return kDone;
}

}  // namespace

void DeclareServiceLogs(Syntax parent) {
  auto [command, flags] =
      parent.Command("logs", "Show what containers have written", RunServiceLogs);
  command.Examples({"uc logs -f web", "uc logs --since 10m", "uc logs web/2 --revision 7",
                    "uc logs --access --status 5xx --since 1d"});
  v1::ReadLogsRequest& request = flags.request;
  request.set_tail(100);
  command.Many("SERVICE", "", flags.targets,
               "NAME[.PROJECT][/CONTAINER] (default: those of the Compose files here)");
  command.Flag("-f,--follow", flags.follow, "Go on with new lines, and new containers");
  command.Value("-n,--tail", "N|all", "The last lines of each container (default 100)",
                [&request](const std::string& text) { return ParseTail(text, request); });
  command.Value("--since", "TIME", "From this age, date or time, removed containers too",
                [&request](const std::string& text) {
                  return ParseTimeFlag(text, *request.mutable_since());
                });
  command.Value("--until", "TIME", "Nothing after this", [&request](const std::string& text) {
    return ParseTimeFlag(text, *request.mutable_until());
  });
  command.Value(
      "--revision", "N", "Only this revision's containers, removed ones too",
      [&request](const std::string& text) {
        uint64_t revision = 0;
        if (!absl::SimpleAtoi(text, &revision) || revision == 0)
          return absl::InvalidArgumentError(QuoteInput(text) + " is not a whole number from 1");
        request.set_revision(revision);
        return absl::OkStatus();
      });
  command.Name("--grep", "PATTERN", *request.mutable_grep(),
               "Only the lines that match a regular expression");
  command.Flag("--access", flags.access, "Show the requests that the ingress has answered");
  command.List("--status", "CODE", flags.statuses, "With --access, only such as 404 or 5xx")
      .Commas();
  command.Flag("--utc", flags.utc, "Show times in UTC");
  command.MachineFilter(flags.machines);
  command.List("--file", "FILE", flags.compose.files, "A Compose file whose services are meant");
  command.Name("--project-name", "PROJECT", flags.compose.project_name,
               "The project that is meant");
  command.Format();
}

}  // namespace uc::cli
