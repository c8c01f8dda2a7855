// `uc diff` compares two revisions of a project.
#include "client/revisions.h"
#include "tools/uc/commands/project/history_target.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/plan_json.h"
#include "tools/uc/output/plan_view.h"

namespace uc::cli {
namespace {

struct DiffFlags {
  HistoryTarget target;
  uint64_t from = 0;
  uint64_t to = 0;
};

Json DiffJson(const v1::RevisionDiff& diff) {
  Json services = Json::array();
  for (const v1::ServiceChange& change : diff.services()) {
    services.push_back({{"service", change.service()},
                        {"action", EnumWord(change.action())},
                        {"fields", ArrayOf(change.fields(), FieldChangeJson)}});
  }
  return {{"project", diff.project()},
          {"from", diff.from()},
          {"to", diff.to()},
          {"services", services}};
}

std::string FormatDiff(const v1::RevisionDiff& diff, const Style& style) {
  std::string text = absl::StrCat(style.Paint(Color::kBold, Printable(diff.project())),
                                  ", from revision ", diff.from(), " to ", diff.to(), "\n\n");
  for (const v1::ServiceChange& change : diff.services()) text += FormatFields(change, style);
  return diff.services().empty() ? text + "No difference.\n" : text;
}

absl::StatusOr<ExitCode> RunDiff(Session& session, const DiffFlags& flags) {
  UC_ASSIGN_OR_RETURN(const auto subject, LocateHistory(session, flags.target));
  v1::DiffRequest request;
  request.set_project(subject.project());
  request.set_from(flags.from);
  request.set_to(flags.to);
  request.set_show_values(session.flags().show_values);
  UC_ASSIGN_OR_RETURN(const v1::RevisionDiff diff,
                      Revisions(session.client()).Diff(request, session.cancellation()));
  session.Print(DiffJson(diff), FormatDiff(diff, session.OutStyle()));
  return kDone;
}

}  // namespace

void DeclareDiff(Syntax parent) {
  auto [command, flags] = parent.Command("diff", "Compare two revisions", RunDiff);
  command.Examples({"uc diff 6", "uc diff 5 7 --project-name shop"});
  command.Revision("FROM", flags.from, "A revision").Required();
  command.Revision("TO", flags.to, "Another (default: the current)");
  DeclareProject(command, flags.target);
  command.ShowValues();
  command.Format();
}

}  // namespace uc::cli
