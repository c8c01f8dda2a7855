#include "tools/uc/run_spec.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"
#include "client/compose/source.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::cli {
namespace {

constexpr char kDecimal[] = "0123456789.";

// A decimal number times `unit`. Nothing if it is none, too large, or too small to tell from zero.
std::optional<int64_t> Scaled(absl::string_view number, double unit) {
  double value = 0;
  if (number.find_first_not_of(kDecimal) != std::string::npos ||
      !absl::SimpleAtod(number, &value) || value * unit > 1e18 ||
      (value != 0 && value * unit < 1)) {
    return std::nullopt;
  }
  return std::llround(value * unit);
}

// As Docker reads sizes: 512m, 512mb and 512MiB are the same.
absl::StatusOr<int64_t> ParseSize(absl::string_view flag, const std::string& text) {
  const size_t end = std::min(text.find_first_not_of(kDecimal), text.size());
  const std::string suffix = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(end)));
  std::optional<int64_t> bytes;
  if (suffix.empty() || suffix == "b") bytes = Scaled(text.substr(0, end), 1);
  double unit = 1;
  for (const std::string letter : {"k", "m", "g", "t"}) {
    unit *= 1024;
    if (suffix == letter || suffix == letter + "b" || suffix == letter + "ib") {
      bytes = Scaled(text.substr(0, end), unit);
    }
  }
  if (bytes) return *bytes;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": ", QuoteInput(text), " is not a size such as 512m or 1.5g"));
}

absl::Status AddUlimit(const std::string& text, v1::Resources& resources) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  const std::vector<std::string> numbers = absl::StrSplit(parts.second, ':');
  int64_t soft = 0;
  int64_t hard = 0;
  if (numbers.size() > 2 || !absl::SimpleAtoi(numbers.front(), &soft) ||
      !absl::SimpleAtoi(numbers.back(), &hard)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--ulimit: ", QuoteInput(text), " is not TYPE=SOFT[:HARD]"));
  }
  v1::Resources::Ulimit& limit = (*resources.mutable_ulimits())[parts.first];
  limit.set_soft(soft);
  limit.set_hard(hard);
  return absl::OkStatus();
}

absl::StatusOr<v1::Resources> ResourcesOf(const RunCommand& command) {
  v1::Resources resources;
  if (command.cpus) {
    const std::optional<int64_t> nano_cpus = Scaled(*command.cpus, 1e9);
    if (!nano_cpus) {
      return absl::InvalidArgumentError(absl::StrCat("--cpu: ", QuoteInput(*command.cpus),
                                                     " is not a number of cores such as 0.5"));
    }
    resources.set_nano_cpus(*nano_cpus);
  }
  UC_ASSIGN_OR_RETURN(const int64_t memory, ParseSize("--memory", command.memory.value_or("0")));
  resources.set_memory_bytes(memory);
  UC_ASSIGN_OR_RETURN(const int64_t shm, ParseSize("--shm-size", command.shm_size.value_or("0")));
  resources.set_shm_bytes(shm);
  for (const std::string& ulimit : command.ulimits)
    UC_RETURN_IF_ERROR(AddUlimit(ulimit, resources));
  return resources;
}

// [SOURCE:]TARGET[:OPTIONS]
absl::StatusOr<v1::Mount> ParseMount(const std::string& text) {
  const auto invalid = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--volume: ", QuoteInput(text), ": ", why));
  };
  std::vector<std::string> parts = absl::StrSplit(text, ':');
  const bool anonymous = parts.size() == 1;
  if (parts.size() > 3 || parts[0].empty() || !parts[anonymous ? 0 : 1].starts_with('/')) {
    return invalid("expected [SOURCE:]PATH[:OPTIONS], with an absolute PATH");
  }
  v1::Mount mount;
  if (!anonymous) mount.set_source(parts[0]);
  mount.set_target(parts[anonymous ? 0 : 1]);
  const bool is_path = mount.source().starts_with('/');
  mount.set_type(is_path ? v1::Mount::TYPE_BIND : v1::Mount::TYPE_VOLUME);
  if (is_path) mount.mutable_bind()->set_create_host_path(true);
  if (!anonymous && !is_path && !ValidateVolumeName(mount.source()).ok()) {
    return invalid(
        "the source is a volume's name or an absolute path on the machine; "
        "local files need a Compose file");
  }
  parts.resize(3);
  for (const absl::string_view option : absl::StrSplit(parts[2], ',', absl::SkipEmpty())) {
    if (option == "ro" || option == "readonly") {
      mount.set_read_only(true);
    } else if (!is_path && (option == "volume-nocopy" || option == "nocopy")) {
      mount.mutable_volume()->set_no_copy(true);
    } else if (option != "rw") {
      return invalid("the options are ro, rw and, for a volume, volume-nocopy");
    }
  }
  return mount;
}

absl::StatusOr<v1::ContainerSpec> ContainerOf(const RunCommand& command) {
  v1::ContainerSpec container;
  container.set_image(command.image);
  container.set_user(command.user);
  container.set_privileged(command.privileged);
  for (const std::string& word : command.command) container.mutable_command()->add_values(word);
  if (command.entrypoint) {
    v1::Arguments& entrypoint = *container.mutable_entrypoint();
    if (!command.entrypoint->empty()) entrypoint.add_values(*command.entrypoint);
  }
  for (const std::string& volume : command.volumes) {
    UC_ASSIGN_OR_RETURN(*container.add_mounts(), ParseMount(volume));
  }
  UC_ASSIGN_OR_RETURN(const v1::Resources resources, ResourcesOf(command));
  if (resources.ByteSizeLong() > 0) *container.mutable_resources() = resources;
  return container;
}

}  // namespace

void SetVariables(const std::vector<std::string>& entries, const Environment& environment,
                  google::protobuf::Map<std::string, std::string>& variables,
                  std::vector<std::string>& warnings) {
  for (const std::string& entry : entries) {
    if (const size_t equals = entry.find('='); equals != std::string::npos) {
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    } else if (const auto local = environment.find(entry); local != environment.end()) {
      variables[entry] = local->second;
    } else {
      warnings.push_back(
          absl::StrCat("--env: ", QuoteInput(entry), " is not set here, so it is left out"));
    }
  }
}

absl::StatusOr<v1::ServiceSpec> SpecOf(const RunCommand& command, const Environment& environment,
                                       std::vector<std::string>& warnings) {
  v1::ServiceSpec spec;
  spec.set_name(command.name);
  if (command.mode == "global") spec.set_mode(v1::ServiceSpec::MODE_GLOBAL);
  if (command.replicas) spec.set_replicas(*command.replicas);
  if (command.pull_policy == "always") spec.set_pull_policy(v1::PULL_POLICY_ALWAYS);
  if (command.pull_policy == "never") spec.set_pull_policy(v1::PULL_POLICY_NEVER);
  for (const std::string& port : command.ports) {
    UC_ASSIGN_OR_RETURN(const auto ports, Annotate(ParsePorts(port), "--publish"));
    spec.mutable_ports()->Add(ports.begin(), ports.end());
  }
  for (const std::string& machine : command.machines)
    spec.mutable_placement()->add_machines(machine);
  UC_ASSIGN_OR_RETURN(*spec.mutable_container(), ContainerOf(command));
  SetVariables(command.environment, environment, *spec.mutable_container()->mutable_environment(),
               warnings);
  return spec;
}

absl::StatusOr<std::string> ReadSnippet(const std::string& path) {
  UC_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, compose::kMaxFileBytes));
  UC_ASSIGN_OR_RETURN(const std::string text, Annotate(compose::DecodeText(bytes), path));
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace uc::cli
