#include "resolver/validate.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/runes.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/image_reference.h"
#include "resolver/names.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr size_t kMaxNameLength = 63;
constexpr size_t kMaxHostnameLength = 253;
constexpr int kMaxServices = 500;
constexpr uint32_t kMaxReplicas = 1000;
constexpr int kMaxPorts = 1000;
constexpr size_t kMaxDeploymentBytes = 1 << 20;
// Linux starts no program with a longer argument or variable.
constexpr size_t kMaxTextBytes = (128 << 10) - 1;
// Docker's own minimums.
constexpr int64_t kMinMemoryBytes = 6 << 20;
constexpr int64_t kMinNanoCpus = 10'000'000;

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

bool IsMadeOf(absl::string_view text, bool (*is_letter)(unsigned char), absl::string_view marks) {
  return std::all_of(text.begin(), text.end(), [&](char c) {
    return is_letter(c) || absl::ascii_isdigit(c) || absl::StrContains(marks, c);
  });
}

// The message never quotes the text, which may be a secret.
absl::Status ValidateText(absl::string_view field, absl::string_view text) {
  if (text.size() > kMaxTextBytes) return Invalid(field, ": longer than the limit of 128 KiB");
  if (absl::StrContains(text, '\0')) return Invalid(field, ": holds a NUL byte");
  if (!HasOnlyRunes(text)) return Invalid(field, ": is not UTF-8 text");
  return absl::OkStatus();
}

absl::Status ValidateTexts(absl::string_view field,
                           const google::protobuf::RepeatedPtrField<std::string>& texts) {
  for (const std::string& text : texts) UC_RETURN_IF_ERROR(ValidateText(field, text));
  return absl::OkStatus();
}

absl::Status ValidateEnvironment(const v1::ContainerSpec& container) {
  for (const auto& [name, value] : container.environment()) {
    if (name.empty() || absl::StrContains(name, '=')) {
      return Invalid("environment: a variable's name cannot be empty or hold `=`");
    }
    UC_RETURN_IF_ERROR(ValidateText("environment: a variable's name", name));
    UC_RETURN_IF_ERROR(ValidateText(absl::StrCat("environment: ", QuoteInput(name)),
                                    absl::StrCat(name, "=", value)));
  }
  return absl::OkStatus();
}

