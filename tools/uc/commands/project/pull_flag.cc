#include "tools/uc/commands/project/pull_flag.h"

#include "absl/strings/numbers.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

std::optional<PullChoice> PullChoiceNamed(const std::string& word) {
  if (word == "always") return PullChoice::kAlways;
  if (word == "missing") return PullChoice::kMissing;
  if (word == "never") return PullChoice::kNever;
  if (word == "policy") return PullChoice::kPolicy;
  return std::nullopt;
}

absl::StatusOr<Words> DeclaredServices(ComposeOptions compose) {
  compose.services.clear();
  compose.outline_only = true;
  UC_ASSIGN_OR_RETURN(const ComposeProject outline, LoadCompose(compose));
  return ServiceNames(outline);
}

}  // namespace

absl::StatusOr<PullChoice> TakePullChoice(const std::string& value, ComposeOptions& compose) {
  if (const std::optional<PullChoice> named = PullChoiceNamed(value)) return *named;
  bool on = value == "on";
  if (!on && value != "off" && !absl::SimpleAtob(value, &on)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--pull: ", QuoteInput(value), " is not one of always, missing, never, policy"));
  }
  if (!on) return PullChoice::kPolicy;
  for (auto word = compose.services.begin(); word != compose.services.end(); ++word) {
    const std::optional<PullChoice> named = PullChoiceNamed(*word);
    if (!named) continue;
    UC_ASSIGN_OR_RETURN(const Words declared, DeclaredServices(compose));
    if (std::ranges::count(declared, *word) > 0) continue;
    compose.services.erase(word);
    return *named;
  }
  return PullChoice::kAskAgain;
}

bool ApplyPullChoice(PullChoice choice, ComposeProject& project) {
  for (v1::ServiceSpec& spec : *project.deployment.mutable_services()) {
    if (project.builds.contains(spec.name())) continue;
    if (choice == PullChoice::kNever) spec.set_pull_policy(v1::PULL_POLICY_NEVER);
    // Under `missing`, PlanOptions::pull asks the registry, and the stored spec need not change.
    if (choice == PullChoice::kMissing ||
        (choice == PullChoice::kAlways && spec.pull_policy() == v1::PULL_POLICY_NEVER)) {
      spec.set_pull_policy(v1::PULL_POLICY_MISSING);
    }
  }
  return choice == PullChoice::kAskAgain || choice == PullChoice::kAlways;
}

}  // namespace uc::cli
