// `uc history` lists the revisions of a project or of one service.
#include "client/revisions.h"
#include "tools/uc/commands/project/history_target.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

Json HistoryJson(const v1::History& history) {
  Json list = Json::array();
  for (const v1::Revision& revision : history.revisions()) {
    Json services = Json::array();
    for (const v1::Revision::Service& service : revision.services()) {
      services.push_back({{"service", service.service()},
                          {"changed", service.changed()},
                          {"image", service.image()},
                          {"mode", EnumWord(service.mode())},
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
  return list;
}

std::string FormatHistory(const v1::History& history, const Style& style) {
  constexpr size_t kShortCommit = 12;
  Table rows = {{"REVISION", "WHEN", "WHO", "COMMAND", "GIT", "SERVICE", "REPLICAS", "IMAGE"}};
  for (const v1::Revision& revision : history.revisions()) {
    const v1::Author& author = revision.author();
    const bool current = &revision == &*history.revisions().rbegin();
    const Words head = {
        absl::StrCat(revision.revision(), current ? " (current)" : ""),
        revision.has_committed_at() ? FormatUtc(revision.committed_at()) : "", author.user(),
        absl::StrCat(author.command(),
                     revision.reverts_to() == 0 ? "" : absl::StrCat(" to ", revision.reverts_to())),
        author.git_commit().substr(0, kShortCommit) + (author.git_dirty() ? ".dirty" : "")};
    // The revision gets one row for each service that it changed.
    const size_t before = rows.size();
    const auto add = [&](const Words& rest) {
      Words& row = rows.emplace_back(head);
      row.insert(row.end(), rest.begin(), rest.end());
    };
    const bool any = std::ranges::any_of(revision.services(), &v1::Revision::Service::changed);
    for (const v1::Revision::Service& service : revision.services()) {
      if (!service.changed() && (any || !revision.removed().empty())) continue;
      add({service.service(),
           service.mode() == v1::ServiceSpec::MODE_REPLICATED ? absl::StrCat(service.replicas())
                                                              : EnumWord(service.mode()),
           service.image()});
    }
    for (const std::string& service : revision.removed()) add({service, "removed", ""});
    if (rows.size() == before) add({"", "", ""});
  }
  return FormatTable(rows, style);
}

absl::StatusOr<ExitCode> RunHistory(Session& session, const HistoryTarget& target) {
  UC_ASSIGN_OR_RETURN(const auto subject, LocateHistory(session, target));
  UC_ASSIGN_OR_RETURN(const v1::History history,
                      Revisions(session.client()).History(subject, session.cancellation()));
  session.Print(HistoryJson(history), FormatHistory(history, session.OutStyle()));
  return kDone;
}

}  // namespace

void DeclareHistory(Syntax parent) {
  auto [command, target] = parent.Command("history", "List revisions", RunHistory);
  command.Examples({"uc history", "uc history web"});
  command.Name("SERVICE", "", target.service, "Only those that changed this service");
  DeclareProject(command, target);
  command.Format();
}

}  // namespace uc::cli
