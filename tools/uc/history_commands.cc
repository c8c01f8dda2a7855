// history, diff and rollback.
#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "tools/uc/amend.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

// As typed: either part may be missing.
struct Subject {
  std::string project;
  std::string service;
};

struct HistoryCommand {
  Subject subject;
};

struct DiffCommand {
  Subject subject;
  uint64_t from = 0;
  uint64_t to = 0;
};

struct RollbackCommand {
  Subject subject;
  uint64_t to = 0;
  bool old_secrets = false;
};

// Connects. The Compose files here give the project, and its `x-context`, unless the subject is
// not theirs.
absl::StatusOr<std::pair<Client*, v1::HistoryRequest>> Locate(Session& session,
                                                              const Subject& subject) {
  v1::HistoryRequest request;
  request.set_project(subject.project);
  request.set_service(subject.service);
  if (subject.project.empty() && subject.service.empty()) {
    // To go on would be to act on a project that was not meant.
    UC_ASSIGN_OR_RETURN(
        *request.mutable_project(),
        Annotate(ProjectHere(session),
                 "give --project-name, because the Compose files here cannot be read"));
  }
  UC_ASSIGN_OR_RETURN(const Connected connected,
                      ConnectFromHere(session, request.project(), {subject.service}));
  request.set_preferred_project(connected.home);
  return std::pair(connected.client, request);
}

std::string HistoryJson(const v1::History& history) {
  Json list = Json::array();
  for (const v1::Revision& revision : history.revisions()) {
    Json services = Json::array();
    for (const v1::Revision::Service& service : revision.services()) {
      services.push_back({{"service", service.service()},
                          {"changed", service.changed()},
                          {"image", service.image()},
                          {"mode", EnumWord(v1::ServiceSpec::Mode_Name(service.mode()))},
                          {"replicas", service.replicas()}});
    }
    const v1::Author& author = revision.author();
    list.push_back({{"project", history.project()},
                    {"revision", revision.revision()},
                    {"current", &revision == &*history.revisions().rbegin()},
                    {"time", TimeJson(revision.committed_at())},
                    {"user", author.user()},
                    {"command", author.command()},
                    {"git_commit", author.git_commit()},
                    {"git_dirty", author.git_dirty()},
                    {"reverts_to", revision.reverts_to()},
                    {"services", services},
                    {"removed", ArrayOf(revision.removed())}});
  }
  return JsonText(list);
}

std::string FormatHistory(const v1::History& history, const Style& style) {
  constexpr size_t kShortCommit = 12;
  std::vector<Words> rows = {
      {"REVISION", "WHEN", "WHO", "COMMAND", "GIT", "SERVICE", "REPLICAS", "IMAGE"}};
  for (const v1::Revision& revision : history.revisions()) {
    const v1::Author& author = revision.author();
    const bool current = &revision == &*history.revisions().rbegin();
    const Words head = {
        absl::StrCat(revision.revision(), current ? " (current)" : ""),
        revision.has_committed_at() ? FormatUtc(revision.committed_at()) : "", author.user(),
        absl::StrCat(author.command(),
                     revision.reverts_to() == 0 ? "" : absl::StrCat(" to ", revision.reverts_to())),
        author.git_commit().substr(0, kShortCommit) + (author.git_dirty() ? ".dirty" : "")};
    // One row for each service that it changed.
    const size_t before = rows.size();
    const auto add = [&](const Words& rest) {
      Words& row = rows.emplace_back(head);
      row.insert(row.end(), rest.begin(), rest.end());
    };
    const auto& services = revision.services();
    const bool any = std::any_of(services.begin(), services.end(),
                                 [](const auto& service) { return service.changed(); });
    for (const v1::Revision::Service& service : services) {
      if (!service.changed() && (any || !revision.removed().empty())) continue;
      add({service.service(),
           service.mode() == v1::ServiceSpec::MODE_REPLICATED
               ? absl::StrCat(service.replicas())
               : EnumWord(v1::ServiceSpec::Mode_Name(service.mode())),
           service.image()});
    }
    for (const std::string& service : revision.removed()) add({service, "removed", ""});
    if (rows.size() == before) add({"", "", ""});
  }
  return FormatTable(rows, style);
}

