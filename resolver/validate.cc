#include "resolver/validate.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/dependencies.h"
#include "resolver/http_options.h"
#include "resolver/image_reference.h"
#include "resolver/joins.h"
#include "resolver/names.h"
#include "resolver/network_names.h"
#include "resolver/port_bindings.h"
#include "resolver/port_syntax.h"
#include "resolver/pre_start.h"
#include "resolver/quote.h"

namespace uc {
namespace {

using checks::CheckCount;
using checks::CheckDuration;
using checks::CheckText;
using checks::Invalid;
using checks::IsMadeOf;

constexpr size_t kMaxNameLength = 63;
constexpr size_t kMaxHostnameLength = 253;
constexpr int kMaxServices = 500;
constexpr uint32_t kMaxReplicas = 1000;
constexpr int kMaxPorts = 1000;
constexpr size_t kMaxAuthorBytes = 1024;
constexpr size_t kMaxCheckoutBytes = 4096;
constexpr size_t kMaxVolumeNameLength = 255;

// Returns the site or the published port that `port` occupies, which another port may share only
// under another path. The result is empty for a port that has no hostname or number yet.
std::string SiteOf(const v1::PortSpec& port) {
  if (AwaitsFreePort(port)) return "";
  if (IsHttp(port)) {
    return port.hostname().empty() ? "" : absl::StrCat(port.hostname(), ":", PublishedPort(port));
  }
  return absl::StrCat(port.host_address(), port.host_address().empty() ? "" : " ", "port ",
                      PublishedPort(port),
                      port.protocol() == v1::PortSpec::PROTOCOL_UDP ? "/udp" : "/tcp");
}

// Finds the ports that cannot be published together. The specs must outlive it.
class SiteIndex {
 public:
  // Records the port. Returns the spec of an earlier port that it clashes with, or null.
  const v1::ServiceSpec* Add(const v1::ServiceSpec& spec, const v1::PortSpec& port) {
    const std::string site = SiteOf(port);
    if (site.empty()) return nullptr;
    auto& earlier = ports_[site];
    for (const auto& [publisher, other] : earlier) {
      if (!CanShareSite(*other, port)) return publisher;
    }
    earlier.emplace_back(&spec, &port);
    return nullptr;
  }

