#include "machine/deploy/revisions/kept_revisions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/explain/diff.h"

namespace uc::revisions {
namespace {

constexpr uint32_t kDefaultRevisionsKept = 10;

// A revision's specs can be pruned before its record is. They stay gone if the user then raises the
// number of revisions to keep.
bool HasItsSpecs(const store::ClusterView& view, const v1::RolloutRecord& rollout) {
  const auto& services = rollout.target().services();
  return std::ranges::all_of(services, [&](const auto& service) {
    return view.specs.rows.contains(
        store::keys::SpecId(rollout.project(), service.second, service.first));
  });
}

}  // namespace

bool KeptRevision::Changed(const std::string& service) const {
  return std::ranges::count(rollout->services(), service) > 0;
}

uint32_t RevisionsToKeep(const store::ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return policy.has_revisions_kept() ? std::max(policy.revisions_kept(), 1U)
                                     : kDefaultRevisionsKept;
}

bool IsRelocation(const v1::RolloutRecord& rollout) {
  return rollout.relocation().purpose() != v1::Relocation::PURPOSE_UNSPECIFIED;
}

bool IsRevision(const v1::RolloutRecord& rollout) {
  return rollout.outcome().result() == v1::Outcome::RESULT_COMMITTED && !IsRelocation(rollout);
}

std::set<const v1::RolloutRecord*> UnsettledRollouts(const store::ClusterView& view,
                                                     const std::string& project) {
  std::set<const v1::RolloutRecord*> rollouts;
  for (const auto& [service, rollout] : view.UncommittedServices(project)) rollouts.insert(rollout);
  return rollouts;
}

std::set<std::string> ProjectsWithSpecs(const store::ClusterView& view) {
  std::set<std::string> projects;
  for (const auto& [id, row] : view.specs.rows) projects.insert(id.substr(0, id.find('/')));
  return projects;
}

std::vector<const v1::ProjectRecord*> StatesInUse(const store::ClusterView& view,
                                                  const std::string& project) {
  std::vector<const v1::ProjectRecord*> states = {&view.projects.Get(project)};
  if (const v1::RolloutRecord* open = view.OpenRollout(project)) states.push_back(&open->target());
  for (const v1::RolloutRecord* rollout : UnsettledRollouts(view, project))
    states.push_back(&rollout->target());
  return states;
}

std::vector<KeptRevision> KeptRevisions(const store::ClusterView& view,
                                        const std::string& project) {
  const v1::ProjectRecord* head = view.projects.Find(project);
  if (head == nullptr) return {};
  std::vector<KeptRevision> kept = {
      {head, &view.rollouts.Get(store::keys::RevisionId(project, head->revision()))}};
  const auto rollouts = view.rollouts.Under(project + "/");
  for (auto row = rollouts.end(); row != rollouts.begin() && kept.size() < RevisionsToKeep(view);) {
    const v1::RolloutRecord& rollout = (--row)->second.value;
    if (!IsRevision(rollout) || rollout.revision() >= head->revision()) continue;
    if (!HasItsSpecs(view, rollout)) break;
    kept.push_back({&rollout.target(), &rollout});
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

absl::StatusOr<KeptRevision> FindRevision(const std::vector<KeptRevision>& kept,
                                          const std::string& project, uint64_t number) {
  std::vector<uint64_t> numbers;
  for (const KeptRevision& revision : kept) {
    if (revision.number() == number) return revision;
    numbers.push_back(revision.number());
  }
  return absl::NotFoundError(absl::StrCat("the project ", project, " has no revision ", number,
                                          "; of those that were committed, it keeps ",
                                          kept.empty() ? "none" : absl::StrJoin(numbers, ", ")));
}

uint64_t LastChange(const std::vector<KeptRevision>& kept, const std::string& service) {
  for (size_t at = kept.size(); at-- > 0;) {
    if (kept[at].Changed(service)) return kept[at].number();
  }
  if (kept.empty() || !kept.front().state->services().contains(service)) return 0;
  return kept.front().state->services().at(service);
}

const v1::ServiceSpec* SpecIn(const store::ClusterView& view, const std::string& project,
                              const v1::ProjectRecord& state, const std::string& service) {
  const auto found = state.services().find(service);
  if (found == state.services().end()) return nullptr;
  return view.specs.Find(store::keys::SpecId(project, found->second, service));
}

bool SameSpec(const v1::ServiceSpec* a, const v1::ServiceSpec* b) {
  return a == b || (a != nullptr && b != nullptr && plan::Diff(*a, *b).empty());
}

std::string DescribeRevision(const KeptRevision& revision) {
  const v1::Author& author = revision.rollout->author();
  std::vector<std::string> facts;
  if (!author.command().empty()) facts.push_back(author.command());
  if (!author.user().empty()) facts.push_back("by " + author.user());
  return absl::StrCat("revision ", revision.number(),
                      facts.empty() ? "" : " (" + absl::StrJoin(facts, ", ") + ")");
}

}  // namespace uc::revisions
