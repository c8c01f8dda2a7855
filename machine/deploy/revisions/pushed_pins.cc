#include "machine/deploy/revisions/pushed_pins.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace uc::revisions {
namespace {

bool IsPushPending(const store::ClusterView& view, const std::string& project,
                   const std::string& service, const v1::PushedPin& pushed) {
  const auto& committed = view.projects.Get(project).services();
  if (pushed.revision() == (committed.contains(service) ? committed.at(service) : 0)) return true;
  const auto image_at = [&](uint64_t revision) {
    return view.specs.Get(store::keys::SpecId(project, revision, service)).container().image();
  };
  const std::string then = image_at(pushed.revision());
  if (then.empty() || !view.projects.Get(project).amended().contains(service)) return false;
  for (const auto& [id, row] : view.rollouts.Under(project + "/")) {
    const v1::RolloutRecord& rollout = row.value;
    if (rollout.revision() <= pushed.revision() ||
        rollout.outcome().result() != v1::Outcome::RESULT_COMMITTED) {
      continue;
    }
    const auto& services = rollout.target().services();
    if (!services.contains(service) || image_at(services.at(service)) != then) return false;
  }
  return true;
}

}  // namespace

std::map<std::string, v1::PushedPin> PendingPushes(const store::ClusterView& view) {
  std::map<std::string, v1::PushedPin> pushes;
  for (const auto& [id, row] : view.pushed_pins.rows) {
    const std::pair<std::string, std::string> owner = absl::StrSplit(id, '/');
    if (IsPushPending(view, owner.first, owner.second, row.value)) pushes[id] = row.value;
  }
  return pushes;
}

void ApplyPushes(const store::ClusterView& view, const std::string& project,
                 v1::ResolveContext& context) {
  const std::map<std::string, v1::PushedPin> pushes = PendingPushes(view);
  for (auto& [service, pin] : *context.mutable_pins()) {
    const auto found = pushes.find(absl::StrCat(project, "/", service));
    if (found == pushes.end()) continue;
    const v1::PushedPin& pushed = found->second;
    const std::string next = absl::StrCat(pin.substr(0, pin.find('@')), "@", pushed.digest());
    if (next == std::exchange(pin, next)) continue;
    context.add_local_pins(service);
    v1::Arguments& platforms = (*context.mutable_pin_platforms())[service];
    platforms.clear_values();
    platforms.add_values(pushed.platform());
    platforms.mutable_values()->MergeFrom(pushed.other_platforms());
  }
}

}  // namespace uc::revisions