 private:
  std::map<std::string, std::vector<std::pair<const v1::ServiceSpec*, const v1::PortSpec*>>> ports_;
};

// A redirect must lead to a site of its own service, so that redirects cannot form a loop.
absl::Status ValidateRedirectTarget(const v1::ServiceSpec& spec, const v1::PortSpec& redirect) {
  const auto is_target = [&](const v1::PortSpec& port) {
    return IsProxiedSite(port) && port.hostname() == redirect.redirect_to() &&
           port.protocol() == redirect.protocol() && PublishedPort(port) == PublishedPort(redirect);
  };
  if (std::ranges::any_of(spec.ports(), is_target)) return absl::OkStatus();
  return Invalid("ports: ", FormatPort(redirect), " leads to no site of the service");
}

absl::Status ValidatePorts(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(CheckCount("ports", spec.ports_size(), kMaxPorts));
  SiteIndex sites;
  for (const v1::PortSpec& port : spec.ports()) {
    UC_RETURN_IF_ERROR(
        Annotate(ValidatePort(port), absl::StrCat("invalid port ", QuoteInput(FormatPort(port)))));
    if (port.mode() == v1::PortSpec::MODE_SNIPPET) {
      if (spec.caddyfile().empty()) return Invalid("ports: a snippet's site, but no x-caddy");
      continue;
    }
    if (IsHttp(port) && !spec.caddyfile().empty()) {
      return Invalid("x-caddy: cannot go with the HTTP(S) port ", FormatPort(port),
                     "; serve that site in the snippet too");
    }
    if (sites.Add(spec, port) != nullptr)
      return Invalid("ports: ", SiteOf(port), port.path(), " is published twice");
    if (IsRedirect(port)) UC_RETURN_IF_ERROR(ValidateRedirectTarget(spec, port));
  }
  const bool ranged = std::ranges::any_of(
      spec.ports(), [](const v1::PortSpec& port) { return port.range_start() != 0; });
  if (const size_t count = ranged ? PortBindings(spec.ports()).size() : 0;
      count > kMaxPortBindings) {
    return Invalid("ports: they need ", count, " bindings, and a service with a range may have ",
                   kMaxPortBindings, "; a range is one for each protocol and address");
  }
  return absl::OkStatus();
}

absl::Status ValidatePlacement(const v1::Placement& placement) {
  UC_RETURN_IF_ERROR(checks::CheckTexts("machines", placement.machines()));
  if (std::ranges::count(placement.machines(), "") > 0) return Invalid("machines: a name is empty");
  UC_RETURN_IF_ERROR(CheckCount("placement.constraints", placement.constraints_size()));
  for (const v1::Constraint& constraint : placement.constraints()) {
    if (!v1::Constraint::Subject_IsValid(constraint.subject()) ||
        (constraint.subject() == v1::Constraint::SUBJECT_LABEL && constraint.label().empty())) {
      return Invalid("placement.constraints: one names no label, nor anything else to compare");
    }
    UC_RETURN_IF_ERROR(CheckText("placement.constraints", constraint.label() + constraint.value()));
  }
  UC_RETURN_IF_ERROR(CheckCount("placement.preferences", placement.spread_size(), 16));
  UC_RETURN_IF_ERROR(checks::CheckTexts("placement.preferences", placement.spread()));
  return checks::CheckTexts("platforms", placement.platforms());
}

absl::Status ValidateRolloutConfig(const std::string& field, const v1::RolloutConfig& config) {
  if (!v1::RolloutConfig::Order_IsValid(config.order())) return Invalid(field, ".order: unknown");
  if (!v1::RolloutConfig::FailureAction_IsValid(config.failure_action())) {
    return Invalid(field, ".failure_action: unknown");
  }
  UC_RETURN_IF_ERROR(
      checks::CheckRange(field + ".parallelism", config.parallelism(), 0, INT32_MAX));
  UC_RETURN_IF_ERROR(CheckDuration(field + ".delay", config.delay()));
  return CheckDuration(field + ".monitor", config.monitor());
}

absl::Status ValidateRollout(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(CheckCount("depends_on", spec.depends_on_size(), kMaxServices));
  std::set<std::string> others;
  for (const v1::Dependency& dependency : spec.depends_on()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateServiceName(dependency.service()), "depends_on"));
    if (!v1::Dependency::Condition_IsValid(dependency.condition())) {
      return Invalid("depends_on: unknown condition");
    }
    if (!others.insert(dependency.service()).second) {
      return Invalid("depends_on: ", dependency.service(), " is named twice");
    }
  }
  UC_RETURN_IF_ERROR(ValidateRolloutConfig("update_config", spec.update()));
  UC_RETURN_IF_ERROR(ValidateRolloutConfig("rollback_config", spec.rollback()));
  if (spec.rollback().failure_action() == v1::RolloutConfig::FAILURE_ACTION_ROLLBACK) {
    return Invalid(
        "rollback_config.failure_action: an undo is never undone; use pause or continue");
  }
  return spec.has_pre_deploy() ? checks::CheckHook("x-pre_deploy", spec.pre_deploy())
                               : absl::OkStatus();
}

absl::Status ValidateMode(const v1::ServiceSpec& spec) {
  if (!v1::ServiceSpec::Mode_IsValid(spec.mode())) return Invalid("mode: unknown");
  if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL && spec.has_replicas()) {
    return Invalid("replicas: cannot be set in global mode, which runs one on each machine");
  }
  if (spec.mode() == v1::ServiceSpec::MODE_JOB) {
    if (spec.has_replicas()) return Invalid("replicas: cannot be set for a job, which runs once");
    if (!spec.ports().empty() || !spec.caddyfile().empty()) {
      return Invalid("ports: a job cannot publish any");
    }
  }
  return CheckCount("replicas", spec.replicas(), kMaxReplicas);
}

