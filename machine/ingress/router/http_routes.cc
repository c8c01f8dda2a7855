#include "machine/ingress/router/http_routes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/crypto.h"
#include "proto/convert.h"
#include "resolver/http_options.h"
#include "resolver/port_syntax.h"

namespace uc::router {
namespace {

using Table = routes::RoutingTable;

// A replica that has restarted this often within this time is not worth waiting for.
constexpr int kCrashLoopRestarts = 3;
constexpr absl::Duration kCrashLoopWindow = absl::Minutes(1);

uint64_t RevisionIn(const v1::ProjectRecord& project, const std::string& service) {
  const auto found = project.services().find(service);
  return found == project.services().end() ? 0 : found->second;
}

const v1::ServiceSpec& SpecAt(const ServiceId& id, uint64_t revision,
                              const store::ClusterView& view) {
  return view.specs.Get(store::keys::SpecId(id.first, revision, id.second));
}

// Returns the options of the newest routed replica that has any, or else the committed ones. So a
// new restriction applies from the first new replica on, and an old one until the commit.
const v1::HttpOptions& OptionsOf(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                                 const store::ClusterView& view) {
  uint64_t revision = 0;
  for (const ServerReplica& replica : replicas) {
    if (replica.record->phase() == v1::Replica::PHASE_ROUTED)
      revision = std::max(revision, replica.record->snippet_revision());
  }
  if (revision == 0) revision = RevisionIn(view.projects.Get(id.first), id.second);
  return SpecAt(id, revision, view).http();
}

routes::HttpPolicy PolicyOf(const v1::HttpOptions& http, const v1::MaintenancePage* page) {
  routes::HttpPolicy policy = {.strip_prefix = http.strip_prefix(),
                               .allow = {http.allow().begin(), http.allow().end()},
                               .rate_requests = http.rate_limit().requests(),
                               .rate_period = FromProto(http.rate_limit().period()),
                               .max_body_bytes = http.max_body_bytes(),
                               .headers = {http.headers().begin(), http.headers().end()},
                               .sticky = http.sticky()};
  if (http.has_basic_auth()) {
    // If the users cannot be read, nobody can log in.
    std::vector<std::string> logins =
        ParseBasicAuthUsers(http.basic_auth().users()).value_or(std::vector<std::string>());
    for (std::string& login : logins) login = Sha256Hex(login);
    policy.logins = std::move(logins);
  }
  if (http.has_response_timeout()) policy.response_timeout = FromProto(http.response_timeout());
  if (http.has_stream_timeout()) policy.stream_timeout = FromProto(http.stream_timeout());
  if (page != nullptr)
    policy.maintenance = {page->html(), {page->allow().begin(), page->allow().end()}};
  return policy;
}

bool IsCrashLooping(const v1::ReplicaStatus& status) {
  const auto& times = status.restarted_at();
  return times.size() >= kCrashLoopRestarts &&
         FromProto(times[times.size() - 1]) - FromProto(times[times.size() - kCrashLoopRestarts]) <
             kCrashLoopWindow;
}

bool IsComingBack(const ServerReplica& replica) {
  const v1::ReplicaStatus& status = *replica.status;
  if (replica.record->phase() != v1::Replica::PHASE_ROUTED || replica.unreachable) return false;
  const bool restarting = status.state() == v1::ReplicaStatus::STATE_RESTARTING ||
                          status.state() == v1::ReplicaStatus::STATE_STARTING;
  return status.resumes() || (restarting && !status.suspended() && !IsCrashLooping(status));
}

// Returns whether a rollout is under way that changes the service, and leaves it running.
bool IsBeingReplaced(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                     const store::ClusterView& view) {
  const v1::RolloutRecord* rollout = view.OpenRollout(id.first);
  if (rollout == nullptr || std::ranges::count(rollout->services(), id.second) == 0) return false;
  const uint64_t next =
      RevisionIn(rollout->undo() ? view.projects.Get(id.first) : rollout->target(), id.second);
  const v1::ServiceSpec& spec = SpecAt(id, next, view);
  const auto stays_stopped = [](const ServerReplica& replica) {
    return replica.status->suspended() || replica.record->suspended();
  };
  return next != 0 && (!spec.has_replicas() || spec.replicas() > 0) &&
         !std::ranges::all_of(replicas, stays_stopped);
}

// Returns the route of a port that the ingress serves over HTTP. TCP port 80 gets the requests that
// no site claims.
std::optional<Table::Route> RouteOf(const v1::PortSpec& port) {
  if (IsHttp(port)) return Table::Route{SiteOf(port), port.path()};
  if (!IsForwarded(port) || PortOf(port) != Table::Port{.number = 80}) return std::nullopt;
  return Table::Route{{.port = 80}};
}

// Collects the pools and the targets that a service's spec and replicas have for each route.
class HttpRouteCollector {
 public:
  HttpRouteCollector(Table::Pool prototype, ServiceRoutes& routes)
      : prototype_(std::move(prototype)), routes_(routes) {}

