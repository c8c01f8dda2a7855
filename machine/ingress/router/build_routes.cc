#include "machine/ingress/router/build_routes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "machine/ingress/router/route_merger.h"

namespace uc::router {

// An index from the store's rows to the services that they affect, and the services whose routes
// are stale.
class RouteBuilder::State {
 public:
  explicit State(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  std::shared_ptr<const routes::RoutingTable> Build(const store::ClusterView& view,
                                                    const store::ChangedKeys& changed,
                                                    const ObservedStatuses& observed) {
    bool matters = !changed;
    if (changed) {
      for (const absl::string_view key : *changed) matters = OnKeyChanged(view, key) || matters;
    } else {
      InvalidateAll(view);
    }
    UpdateObserved(view, observed);
    if (!matters && stale_.empty()) return nullptr;
    for (const ServiceId& id : std::exchange(stale_, {})) Rebuild(view, id);
    return std::make_shared<const routes::RoutingTable>(merger_.Table(view, machine_id_));
  }

 private:
  // A set of row ids.
  using Rows = std::set<std::string>;

  struct Service {
    // The service's committed revision, or zero.
    uint64_t revision = 0;
    Rows replicas;
    Rows one_offs;
  };
  using Services = std::map<ServiceId, Service>;
  using Owners = std::map<std::string, Services::iterator>;

  // Marks the services that `key` affects as stale. Returns whether the routes depend on the key.
  bool OnKeyChanged(const store::ClusterView& view, absl::string_view key) {
    if (absl::ConsumePrefix(&key, store::keys::kReplicas)) {
      OnRowChanged(view.replicas, std::string(key), &Service::replicas, replica_owners_);
    } else if (absl::ConsumePrefix(&key, store::keys::kOneOffs)) {
      OnRowChanged(view.one_offs, std::string(key), &Service::one_offs, one_off_owners_);
    } else if (absl::ConsumePrefix(&key, store::keys::kStatuses)) {
      InvalidateStatus(std::string(key));
    } else if (absl::ConsumePrefix(&key, store::keys::kProjects)) {
      OnProjectChanged(view, std::string(key));
    } else if (absl::ConsumePrefix(&key, store::keys::kMachines)) {
      InvalidateMachine(view, std::string(key));
    } else if (absl::ConsumePrefix(&key, store::keys::kSpecs) ||
               absl::ConsumePrefix(&key, store::keys::kServiceAddresses)) {
      const std::vector<std::string> parts = absl::StrSplit(key, absl::MaxSplits('/', 2));
      stale_.emplace(parts.front(), parts.back());
    } else if (absl::ConsumePrefix(&key, store::keys::kMaintenancePages)) {
      const ServiceId id = absl::StrSplit(key, '/');
      stale_.insert(id);
    } else if (absl::ConsumePrefix(&key, store::keys::kRollouts)) {
      OnRolloutChanged(view, std::string(key.substr(0, key.find('/'))));
    } else {
      return key == store::keys::kIngressSettings.c_str();
    }
    return true;
  }

  // Requests are held, and names are reserved, for the services of a pending rollout.
  void OnRolloutChanged(const store::ClusterView& view, const std::string& project) {
    const v1::RolloutRecord* open = PendingRollout(view, project);
    std::vector<std::string>& changing = changing_[project];
    for (const std::string& service : changing) stale_.emplace(project, service);
    if (open == nullptr) {
      changing_.erase(project);
      return;
    }
    changing.assign(open->services().begin(), open->services().end());
    for (const std::string& service : changing) stale_.emplace(project, service);
  }

  void InvalidateAll(const store::ClusterView& view) {
    for (auto& [id, service] : services_) {
      service = {};
      stale_.insert(id);
    }
    replica_owners_.clear();
    one_off_owners_.clear();
    for (const auto& [project, row] : view.projects.rows) OnProjectChanged(view, project);
    for (const auto& [id, row] : view.rollouts.rows) {
      if (&row.value == PendingRollout(view, row.value.project()))
        OnRolloutChanged(view, row.value.project());
    }
    for (const auto& [id, row] : view.replicas.rows)
      OnRowChanged(view.replicas, id, &Service::replicas, replica_owners_);
    for (const auto& [id, row] : view.one_offs.rows)
      OnRowChanged(view.one_offs, id, &Service::one_offs, one_off_owners_);
  }

  void OnRowChanged(const store::Table<v1::Replica>& table, const std::string& id,
                    Rows Service::*rows, Owners& owners) {
    if (const auto owner = owners.extract(id)) {
      stale_.insert(owner.mapped()->first);
      (owner.mapped()->second.*rows).erase(id);
    }
    const v1::Replica* replica = table.Find(id);
    if (replica == nullptr) return;
    const auto service = owners[id] =
        services_.try_emplace({replica->project(), replica->service()}).first;
    stale_.insert(service->first);
    (service->second.*rows).insert(id);
  }

  // `id` is MACHINE_ID/REPLICA.
  void InvalidateStatus(const std::string& id) {
    if (const auto owner = one_off_owners_.find(id); owner != one_off_owners_.end())
      stale_.insert(owner->second->first);
    const auto owner = replica_owners_.find(id.substr(id.find('/') + 1));
    if (owner != replica_owners_.end()) stale_.insert(owner->second->first);
  }

  void OnProjectChanged(const store::ClusterView& view, const std::string& project) {
    const auto set_revision = [&](Services::value_type& service, uint64_t revision) {
      if (std::exchange(service.second.revision, revision) != revision)
        stale_.insert(service.first);
    };
    const auto& committed = view.projects.Get(project).services();
    size_t known = 0;
    for (auto service = services_.lower_bound({project, ""});
         service != services_.end() && service->first.first == project; ++service) {
      const auto found = committed.find(service->first.second);
      known += found == committed.end() ? 0 : 1;
      set_revision(*service, found == committed.end() ? 0 : found->second);
    }
    if (known == committed.size()) return;
    for (const auto& [name, revision] : committed)
      set_revision(*services_.try_emplace({project, name}).first, revision);
  }

  // Only the routes of a replica with a status depend on its machine, so the others stay valid.
  void InvalidateMachine(const store::ClusterView& view, const std::string& id) {
    for (const auto& [status, row] : view.statuses.Under(id + "/")) InvalidateStatus(status);
    const auto seen = observed_.statuses.find(id);
    if (seen == observed_.statuses.end()) return;
    for (const auto& [name, status] : seen->second) InvalidateStatus(absl::StrCat(id, "/", name));
  }

  void UpdateObserved(const store::ClusterView& view, const ObservedStatuses& now) {
    const size_t differences = InvalidateDifferences(view, observed_, now) +  //
                               InvalidateDifferences(view, now, observed_);
    if (differences > 0) observed_ = now;
  }

  // Invalidates and counts the entries that `one` has and `other` lacks.
  size_t InvalidateDifferences(const store::ClusterView& view, const ObservedStatuses& one,
                               const ObservedStatuses& other) {
    size_t count = 0;
    for (const std::string& id : one.dead) {
      if (other.dead.contains(id)) continue;
      InvalidateMachine(view, id);
      ++count;
    }
    for (const auto& [id, statuses] : one.statuses) {
      const auto others = other.statuses.find(id);
      if (others == other.statuses.end()) {
        InvalidateMachine(view, id);
        ++count;
      }
      for (const auto& [name, status] : statuses) {
        if (others != other.statuses.end() && HasSame(others->second, name, status)) continue;
        InvalidateStatus(absl::StrCat(id, "/", name));
        ++count;
      }
    }
    return count;
  }

  static bool HasSame(const std::map<std::string, v1::ReplicaStatus>& statuses,
                      const std::string& name, const v1::ReplicaStatus& status) {
    const auto found = statuses.find(name);
    return found != statuses.end() && found->second.state() == status.state() &&
           found->second.address() == status.address() &&
           found->second.container_id() == status.container_id() &&
           found->second.resumes() == status.resumes() &&
           found->second.suspended() == status.suspended() &&
           found->second.restarts() == status.restarts();
  }

  void Rebuild(const store::ClusterView& view, const ServiceId& id) {
    const auto found = services_.try_emplace(id).first;
    const Service& service = found->second;
    std::vector<const v1::Replica*> replicas;
    replicas.reserve(service.replicas.size());
    for (const std::string& row : service.replicas) replicas.push_back(&view.replicas.Get(row));
    for (const std::string& row : service.one_offs) replicas.push_back(&view.one_offs.Get(row));
    if (replicas.empty() && service.revision == 0 && PendingSpec(view, id) == nullptr) {
      merger_.Remove(id);
      services_.erase(found);
    } else {
      merger_.Set(id, RoutesOfService(id, replicas, view, observed_, machine_id_));
    }
  }

  const std::string machine_id_;
  Services services_;
  Owners replica_owners_;
  Owners one_off_owners_;
  ObservedStatuses observed_;
  // The services of each project's pending rollout.
  std::map<std::string, std::vector<std::string>> changing_;
  std::set<ServiceId> stale_;
  RouteMerger merger_;
};

routes::RoutingTable BuildRoutes(const store::ClusterView& view, const ObservedStatuses& observed,
                                 const std::string& machine_id) {
  return *RouteBuilder(machine_id).Build(view, std::nullopt, observed);
}

RouteBuilder::RouteBuilder(std::string machine_id)
    : state_(std::make_unique<State>(std::move(machine_id))) {}

RouteBuilder::~RouteBuilder() = default;

std::shared_ptr<const routes::RoutingTable> RouteBuilder::Build(const store::ClusterView& view,
                                                                const store::ChangedKeys& changed,
                                                                const ObservedStatuses& observed) {
  return state_->Build(view, changed, observed);
}

}  // namespace uc::router
