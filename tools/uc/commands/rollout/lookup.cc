#include "tools/uc/commands/rollout/lookup.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "resolver/validate.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

absl::Status ParseRolloutName(const std::string& text, v1::RolloutName& name) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  UC_RETURN_IF_ERROR(ValidateProjectName(parts[0]));
  uint64_t revision = 0;
  if (parts.size() == 2 && (!absl::SimpleAtoi(parts[1], &revision) || revision == 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the revision ", QuoteInput(parts[1]), " is not a whole number from 1"));
  }
  name = NameRollout(parts[0], revision);
  return absl::OkStatus();
}

absl::StatusOr<std::string> OnlyOpenProject(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListRollouts("", session.cancellation()));
  std::vector<std::string> projects;
  for (const v1::RolloutInfo& rollout : list.rollouts()) {
    const bool open = rollout.state() != v1::RolloutInfo::STATE_ENDED ||
                      rollout.outcome().result() == v1::Outcome::RESULT_PAUSED;
    if (open && rollout.latest()) projects.push_back(rollout.project());
  }
  if (projects.size() == 1) return projects.front();
  return absl::InvalidArgumentError(
      projects.empty()
          ? "no rollout is open or paused, and no Compose file is here: name a project; "
            "`uc rollout ls` lists them"
          : "several projects have an open or paused rollout: name " +
                absl::StrJoin(projects, " or "));
}

}  // namespace

absl::StatusOr<v1::GetRolloutResponse> FindRollout(Session& session, v1::RolloutName name) {
  std::string& project = *name.mutable_project();
  if (project.empty()) {
    // Unreadable files are an error, because a guess could act on the wrong project.
    UC_ASSIGN_OR_RETURN(
        project, Annotate(LocalProjectName(session),
                          "name the project, because the Compose files here cannot be read"));
  }
  if (project.empty()) {
    UC_ASSIGN_OR_RETURN(project, OnlyOpenProject(session));
  }
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, name.project()));
  return client->GetRollout(name, session.cancellation());
}

v1::RolloutName RolloutNameOf(const v1::RolloutInfo& rollout) {
  return NameRollout(rollout.project(), rollout.revision());
}

void DeclareRolloutArgument(Syntax command, v1::RolloutName& name, const std::string& by_default) {
  command.Value("ROLLOUT", "", "PROJECT[/REVISION] (default: " + by_default + ")",
                [&name](const std::string& text) { return ParseRolloutName(text, name); });
  command.Format();
}

}  // namespace uc::cli
