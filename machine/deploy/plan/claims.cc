#include "machine/deploy/plan/claims.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/scheduler.h"
#include "machine/network/routes/ingress_names.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

constexpr uint16_t kSshPort = 22;
constexpr uint16_t kWireGuardPort = 51820;

absl::Status SshPortError(const v1::PortSpec& port) {
  return absl::InvalidArgumentError(absl::StrCat(
      "port 22 is left to the machines' sshd; publish another, as in \"2222:",
      port.container_port(), "\", or bind it on the replica's machine: x-ports: [\"22:",
      port.container_port(), "@host\"]"));
}

// Returns the wildcard that covers the hostname, such as "*.example.com" for "a.example.com".
std::string WildcardOver(const std::string& hostname) {
  return "*" + hostname.substr(std::min(hostname.find('.'), hostname.size()));
}

std::string DescribeClaimant(const Claim& claim) {
  return claim.service.empty() ? ClaimHolderName(claim) : "service " + claim.service;
}

bool IsSingleAddress(const std::string& address) {
  return !address.empty() && address != "0.0.0.0" && address != "::" &&
         !absl::StrContains(address, '/');
}

// Returns whether a service with `spec` keeps the claim, which must then be for a host port.
bool KeepsHostPort(const v1::ServiceSpec* spec, const Claim& claim, const ClusterState& observed) {
  if (spec == nullptr || (spec->has_replicas() && spec->replicas() == 0)) return false;
  const auto same = [&](const v1::PortSpec& port) {
    return IsHostPort(port) && FormatPort(port) == FormatPort(claim.port);
  };
  if (std::ranges::none_of(spec->ports(), same)) return false;
  const auto allowed = [&](const ObservedMachine& machine) {
    return machine.id == claim.machine_id && IsListed(spec->placement(), machine);
  };
  return spec->placement().machines().empty() || std::ranges::any_of(observed.machines, allowed);
}

absl::Status CheckSite(const v1::PortSpec& port) {
  if (PublishedPort(port) == (port.protocol() == v1::PortSpec::PROTOCOL_HTTP ? 443 : 80)) {
    return absl::InvalidArgumentError("the ingress serves HTTP on port 80 and HTTPS on port 443");
  }
  if (PublishedPort(port) == routes::kLoopbackPort ||
      port.hostname().size() > routes::kMaxSiteHostnameLength) {
    return absl::InvalidArgumentError(absl::StrCat("the ingress keeps port ", routes::kLoopbackPort,
                                                   " for itself, and takes hostnames of up to ",
                                                   routes::kMaxSiteHostnameLength, " characters"));
  }
  return PublishedPort(port) == kSshPort ? SshPortError(port) : absl::OkStatus();
}

// Refuses a port that the machines need for themselves. Each machine finds conflicts with other
// programs' ports later, when the first replica is routed.
absl::Status CheckForwardedPort(const v1::PortSpec& port) {
  const uint16_t number = PublishedPort(port);
  if (port.protocol() == v1::PortSpec::PROTOCOL_UDP) {
    if (number != kWireGuardPort) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("UDP port ", number, " is the mesh's; publish another, as in \"", number + 1,
                     ":", port.container_port(), "/udp\""));
  }
  return number == kSshPort ? SshPortError(port) : absl::OkStatus();
}

// Indexes claims by hostname and by port, so that checking all claims against each other does not
// take quadratic time.
class ClaimIndex {
 public:
  void Add(const Claim& claim) {
    const v1::PortSpec& port = claim.port;
    if (!port.hostname().empty()) {
      by_hostname_.emplace(port.hostname(), claim);
      by_wildcard_.emplace(WildcardOver(port.hostname()), claim);
    }
    by_port_[PublishedPort(port)].emplace(Kind(port.protocol(), port.hostname().empty()), claim);
  }

