// `uc run` deploys one image as a new service, from flags like those of `docker run`.
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text_file.h"
#include "resolver/port_syntax.h"
#include "resolver/validate.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/env_flag.h"

namespace uc::cli {
namespace {

constexpr char kDecimal[] = "0123456789.";

struct ServiceRunFlags {
  std::string image;
  Words command;
  std::string project = "default";
  std::string name;
  std::vector<std::string> ports;
  std::vector<std::string> environment;
  std::vector<std::string> machines;
  std::string user;
  std::string mode;
  std::optional<uint32_t> replicas;
  std::string pull_policy;
  std::optional<std::string> cpus;
  std::optional<std::string> memory;
  std::optional<std::string> shm_size;
  std::vector<std::string> ulimits;
  std::optional<std::string> entrypoint;
  bool privileged = false;
  std::vector<std::string> volumes;
  std::vector<std::string> shared_volumes;
  std::string caddyfile;
};

// Returns a decimal number times `unit`, or nothing if the number is malformed, too large, or too
// small to tell from zero.
std::optional<int64_t> Scaled(absl::string_view number, double unit) {
  double value = 0;
  if (number.find_first_not_of(kDecimal) != std::string::npos ||
      !absl::SimpleAtod(number, &value) || value * unit > 1e18 ||
      (value != 0 && value * unit < 1)) {
    return std::nullopt;
  }
  return std::llround(value * unit);
}

// Parses a size as Docker does: 512m, 512mb and 512MiB are the same.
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

absl::StatusOr<v1::Resources> ResourcesOf(const ServiceRunFlags& flags) {
  v1::Resources resources;
  if (flags.cpus) {
    const std::optional<int64_t> nano_cpus = Scaled(*flags.cpus, 1e9);
    if (!nano_cpus) {
      return absl::InvalidArgumentError(absl::StrCat("--cpu: ", QuoteInput(*flags.cpus),
                                                     " is not a number of cores such as 0.5"));
    }
    resources.set_nano_cpus(*nano_cpus);
  }
  UC_ASSIGN_OR_RETURN(const int64_t memory, ParseSize("--memory", flags.memory.value_or("0")));
  resources.set_memory_bytes(memory);
  UC_ASSIGN_OR_RETURN(const int64_t shm, ParseSize("--shm-size", flags.shm_size.value_or("0")));
  resources.set_shm_bytes(shm);
  for (const std::string& ulimit : flags.ulimits) UC_RETURN_IF_ERROR(AddUlimit(ulimit, resources));
  return resources;
}

// Parses [SOURCE:]TARGET[:OPTIONS].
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

absl::StatusOr<v1::ContainerSpec> ContainerOf(const ServiceRunFlags& flags) {
  v1::ContainerSpec container;
  container.set_image(flags.image);
  container.set_user(flags.user);
  container.set_privileged(flags.privileged);
  for (const std::string& word : flags.command) container.mutable_command()->add_values(word);
  if (flags.entrypoint) {
    v1::Arguments& entrypoint = *container.mutable_entrypoint();
    if (!flags.entrypoint->empty()) entrypoint.add_values(*flags.entrypoint);
  }
  for (const std::string& volume : flags.volumes) {
    UC_ASSIGN_OR_RETURN(*container.add_mounts(), ParseMount(volume));
  }
  UC_ASSIGN_OR_RETURN(const v1::Resources resources, ResourcesOf(flags));
  if (resources.ByteSizeLong() > 0) *container.mutable_resources() = resources;
  return container;
}

absl::StatusOr<v1::ServiceSpec> SpecOf(const ServiceRunFlags& flags) {
  v1::ServiceSpec spec;
  spec.set_name(flags.name);
  if (flags.mode == "global") spec.set_mode(v1::ServiceSpec::MODE_GLOBAL);
  if (flags.replicas) spec.set_replicas(*flags.replicas);
  if (flags.pull_policy == "always") spec.set_pull_policy(v1::PULL_POLICY_ALWAYS);
  if (flags.pull_policy == "never") spec.set_pull_policy(v1::PULL_POLICY_NEVER);
  for (const std::string& port : flags.ports) {
    UC_ASSIGN_OR_RETURN(const auto ports, Annotate(ParsePorts(port), "--publish"));
    spec.mutable_ports()->Add(ports.begin(), ports.end());
  }
  for (const std::string& machine : flags.machines) spec.mutable_placement()->add_machines(machine);
  UC_ASSIGN_OR_RETURN(*spec.mutable_container(), ContainerOf(flags));

  return spec;
}

absl::StatusOr<ExitCode> RunServiceRun(Session& session, const ServiceRunFlags& flags) {
  v1::Deployment deployment;
  deployment.set_project(flags.project);
  deployment.set_create_only(true);
  deployment.mutable_author()->set_command("run");
  deployment.mutable_shared_volumes()->Add(flags.shared_volumes.begin(),
                                           flags.shared_volumes.end());
  v1::ServiceSpec& spec = *deployment.add_services();
  UC_ASSIGN_OR_RETURN(spec, SpecOf(flags));
  if (!flags.caddyfile.empty()) {
    UC_ASSIGN_OR_RETURN(*spec.mutable_caddyfile(),
                        Annotate(ReadTextFile(session.PathOf(flags.caddyfile)), "--caddyfile"));
    absl::StripAsciiWhitespace(spec.mutable_caddyfile());
  }
  ReadEnvFlags(session, flags.environment, *spec.mutable_container()->mutable_environment());
  return Apply(session, deployment);
}

}  // namespace

void DeclareServiceRun(Syntax parent) {
  auto [command, flags] = parent.Command("run", "Run an image as a new service", RunServiceRun);
  command.Examples(
      {"uc run -n web -p app.example.com:80/https nginx",
       "uc run -n db -v pgdata:/var/lib/postgresql/data -e POSTGRES_PASSWORD postgres:17"});
  command.FirstAndRest("IMAGE", flags.image, flags.command);
  command.Name("-n,--name", "NAME", flags.name, "The service's name (default: from the image)");
  command.Name("--project-name", "NAME", flags.project, "Its project (default: default)");
  command
      .List("-p,--publish", "PORT", flags.ports,
            "[HOSTNAME[/PATH]:]PORT/http[s], or [IP:]HOST_PORT:PORT[/udp][@host]")
      .Commas();
  DeclareEnvFlag(command, flags.environment);
  command.List("-v,--volume", "[SOURCE:]PATH[:ro]", flags.volumes,
               "A volume's name, or a path on the machine");
  DeclareShareVolume(command, flags.shared_volumes);
  command.Name("--caddyfile", "FILE", flags.caddyfile, "A Caddyfile snippet for the service");
  command.List("-m,--machine", "NAME", flags.machines, "Run only on these").Commas();
  command.Text("-u,--user", "USER[:GROUP]", flags.user, "The container's user");
  command.Choice("--mode", {"replicated", "global"}, flags.mode, "global is one on each machine");
  command.Number("--replicas", flags.replicas, "How many containers (default 1)");
  command.Choice("--pull", {"always", "missing", "never"}, flags.pull_policy,
                 "When to ask the registry (default missing)");
  command.Text("--cpu", "CORES", flags.cpus, "A limit such as 0.5");
  command.Text("--memory", "SIZE", flags.memory, "A limit such as 512m");
  command.Text("--shm-size", "SIZE", flags.shm_size, "The size of /dev/shm");
  command.List("--ulimit", "TYPE=SOFT[:HARD]", flags.ulimits, "Such as nofile=4096").Commas();
  command.Text("--entrypoint", "PROGRAM", flags.entrypoint,
               "In place of the image's; \"\" for none");
  command.Flag("--privileged", flags.privileged, "Give it all of the machine's powers");
  command.SkipHealth();
  command.RolloutFlags();
}

}  // namespace uc::cli
