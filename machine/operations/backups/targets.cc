#include "machine/operations/backups/targets.h"

#include <algorithm>
#include <tuple>

#include "resolver/traits.h"

namespace uc::backups {
namespace {

// A service's claim to a volume.
struct Claim {
  auto Rank() const {
    return std::tuple(writes, wanted, spec->has_backup(), !spec->has_triggers());
  }

  std::string project;
  const v1::ServiceSpec* spec = nullptr;
  bool writes = false;
  bool wanted = false;
};

bool IsOff(const v1::ServiceSpec& spec) {
  return spec.backup().has_enabled() && !spec.backup().enabled();
}

void AddClaims(const std::string& project, const v1::ServiceSpec& spec,
               std::map<std::string, Claim>& claims) {
  for (const v1::Mount& mount : spec.container().mounts()) {
    if (mount.type() != v1::Mount::TYPE_VOLUME) continue;
    const bool excluded =
        std::ranges::count(spec.backup().exclude(), CleanPath(mount.target())) > 0;
    const Claim claim = {project, &spec, !mount.read_only(), !IsOff(spec) && !excluded};
    const auto add = [&](const std::string& volume) {
      Claim& best = claims.try_emplace(volume, claim).first->second;
      if (claim.Rank() > best.Rank()) best = claim;
    };
    if (!mount.source().empty()) add(mount.source());
    for (uint32_t slot = 1;
         mount.source().empty() && excluded && slot <= std::max(spec.replicas(), 1U); ++slot)
      add(SlotVolumeName(project, spec.name(), slot, mount.target()));
  }
}

bool IsActive(const store::ClusterView& view, const std::string& machine_id) {
  return view.machines.Get(machine_id).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

}  // namespace

std::map<Owner, Target> FindTargets(const store::ClusterView& view) {
  std::map<Owner, Target> targets;
  std::map<std::string, Claim> claims;
  for (const auto& [project, row] : view.projects.rows) {
    for (const auto& [service, spec] : store::SpecsOf(view, project, row.value)) {
      AddClaims(project, *spec, claims);
      if (spec->backup().has_dump() && !IsOff(*spec)) targets[{project, service}];
    }
  }
  for (const auto& [id, row] : view.volume_locations.rows) {
    const v1::VolumeLocation& location = row.value;
    if (!IsActive(view, location.machine_id())) continue;
    Owner owner(location.project(), location.service());
    if (const auto claim = claims.find(location.volume()); claim != claims.end()) {
      if (!claim->second.wanted) continue;
      owner = {claim->second.project, claim->second.spec->name()};
    } else if (const v1::ServiceSpec* spec = CommittedSpec(view, owner.first, owner.second);
               location.anonymous()) {
      if (spec == nullptr || !spec->backup().enabled()) continue;
    } else if (spec != nullptr || owner.second.empty()) {
      // No service has the volume now, so it goes by its own name.
      owner = {"", location.volume()};
    }
    targets[owner].volumes[location.machine_id()].insert(location.volume());
  }
  for (auto& [owner, target] : targets) {
    const v1::ServiceSpec* spec = CommittedSpec(view, owner.first, owner.second);
    if (spec != nullptr) target.options = spec->backup();
    const v1::Replica* replica = target.dumps() ? FirstReplica(view, owner) : nullptr;
    if (replica != nullptr && IsActive(view, replica->machine_id()))
      target.volumes = {{replica->machine_id(), target.volumes[replica->machine_id()]}};
  }
  std::erase_if(targets, [](const auto& entry) { return entry.second.volumes.empty(); });
  return targets;
}

const v1::ServiceSpec* CommittedSpec(const store::ClusterView& view, const std::string& project,
                                     const std::string& service) {
  const auto& services = view.projects.Get(project).services();
  const auto found = services.find(service);
  if (found == services.end()) return nullptr;
  return view.specs.Find(store::keys::SpecId(project, found->second, service));
}

const v1::Replica* FirstReplica(const store::ClusterView& view, const Owner& owner,
                                const std::string& machine_id) {
  const v1::Replica* first = nullptr;
  for (const auto& [name, row] : view.replicas.Under(owner.first + "." + owner.second + ".")) {
    const v1::Replica& replica = row.value;
    if (replica.service() == owner.second && replica.role() == v1::Replica::ROLE_SERVER &&
        replica.phase() == v1::Replica::PHASE_ROUTED &&
        (machine_id.empty() || machine_id == replica.machine_id()) &&
        (first == nullptr || replica.slot() < first->slot()))
      first = &replica;
  }
  return first;
}

}  // namespace uc::backups