  void Add(const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports, uint64_t revision,
           std::optional<Ipv4Address> serving) {
    for (const v1::PortSpec& port : ports) {
      const std::optional<Table::Route> route = RouteOf(port);
      if (!route) continue;
      // A snippet may restrict access to its site, so the site gets no replicas that bypass it.
      const bool direct = port.mode() == v1::PortSpec::MODE_INGRESS;
      std::string key;
      if (port.mode() != v1::PortSpec::MODE_REDIRECT) {
        const auto number = static_cast<uint16_t>(direct ? port.container_port() : 0);
        key = Table::PoolKey(prototype_.project, prototype_.service, number);
        Table::Pool& pool = routes_.pools.try_emplace(key, prototype_).first->second;
        pool.port = number;
        if (direct && serving && (pool.replicas.empty() || pool.replicas.back() != *serving))
          pool.replicas.push_back(*serving);
      }
      Table::Target& target = targets_[{*route, key + port.redirect_to()}];
      target = {target.replicas + (serving && port.mode() != v1::PortSpec::MODE_SNIPPET ? 1 : 0),
                std::max(target.revision, revision), key, port.redirect_to()};
    }
  }

  void ChooseTargets() {
    for (const auto& [choice, target] : targets_) {
      Table::Target& chosen = routes_.http_routes[choice.first];
      chosen = std::max(chosen, target);
    }
  }

 private:
  const Table::Pool prototype_;
  ServiceRoutes& routes_;
  std::map<std::pair<Table::Route, std::string>, Table::Target> targets_;
};

}  // namespace

absl::Duration HoldOf(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                      const store::ClusterView& view) {
  const auto serves = [](const ServerReplica& replica) { return replica.serving.has_value(); };
  if (std::ranges::any_of(replicas, serves) ||
      RevisionIn(view.projects.Get(id.first), id.second) == 0 ||
      (std::ranges::none_of(replicas, IsComingBack) && !IsBeingReplaced(id, replicas, view))) {
    return absl::ZeroDuration();
  }
  return HoldTime(OptionsOf(id, replicas, view));
}

void AddHttpRoutes(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                   const store::ClusterView& view, ServiceRoutes& routes) {
  const auto& [project, service] = id;
  const auto serves = [](const ServerReplica& replica) { return replica.serving.has_value(); };
  HttpRouteCollector collector(
      {.project = project,
       .service = service,
       .hold = HoldOf(id, replicas, view),
       .unreachable = std::ranges::none_of(replicas, serves) &&
                      std::ranges::any_of(replicas, &ServerReplica::unreachable),
       .policy = PolicyOf(OptionsOf(id, replicas, view),
                          view.maintenance_pages.Find(project + "/" + service))},
      routes);
  if (const uint64_t committed = RevisionIn(view.projects.Get(project), service); committed != 0)
    collector.Add(SpecAt(id, committed, view).ports(), committed, std::nullopt);
  for (const ServerReplica& replica : replicas) {
    const v1::Replica& record = *replica.record;
    if (record.phase() < v1::Replica::PHASE_RETIRED)
      collector.Add(record.ports(), record.revision(), replica.serving);
  }
  collector.ChooseTargets();
}

}  // namespace uc::router