  // Returns AlreadyExists if `wanted` conflicts with a claim that has been added.
  absl::Status Check(const Claim& wanted) const {
    const v1::PortSpec& port = wanted.port;
    for (auto [held, end] = by_hostname_.equal_range(port.hostname()); held != end; ++held) {
      const Claim& claim = held->second;
      const bool same_project = claim.project == wanted.project;
      if (same_project &&
          (PublishedPort(claim.port) != PublishedPort(port) || CanShareSite(claim.port, port))) {
        continue;
      }
      const bool same_path =
          same_project && !port.path().empty() && port.path() == claim.port.path();
      return TakenError(wanted,
                        same_path ? absl::StrCat("the path ", port.hostname(), port.path())
                                  : "the hostname " + port.hostname(),
                        claim);
    }
    // A snippet's wildcard would take the requests for every hostname under it.
    const auto& overlapping = port.hostname().starts_with('*') ? by_wildcard_ : by_hostname_;
    for (auto [held, end] = overlapping.equal_range(WildcardOver(port.hostname())); held != end;
         ++held) {
      const Claim& claim = held->second;
      if (ClaimHolderName(claim) != ClaimHolderName(wanted) &&
          PublishedPort(claim.port) == PublishedPort(port)) {
        return TakenError(wanted, "the hostname " + claim.port.hostname(), claim);
      }
    }
    const auto users = by_port_.find(PublishedPort(port));
    if (users == by_port_.end()) return absl::OkStatus();
    for (const auto& [kind, claim] : users->second) {
      if (NeedSamePort(port, claim.port)) {
        return TakenError(wanted, absl::StrCat("port ", PublishedPort(port)), claim);
      }
    }
    return absl::OkStatus();
  }

 private:
  // The protocol, and whether the claim takes the whole port instead of one hostname on it.
  using Kind = std::pair<int, bool>;

  static absl::Status TakenError(const Claim& wanted, const std::string& what, const Claim& claim) {
    return absl::AlreadyExistsError(
        absl::StrCat(DescribeClaimant(wanted), ": ", what, " is held by ",
                     claim.service.empty() ? "" : "the service ", ClaimHolderName(claim)));
  }

  std::multimap<std::string, Claim> by_hostname_;
  std::multimap<std::string, Claim> by_wildcard_;
  std::map<uint16_t, std::map<Kind, Claim>> by_port_;
};

}  // namespace

bool IsHostPort(const v1::PortSpec& port) { return port.mode() == v1::PortSpec::MODE_HOST; }

bool IsDefaultRoute(const v1::PortSpec& port) {
  return IsForwarded(port) && port.protocol() == v1::PortSpec::PROTOCOL_TCP &&
         (PublishedPort(port) == 80 || PublishedPort(port) == 443);
}

bool NeedSamePort(const v1::PortSpec& a, const v1::PortSpec& b) {
  const auto is_udp = [](const v1::PortSpec& port) {
    return port.protocol() == v1::PortSpec::PROTOCOL_UDP;
  };
  if (PublishedPort(a) != PublishedPort(b) || is_udp(a) != is_udp(b)) return false;
  if (IsHttp(a) && IsHttp(b)) {
    return a.protocol() != b.protocol() || a.hostname().empty() || b.hostname().empty();
  }
  if ((IsHttp(a) && IsDefaultRoute(b)) || (IsHttp(b) && IsDefaultRoute(a))) return false;
  return !IsSingleAddress(a.host_address()) || !IsSingleAddress(b.host_address()) ||
         a.host_address() == b.host_address();
}

absl::StatusOr<std::vector<Claim>> ClaimsAfterCommit(const v1::Deployment& deployment,
                                                     const ClusterState& observed) {
  // The new spec of each service that the deployment names. Null for a service that is removed.
  std::map<std::string, const v1::ServiceSpec*> specs;
  for (const std::string& name : deployment.remove()) specs[name] = nullptr;
  for (const v1::ServiceSpec& spec : deployment.services()) specs[spec.name()] = &spec;

  std::vector<Claim> claims;
  ClaimIndex index;
  for (const Claim& claim : observed.claims) {
    const auto own =
        claim.project == deployment.project() ? specs.find(claim.service) : specs.end();
    if (own != specs.end() && !KeepsHostPort(own->second, claim, observed)) continue;
    index.Add(claims.emplace_back(claim));
  }
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::PortSpec& port : spec.ports()) {
      if (IsHostPort(port)) continue;
      const Claim claim = {.project = deployment.project(), .service = spec.name(), .port = port};
      UC_RETURN_IF_ERROR(Annotate(IsHttp(port) ? CheckSite(port) : CheckForwardedPort(port),
                                  absl::StrCat(DescribeClaimant(claim), ": ", FormatPort(port))));
      UC_RETURN_IF_ERROR(index.Check(claim));
      index.Add(claims.emplace_back(claim));
    }
  }
  return claims;
}

std::string ClaimHolderName(const Claim& claim) {
  return claim.service.empty() ? "the global snippet"
                               : absl::StrCat(claim.service, ".", claim.project);
}

}  // namespace uc::plan
