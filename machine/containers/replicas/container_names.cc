#include "machine/containers/replicas/container_names.h"

#include <tuple>
#include <utility>

#include "base/status.h"

namespace uc::replicas {
namespace {

constexpr char kRenamedPrefix[] = "renamed/";

bool AsksForName(const v1::Replica& replica) {
  if (replica.container_name().empty()) return false;
  // A job's container stays after its run, as under Compose.
  if (replica.role() == v1::Replica::ROLE_JOB) return replica.phase() != v1::Replica::PHASE_LEAVING;
  return replica.role() == v1::Replica::ROLE_SERVER && replica.phase() < v1::Replica::PHASE_RETIRED;
}

// The replica with the highest claim gets the name.
auto ClaimToName(const v1::Replica& replica) {
  return std::tuple(replica.phase() == v1::Replica::PHASE_ROUTED,
                    replica.phase() == v1::Replica::PHASE_STARTING, -int64_t{replica.slot()},
                    replica.revision());
}

}  // namespace

std::map<std::string, std::string> ChooseContainerNames(const std::vector<v1::Replica>& replicas) {
  std::map<std::pair<std::string, std::string>, const v1::Replica*> holders;
  for (const v1::Replica& replica : replicas) {
    if (!AsksForName(replica)) continue;
    const v1::Replica*& holder = holders[{replica.project(), replica.container_name()}];
    if (holder == nullptr || ClaimToName(replica) > ClaimToName(*holder)) holder = &replica;
  }
  std::map<std::string, std::string> names;
  for (const auto& [key, holder] : holders) names[holder->name()] = holder->container_name();
  return names;
}

absl::Status ContainerNames::Restore() {
  UC_ASSIGN_OR_RETURN(const auto rows, database_.List(kRenamedPrefix));
  const absl::MutexLock lock(&mutex_);
  for (const auto& [key, id] : rows) {
    const std::string replica = key.substr(sizeof kRenamedPrefix - 1);
    engine_.BindContainerName(replica, ids_[replica] = id);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ContainerNames::Assign(const std::function<std::vector<v1::Replica>()>& list) {
  const absl::MutexLock lock(&mutex_);
  const std::map<std::string, std::string> wanted = ChooseContainerNames(list());
  absl::Status status;
  for (const auto& [replica, id] : std::map(ids_)) {
    if (!wanted.contains(replica)) status.Update(GiveBack(replica));
  }
  bool all_free = true;
  for (const auto& [replica, name] : wanted) {
    const absl::Status given = Give(replica, name);
    if (absl::IsAlreadyExists(given)) {
      all_free = false;
    } else if (!absl::IsNotFound(given)) {
      status.Update(given);
    }
  }
  UC_RETURN_IF_ERROR(status);
  return all_free;
}

absl::Status ContainerNames::GiveBack(const std::string& replica) {
  const absl::StatusOr<docker::ContainerInfo> container = engine_.InspectContainer(replica);
  absl::Status status = container.status();
  if (container.ok() && container->name != replica)
    status = engine_.RenameContainer(replica, replica);
  if (!absl::IsNotFound(status)) UC_RETURN_IF_ERROR(status);
  UC_RETURN_IF_ERROR(database_.Delete(kRenamedPrefix + replica));
  ids_.erase(replica);
  return absl::OkStatus();
}

absl::Status ContainerNames::Give(const std::string& replica, const std::string& name) {
  UC_ASSIGN_OR_RETURN(const docker::ContainerInfo container, engine_.InspectContainer(replica));
  if (container.name == name) return absl::OkStatus();
  // The id is saved first, because nothing else finds the container once it has been renamed.
  if (const auto saved = ids_.find(replica); saved == ids_.end() || saved->second != container.id)
    UC_RETURN_IF_ERROR(database_.Apply({{kRenamedPrefix + replica, container.id}}));
  engine_.BindContainerName(replica, ids_[replica] = container.id);
  return engine_.RenameContainer(replica, name);
}

}  // namespace uc::replicas
