#include "machine/deploy/admission/free_ports.h"

#include <random>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "resolver/port_syntax.h"

namespace uc::admission {
namespace {

// Hands out port numbers for one deployment. It does not tell TCP from UDP, or one machine from
// another, so that a number stays free of conflicts wherever the replicas go.
class PortAllocator {
 public:
  PortAllocator(const store::ClusterView& view, const std::vector<plan::Claim>& claims,
                const v1::Deployment& deployment)
      : view_(view),
        project_(deployment.project()),
        kept_(revisions::KeptRevisions(view, project_)) {
    std::set<std::string> changing(deployment.remove().begin(), deployment.remove().end());
    for (const v1::ServiceSpec& spec : deployment.services()) {
      changing.insert(spec.name());
      for (const v1::PortSpec& port : spec.ports()) {
        if (!AwaitsFreePort(port)) taken_.insert(PublishedPort(port));
      }
    }
    for (const plan::Claim& claim : claims) {
      const bool leaving = claim.project == project_ && changing.contains(claim.service);
      (leaving ? held_by_deployment_ : taken_).insert(PublishedPort(claim.port));
    }
  }

  // Takes and returns the number that the port had in a kept revision. Returns zero if there is
  // none, or it is taken.
  uint32_t Reclaim(const std::string& service, const v1::PortSpec& port) {
    for (size_t at = kept_.size(); at-- > 0;) {
      const v1::ServiceSpec* spec = revisions::SpecIn(view_, project_, *kept_[at].state, service);
      if (spec == nullptr) continue;
      for (const v1::PortSpec& old : spec->ports()) {
        const uint32_t number = old.published_port();
        if (old.has_free_range() && old.container_port() == port.container_port() &&
            old.protocol() == port.protocol() && number >= port.free_range().first() &&
            number <= port.free_range().last() && taken_.insert(number).second) {
          return number;
        }
      }
    }
    return 0;
  }

  // Takes and returns a free number, or zero if the range is full. The search starts elsewhere
  // after each rollout, so a deploy that failed because another program has the port gets a
  // different port on the next try.
  uint32_t Allocate(const std::string& service, const v1::PortSpec& port) {
    const v1::RolloutRecord* last = view_.LastRollout(project_);
    const std::string key = absl::StrCat(project_, "/", service, "/", port.container_port(), "/",
                                         last == nullptr ? 0 : last->revision());
    std::seed_seq seed(key.begin(), key.end());
    const uint32_t count = port.free_range().last() - port.free_range().first() + 1;
    const uint32_t start = std::minstd_rand(seed)() % count;
    for (const bool reuse : {false, true}) {
      for (uint32_t step = 0; step < count; ++step) {
        const uint32_t number = port.free_range().first() + (start + step) % count;
        if ((reuse || !held_by_deployment_.contains(number)) && taken_.insert(number).second)
          return number;
      }
    }
    return 0;
  }

 private:
  const store::ClusterView& view_;
  const std::string project_;
  const std::vector<revisions::KeptRevision> kept_;
  std::set<uint32_t> taken_;
  // The numbers that the deployment's own services hold now. A new port gets one of them only as a
  // last resort.
  std::set<uint32_t> held_by_deployment_;
};

}  // namespace

bool AnyAwaitsFreePort(const v1::Deployment& deployment) {
  return absl::c_any_of(deployment.services(), [](const v1::ServiceSpec& spec) {
    return absl::c_any_of(spec.ports(), AwaitsFreePort);
  });
}

absl::Status AssignFreePorts(const store::ClusterView& view, const std::vector<plan::Claim>& claims,
                             v1::Deployment& deployment) {
  PortAllocator allocator(view, claims, deployment);
  std::vector<std::pair<std::string, v1::PortSpec*>> fresh;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    for (v1::PortSpec& port : *spec.mutable_ports()) {
      if (AwaitsFreePort(port)) port.set_published_port(allocator.Reclaim(spec.name(), port));
      if (AwaitsFreePort(port)) fresh.emplace_back(spec.name(), &port);
    }
  }
  for (const auto& [service, port] : fresh) {
    port->set_published_port(allocator.Allocate(service, *port));
    if (!AwaitsFreePort(*port)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("service ", service, ": no port from ", port->free_range().first(), " to ",
                     port->free_range().last(), " is free for its port ", port->container_port(),
                     "; name another in `ports`"));
  }
  return absl::OkStatus();
}

}  // namespace uc::admission