absl::Status ValidateHealthcheck(const v1::Healthcheck& check) {
  UC_RETURN_IF_ERROR(ValidateTexts("healthcheck.test", check.test()));
  const int words = check.test_size();
  if (words > 0 && !(check.test(0) == "NONE" && words == 1) &&
      !((check.test(0) == "CMD" || check.test(0) == "CMD-SHELL") && words > 1)) {
    return Invalid("healthcheck.test: must be NONE alone, or CMD or CMD-SHELL with a command");
  }
  for (const auto& [field, value] : {std::pair("interval", FromProto(check.interval())),
                                     std::pair("timeout", FromProto(check.timeout())),
                                     std::pair("start_period", FromProto(check.start_period()))}) {
    if (value != absl::ZeroDuration() &&
        (value < absl::Milliseconds(1) || value > absl::Hours(365 * 24))) {
      return Invalid("healthcheck.", field, ": must be between 1ms and a year");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateUlimit(const std::string& name, const v1::Resources::Ulimit& limit) {
  constexpr std::array<absl::string_view, 15> kNames = {
      "core",   "cpu",   "data", "fsize",  "locks",  "memlock",    "msgqueue", "nice",
      "nofile", "nproc", "rss",  "rtprio", "rttime", "sigpending", "stack"};
  if (std::find(kNames.begin(), kNames.end(), name) == kNames.end()) {
    return Invalid("ulimits: ", QuoteInput(name), " is not a limit such as nofile or nproc");
  }
  constexpr int64_t kUnlimited = -1;
  if (limit.soft() < kUnlimited || limit.hard() < kUnlimited) {
    return Invalid("ulimits.", name, ": must be -1 (no limit) or more");
  }
  if (limit.hard() != kUnlimited && (limit.soft() == kUnlimited || limit.soft() > limit.hard())) {
    return Invalid("ulimits.", name, ": the soft limit is above the hard one");
  }
  return absl::OkStatus();
}

absl::Status ValidateResources(const v1::Resources& resources) {
  if (resources.nano_cpus() != 0 && resources.nano_cpus() < kMinNanoCpus) {
    return Invalid("cpus: the least is 0.01");
  }
  if (resources.memory_bytes() != 0 && resources.memory_bytes() < kMinMemoryBytes) {
    return Invalid("memory: the least is 6 MiB");
  }
  if (resources.shm_bytes() < 0) return Invalid("shm_size: cannot be negative");
  for (const auto& [name, limit] : resources.ulimits()) {
    UC_RETURN_IF_ERROR(ValidateUlimit(name, limit));
  }
  return absl::OkStatus();
}

absl::Status ValidateContainer(const v1::ContainerSpec& container) {
  if (container.image().empty()) return Invalid("image: none is given");
  UC_RETURN_IF_ERROR(ImageReference::Parse(container.image()).status());
  UC_RETURN_IF_ERROR(ValidateTexts("entrypoint", container.entrypoint().values()));
  UC_RETURN_IF_ERROR(ValidateTexts("command", container.command().values()));
  UC_RETURN_IF_ERROR(ValidateText("user", container.user()));
  UC_RETURN_IF_ERROR(ValidateText("working_dir", container.working_dir()));
  if (!container.working_dir().empty() && container.working_dir().front() != '/') {
    return Invalid("working_dir: ", QuoteInput(container.working_dir()), " is not absolute");
  }
  UC_RETURN_IF_ERROR(ValidateEnvironment(container));
  UC_RETURN_IF_ERROR(ValidateHealthcheck(container.healthcheck()));
  return ValidateResources(container.resources());
}

// What only one port can answer for. Empty for an HTTP(S) port that has no hostname yet.
std::string SiteOf(const v1::PortSpec& port) {
  if (IsHttp(port)) {
    return port.hostname().empty() ? "" : absl::StrCat(port.hostname(), ":", PublishedPort(port));
  }
  return absl::StrCat(port.host_address(), port.host_address().empty() ? "" : " ", "port ",
                      PublishedPort(port),
                      port.protocol() == v1::PortSpec::PROTOCOL_UDP ? "/udp" : "/tcp");
}

absl::Status ValidatePorts(const v1::ServiceSpec& spec) {
  if (spec.ports_size() > kMaxPorts) return Invalid("ports: more than the limit of ", kMaxPorts);
  std::set<std::string> sites;
  for (const v1::PortSpec& port : spec.ports()) {
    UC_RETURN_IF_ERROR(
        Annotate(ValidatePort(port), absl::StrCat("invalid port ", QuoteInput(FormatPort(port)))));
    const std::string site = SiteOf(port);
    if (!site.empty() && !sites.insert(site).second) {
      return Invalid("ports: ", site, " is published twice");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateFields(const v1::ServiceSpec& spec) {
  if (!v1::ServiceSpec::Mode_IsValid(spec.mode())) return Invalid("mode: unknown");
  if (!v1::PullPolicy_IsValid(spec.pull_policy())) return Invalid("pull_policy: unknown");
  if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL && spec.has_replicas()) {
    return Invalid("replicas: cannot be set in global mode, which runs one on each machine");
  }
  if (spec.replicas() > kMaxReplicas) {
    return Invalid("replicas: more than the limit of ", kMaxReplicas);
  }
  for (const std::string& machine : spec.placement().machines()) {
    if (machine.empty()) return Invalid("machines: a name is empty");
    UC_RETURN_IF_ERROR(ValidateText("machines", machine));
  }
  for (const std::string& alias : spec.aliases()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateServiceName(alias), "aliases"));
  }
  UC_RETURN_IF_ERROR(ValidateContainer(spec.container()));
  return ValidatePorts(spec);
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
    if (IsHttp(port) && port.hostname().empty()) {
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
  std::map<std::string, std::string> holders;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::PortSpec& port : spec.ports()) {
      // Services can share a host port by running on different machines.
      if (port.mode() == v1::PortSpec::MODE_HOST) continue;
      const auto [holder, added] = holders.emplace(SiteOf(port), spec.name());
      if (!added) {
        return Invalid("services ", holder->second, " and ", spec.name(), " both publish ",
                       holder->first);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateSpec(const v1::ServiceSpec& spec) {
  if (spec.name().empty()) return ValidateFields(spec);
  UC_RETURN_IF_ERROR(ValidateServiceName(spec.name()));
  return Annotate(ValidateFields(spec), absl::StrCat("service ", spec.name()));
}

absl::Status ValidateUnpinned(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateProjectName(deployment.project()));
  if (deployment.services_size() > kMaxServices || deployment.remove_size() > kMaxServices) {
    return Invalid("a deployment has at most ", kMaxServices, " services");
  }
  if (deployment.ByteSizeLong() > kMaxDeploymentBytes) {
    return Invalid("the services' settings together are larger than the limit of 1 MiB");
  }
  for (const v1::ServiceSpec& spec : deployment.services()) {
    UC_RETURN_IF_ERROR(ValidateSpec(spec));
    UC_RETURN_IF_ERROR(ValidateFilledIn(spec));
  }
  UC_RETURN_IF_ERROR(ValidateDistinctNames(deployment));
  return ValidateDistinctSites(deployment);
}

absl::Status ValidateResolved(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateUnpinned(deployment));
  for (const v1::ServiceSpec& spec : deployment.services()) {
    UC_ASSIGN_OR_RETURN(const auto image, ImageReference::Parse(spec.container().image()));
    if (image.digest.empty()) return NotResolved(spec, "its image has no digest");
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
  if (std::all_of(last.begin(), last.end(), absl::ascii_isdigit)) {
    return invalid("its last part is a number, as in an IP address");
  }
  return absl::OkStatus();
}

}  // namespace uc