absl::Status ValidateNetworking(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(CheckCount("aliases", spec.aliases_size()));
  for (const std::string& alias : spec.aliases()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateServiceName(alias), "aliases"));
  }
  UC_RETURN_IF_ERROR(CheckCount("networks", spec.networks_size(), 100));
  for (const std::string& network : spec.networks()) {
    if (network.empty()) return Invalid("networks: a name is empty");
    UC_RETURN_IF_ERROR(checks::CheckPattern("networks", network, "[[:print:]]{1,255}", "a name"));
  }
  UC_RETURN_IF_ERROR(checks::CheckAttachments(spec));
  UC_RETURN_IF_ERROR(CheckCount("expose", spec.expose_size()));
  for (const std::string& port : spec.expose()) {
    UC_RETURN_IF_ERROR(checks::CheckPattern("expose", port, "[1-9][0-9]{0,4}/(tcp|udp|sctp)",
                                            "a port such as 80/tcp"));
  }
  UC_RETURN_IF_ERROR(CheckText("x-caddy", spec.caddyfile()));
  if (spec.container().network_mode() == "none" &&
      (!spec.ports().empty() || !spec.caddyfile().empty())) {
    return Invalid("ports: a service with `network_mode: none` cannot publish any");
  }
  if (!v1::ServiceSpec::EndpointMode_IsValid(spec.endpoint_mode()))
    return Invalid("endpoint_mode: unknown");
  UC_RETURN_IF_ERROR(ValidatePorts(spec));
  return ValidateHttpOptions(spec);
}

absl::Status ValidateFields(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(ValidateMode(spec));
  if (!v1::PullPolicy_IsValid(spec.pull_policy())) return Invalid("pull_policy: unknown");
  UC_RETURN_IF_ERROR(ValidatePlacement(spec.placement()));
  UC_RETURN_IF_ERROR(ValidateRollout(spec));
  UC_RETURN_IF_ERROR(checks::CheckContainer(spec.container()));
  UC_RETURN_IF_ERROR(checks::CheckTriggers(spec));
  UC_RETURN_IF_ERROR(checks::CheckBackupOptions(spec.backup()));
  UC_RETURN_IF_ERROR(ValidateJoins(spec));
  UC_RETURN_IF_ERROR(ValidateContainerName(spec.container_name()));
  return ValidateNetworking(spec);
}

absl::Status NotResolved(const v1::ServiceSpec& spec, absl::string_view what) {
  return Invalid("service ", spec.name(), " is not resolved: ", what);
}