std::string DiffJson(const v1::RevisionDiff& diff) {
  Json services = Json::array();
  for (const v1::ServiceChange& change : diff.services()) {
    services.push_back({{"service", change.service()},
                        {"action", EnumWord(v1::ServiceChange::Action_Name(change.action()))},
                        {"fields", ArrayOf(change.fields(), FieldChangeJson)}});
  }
  return JsonText({{"project", diff.project()},
                   {"from", diff.from()},
                   {"to", diff.to()},
                   {"services", services}});
}

std::string FormatDiff(const v1::RevisionDiff& diff, const Style& style) {
  std::string text = absl::StrCat(style.Paint(Color::kBold, Printable(diff.project())),
                                  ", from revision ", diff.from(), " to ", diff.to(), "\n\n");
  for (const v1::ServiceChange& change : diff.services()) text += FormatFields(change, style);
  return diff.services().empty() ? text + "No difference.\n" : text;
}

absl::StatusOr<ExitCode> Execute(Session& session, const HistoryCommand& command) {
  UC_ASSIGN_OR_RETURN(const auto place, Locate(session, command.subject));
  UC_ASSIGN_OR_RETURN(const v1::History history,
                      Revisions(*place.first).History(place.second, session.cancellation()));
  session.console().out << (session.flags().json ? HistoryJson(history)
                                                 : FormatHistory(history, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const DiffCommand& command) {
  UC_ASSIGN_OR_RETURN(const auto place, Locate(session, command.subject));
  v1::DiffRequest request;
  request.set_project(place.second.project());
  request.set_from(command.from);
  request.set_to(command.to);
  UC_ASSIGN_OR_RETURN(const v1::RevisionDiff diff,
                      Revisions(*place.first).Diff(request, session.cancellation()));
  session.console().out << (session.flags().json ? DiffJson(diff)
                                                 : FormatDiff(diff, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RollbackCommand& command) {
  UC_ASSIGN_OR_RETURN(const auto place, Locate(session, command.subject));
  ChangeOptions options = ChangeOptionsOf(session, "rollback");
  options.old_secrets = command.old_secrets;
  UC_ASSIGN_OR_RETURN(
      const ChangeReport report,
      Revisions(*place.first).RollBack(place.second, command.to, options, session.cancellation()));
  return ShowReport(session, report);
}

void DeclareProject(Syntax app, Subject& subject) {
  app.Name("--project-name", "NAME", subject.project, "The project (default: the one here)");
}

}  // namespace

void DeclareHistoryCommands(Syntax root) {
  auto [history_app, history] = root.Command<HistoryCommand>("history", "List revisions");
  history_app.Examples({"uc history", "uc history web"});
  history_app.Name("SERVICE", "", history.subject.service, "Only those that changed this service");
  DeclareProject(history_app, history.subject);
  history_app.Format();

  auto [diff_app, diff] = root.Command<DiffCommand>("diff", "Compare two revisions");
  diff_app.Examples({"uc diff 6", "uc diff 5 7 --project-name shop"});
  DeclareRevision(diff_app, "FROM", diff.from, "A revision").Required();
  DeclareRevision(diff_app, "TO", diff.to, "Another (default: the current)");
  DeclareProject(diff_app, diff.subject);
  diff_app.Format();

  auto [app, rollback] =
      root.Command<RollbackCommand>("rollback", "Go back to an earlier revision");
  app.Examples({"uc rollback", "uc rollback web --to 5"});
  app.Name("SERVICE", "", rollback.subject.service, "Only this service (default: the project)");
  DeclareRevision(app, "--to", rollback.to, "The revision (default: the one before)");
  app.Flag("--old-secrets", rollback.old_secrets,
           "Also bring back the values that the cluster's secrets had then");
  DeclareProject(app, rollback.subject);
  app.SkipHealth();
  app.RolloutFlags();
}

}  // namespace uc::cli