absl::Status ValidateFilledIn(const v1::ServiceSpec& spec) {
  if (spec.name().empty()) return Invalid("a service is not resolved: it has no name");
  if (spec.mode() == v1::ServiceSpec::MODE_UNSPECIFIED) return NotResolved(spec, "it has no mode");
  if (spec.mode() == v1::ServiceSpec::MODE_REPLICATED && !spec.has_replicas()) {
    return NotResolved(spec, "it has no number of replicas");
  }
  if (spec.pull_policy() == v1::PULL_POLICY_UNSPECIFIED) {
    return NotResolved(spec, "it has no pull policy");
  }
  for (const v1::PortSpec& port : spec.ports()) {
    if (IsHttp(port) && port.hostname().empty() && port.mode() != v1::PortSpec::MODE_SNIPPET) {
      return NotResolved(spec, absl::StrCat("its port ", FormatPort(port), " has no hostname"));
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateDistinctNames(const v1::Deployment& deployment) {
  std::map<std::string, std::string> spellings;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    const auto [other, added] = spellings.emplace(absl::AsciiStrToLower(spec.name()), spec.name());
    if (!added) {
      return Invalid("services ", other->second, " and ", spec.name(),
                     " have the same name: DNS ignores letter case");
    }
  }
  for (const std::string& name : deployment.remove()) {
    UC_RETURN_IF_ERROR(ValidateServiceName(name));
    const auto deployed = spellings.find(absl::AsciiStrToLower(name));
    if (deployed != spellings.end() && deployed->second == name) {
      return Invalid("service ", name, " is both deployed and removed");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateDistinctSites(const v1::Deployment& deployment) {
  SiteIndex sites;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::PortSpec& port : spec.ports()) {
      // Services can share a host port by running on different machines.
      if (port.mode() == v1::PortSpec::MODE_HOST) continue;
      const v1::ServiceSpec* other = sites.Add(spec, port);
      if (other == nullptr || other == &spec) continue;
      return Invalid("services ", other->name(), " and ", spec.name(), " both publish ",
                     SiteOf(port), port.path(),
                     IsHttp(port) ? "; services can share a hostname only under different paths, "
                                    "and not with a redirect or a snippet"
                                  : "");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateAttachedNetworks(const std::string& project, const v1::ServiceSpec& spec) {
  const std::set<std::string> networks = NetworkNames(project, spec.networks());
  for (const auto& [network, attachment] : spec.attachments()) {
    if (networks.contains(network)) continue;
    return Invalid("service ", spec.name(), ": attachments: it is not on the network ",
                   QuoteInput(network));
  }
  return absl::OkStatus();
}

absl::Status ValidateDependencies(const v1::Deployment& deployment) {
  DependencyGraph graph;
  std::map<std::string, v1::ServiceSpec::Mode> modes;
  for (const v1::ServiceSpec& spec : deployment.services()) modes[spec.name()] = spec.mode();
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::Join& join : JoinsOf(spec)) graph[spec.name()].push_back(join.service());
    for (const v1::Dependency& dependency : spec.depends_on()) {
      graph[spec.name()].push_back(dependency.service());
      const auto other = modes.find(dependency.service());
      if (dependency.condition() == v1::Dependency::CONDITION_COMPLETED && other != modes.end() &&
          other->second != v1::ServiceSpec::MODE_JOB) {
        return Invalid("service ", spec.name(), " waits for ", other->first,
                       " to complete, which is not a job");
      }
    }
  }
  if (const std::vector<std::string> cycle = FindCycle(graph); !cycle.empty()) {
    return Invalid("depends_on: these form a cycle: ", absl::StrJoin(cycle, " -> "));
  }
  for (const std::string& name : deployment.if_missing()) {
    if (!modes.contains(name)) return Invalid("if_missing: ", QuoteInput(name), " has no spec");
  }
  return absl::OkStatus();
}

absl::Status ValidateRequest(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateProjectName(deployment.project()));
  if (std::max({deployment.services_size(), deployment.remove_size(), deployment.restore_size(),
                deployment.if_missing_size()}) > kMaxServices) {
    return Invalid("a deployment has at most ", kMaxServices, " services");
  }
  if (deployment.ByteSizeLong() > kMaxDeploymentBytes) {
    return Invalid("the services' settings, files, configs and secrets together are larger than ",
                   "the limit of 3 MiB");
  }
  for (const std::string& name : deployment.restore()) {
    UC_RETURN_IF_ERROR(ValidateServiceName(name));
  }
  UC_RETURN_IF_ERROR(CheckDuration("timeout", deployment.timeout()));
  if (deployment.author().ByteSizeLong() > kMaxAuthorBytes) {
    return Invalid("author: larger than the limit of ", kMaxAuthorBytes, " bytes");
  }
  if (deployment.checkout().ByteSizeLong() > kMaxCheckoutBytes) {
    return Invalid("checkout: larger than the limit of ", kMaxCheckoutBytes, " bytes");
  }
  return checks::CheckPattern("origin", deployment.origin(), "[[:graph:]]{1,128}", "a hash");
}

}  // namespace

absl::Status ValidateSpec(const v1::ServiceSpec& spec) {
  if (spec.name().empty()) return ValidateFields(spec);
  UC_RETURN_IF_ERROR(ValidateServiceName(spec.name()));
  return Annotate(ValidateFields(spec), absl::StrCat("service ", spec.name()));
}

absl::Status ValidateUnpinned(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateRequest(deployment));
  for (const v1::ServiceSpec& spec : deployment.services()) {
    UC_RETURN_IF_ERROR(ValidateSpec(spec));
    UC_RETURN_IF_ERROR(ValidateFilledIn(spec));
    UC_RETURN_IF_ERROR(ValidateAttachedNetworks(deployment.project(), spec));
  }
  UC_RETURN_IF_ERROR(ValidateDistinctNames(deployment));
  UC_RETURN_IF_ERROR(ValidateDependencies(deployment));
  return ValidateDistinctSites(deployment);
}

absl::Status ValidateResolved(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateUnpinned(deployment));
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const ServiceImageUse& use : ImagesOf(spec)) {
      UC_ASSIGN_OR_RETURN(const auto image, ImageReference::Parse(use.image));
      if (image.digest.empty()) return NotResolved(spec, "its image has no digest");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateServiceName(absl::string_view name) {
  if (name.empty() || name.size() > kMaxNameLength || !IsMadeOf(name, absl::ascii_isalpha, "._-")) {
    return Invalid("invalid service name ", QuoteInput(name), ": use up to ", kMaxNameLength,
                   " letters, digits, dots, dashes and underscores");
  }
  const std::string lower = absl::AsciiStrToLower(name);
  if (lower == "rr" || lower == "nearest" || lower == "m") {
    return Invalid("invalid service name ", QuoteInput(name),
                   ": rr, nearest and m are reserved in the cluster's DNS");
  }
  return absl::OkStatus();
}

absl::Status ValidateProjectName(absl::string_view name) {
  if (name.empty() || name.size() > kMaxNameLength || !absl::ascii_isalnum(name.front()) ||
      !IsMadeOf(name, absl::ascii_islower, "_-")) {
    return Invalid("invalid project name ", QuoteInput(name), ": use up to ", kMaxNameLength,
                   " lower-case letters, digits, dashes and underscores, starting with a letter or "
                   "digit");
  }
  return absl::OkStatus();
}

absl::Status ValidateStop(absl::string_view signal,
                          const google::protobuf::Duration& grace_period) {
  UC_RETURN_IF_ERROR(checks::CheckSignal("the signal", signal));
  return CheckDuration("the timeout", grace_period);
}

absl::Status ValidateVolumeName(absl::string_view name) {
  if (name.size() < 2 || name.size() > kMaxVolumeNameLength || !absl::ascii_isalnum(name.front()) ||
      !IsMadeOf(name, absl::ascii_isalpha, "._-")) {
    return Invalid(
        "invalid volume name ", QuoteInput(name), ": use 2 to ", kMaxVolumeNameLength,
        " letters, digits, dots, dashes and underscores, starting with a letter or digit");
  }
  return absl::OkStatus();
}

absl::Status ValidateSecretValue(absl::string_view value) {
  // An empty value usually comes from a command that failed at the head of a pipe.
  if (value.empty()) return Invalid("the secret's value is empty");
  if (value.size() <= kMaxSecretBytes) return absl::OkStatus();
  return Invalid("a secret's value is at most ", kMaxSecretBytes >> 10, " KiB");
}

absl::Status ValidateSecretName(absl::string_view name) {
  if (name.size() > kMaxVolumeNameLength || !IsMadeOf(name, absl::ascii_isalpha, "._-") ||
      name.find_first_not_of('.') == absl::string_view::npos) {
    return Invalid("invalid name ", QuoteInput(name), ": use up to ", kMaxVolumeNameLength,
                   " letters, digits, dots, dashes and underscores");
  }
  return absl::OkStatus();
}

absl::Status ValidateHostname(absl::string_view hostname) {
  const auto invalid = [&](absl::string_view reason) {
    return Invalid("invalid hostname ", QuoteInput(hostname), ": ", reason);
  };
  if (hostname.size() > kMaxHostnameLength) return invalid("longer than 253 characters");
  if (absl::StrContains(hostname, '_')) {
    return invalid("no certificate can be issued for a name with an underscore; use a dash");
  }
  if (absl::StrContains(hostname, '*')) return invalid("wildcards are not supported");
  absl::string_view last;
  for (const absl::string_view label : absl::StrSplit(hostname, '.')) {
    if (!IsDnsLabel(label)) {
      return invalid(
          "each part between dots is 1 to 63 lower-case letters, digits and inner dashes");
    }
    last = label;
  }
  if (std::ranges::all_of(last, absl::ascii_isdigit)) {
    return invalid("its last part is a number, as in an IP address");
  }
  return absl::OkStatus();
}

}  // namespace uc
