#include "client/builder/local_docker.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/cancellable_run.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

using Words = std::vector<std::string>;

// Returns true if a variable of this name would change how Docker's own programs behave.
bool SteersDocker(const std::string& name) {
  constexpr std::array<absl::string_view, 9> kStarts = {
      "DOCKER_", "BUILDX_", "BUILDKIT_", "LD_", "XDG_", "SSH_", "SSL_", "GIT_", "OTEL_"};
  constexpr std::array<absl::string_view, 6> kNames = {"PATH", "HOME",    "TMPDIR",
                                                       "TERM", "GODEBUG", "GOMAXPROCS"};
  return absl::EndsWithIgnoreCase(name, "_PROXY") ||
         std::ranges::find(kNames, name) != kNames.end() ||
         std::ranges::any_of(
             kStarts, [&](absl::string_view start) { return absl::StartsWith(name, start); });
}

// Quotes one field of a flag that Docker reads as CSV.
std::string CsvField(const std::string& text) {
  if (text.find_first_of(",\"\n") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

Words PlainFlags(const BuildSpec& spec) {
  Words flags;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) flags.push_back(absl::StrCat(flag, "=", value));
  };
  for (const auto& [flag, values] :
       {std::pair("--tag", &spec.tags), std::pair("--platform", &spec.platforms),
        std::pair("--ssh", &spec.ssh), std::pair("--cache-from", &spec.cache_from),
        std::pair("--cache-to", &spec.cache_to), std::pair("--allow", &spec.entitlements),
        std::pair("--add-host", &spec.extra_hosts)}) {
    for (const std::string& value : *values) add(flag, value);
  }
  for (const auto& [key, value] : spec.labels) add("--label", absl::StrCat(key, "=", value));
  for (const auto& [key, value] : spec.additional_contexts) {
    add("--build-context", absl::StrCat(key, "=", value));
  }
  for (const auto& [key, limit] : spec.ulimits) {
    add("--ulimit", absl::StrCat(key, "=", limit.soft, ":", limit.hard));
  }
  add("--target", spec.target);
  add("--network", spec.network);
  add("--isolation", spec.isolation);
  add("--provenance", spec.provenance);
  add("--sbom", spec.sbom);
  if (spec.shm_size > 0) add("--shm-size", absl::StrCat(spec.shm_size));
  if (spec.privileged) add("--allow", "security.insecure");
  if (spec.no_cache) flags.emplace_back("--no-cache");
  if (spec.pull) flags.emplace_back("--pull");
  return flags;
}

absl::StatusOr<OwnImage> ParseImage(const std::string& name, const std::string& text) try {
  nlohmann::json facts = nlohmann::json::parse(text).at(0);
  const std::string variant = facts.value("Variant", "");
  OwnImage image = {
      .name = name,
      .id = facts.at("Id"),
      .digest = facts.at("Id"),
      .platform = absl::StrCat(facts.value("Os", ""), "/", facts.value("Architecture", ""),
                               variant.empty() ? "" : "/", variant)};
  for (const nlohmann::json& layer : facts["RootFS"]["Layers"]) image.layers.push_back(layer);
  return image;
} catch (const nlohmann::json::exception&) {
  return absl::InternalError("what docker image inspect says of " + name + " cannot be read");
}

}  // namespace

// Values go through the environment, because anyone can read a process's arguments.
LocalDocker::Command LocalDocker::BuildCommand(const BuildSpec& spec, const std::string& name) {
  Command command = {.arguments = {"build", "--tag=" + name}};
  Words& arguments = command.arguments;
  for (std::string& flag : PlainFlags(spec)) arguments.push_back(std::move(flag));
  for (const auto& [key, value] : spec.args) {
    arguments.push_back(absl::StrCat("--build-arg=", key, SteersDocker(key) ? "=" + value : ""));
    if (!SteersDocker(key)) command.environment[key] = value;
  }
  for (const BuildSpec::Secret& secret : spec.secrets) {
    const std::string variable = absl::StrCat("UC_BUILD_SECRET_", arguments.size());
    if (secret.file.empty()) command.environment[variable] = secret.value;
    arguments.push_back(
        absl::StrCat("--secret=", CsvField("id=" + secret.id), ",",
                     CsvField(secret.file.empty() ? "env=" + variable : "src=" + secret.file)));
  }
  if (!spec.dockerfile_inline.empty()) {
    arguments.emplace_back("--file=-");
  } else if (!spec.dockerfile.empty()) {
    const std::filesystem::path folder = absl::StartsWith(spec.context, "/") ? spec.context : "";
    arguments.push_back("--file=" + (folder / spec.dockerfile).string());
  }
  return command;
}

absl::StatusOr<std::string> LocalDocker::Ask(Words arguments) const {
  arguments.insert(arguments.begin(), options_.program);
  UC_ASSIGN_OR_RETURN(std::string answer, RunChecked(arguments, {}, cancellation_));
  absl::StripAsciiWhitespace(&answer);
  return answer;
}

absl::Status LocalDocker::Run(Command command) const {
  const std::string what = "docker " + command.arguments.front();
  command.arguments.insert(command.arguments.begin(), options_.program);
  UC_ASSIGN_OR_RETURN(
      Child child,
      Child::Spawn({.argv = command.arguments,
                    .environment = command.environment,
                    .stdin_fd = command.input_fd,
                    .stdout_fd = command.output_fd < 0 ? options_.output_fd : command.output_fd,
                    .stderr_fd = command.error_fd < 0 ? options_.output_fd : command.error_fd}));
  const Cancellation::Hook hook(cancellation_, [&] { child.Signal(SIGTERM); });
  const int code = child.Wait().value_or(-1);
  if (cancellation_.cancelled()) return absl::CancelledError("interrupted");
  return code == 0 ? absl::OkStatus()
                   : absl::UnknownError(absl::StrCat(what, " exited with code ", code));
}

absl::StatusOr<std::string> LocalDocker::Platform() const {
  return Annotate(Ask({"version", "--format", "{{.Server.Os}}/{{.Server.Arch}}"}),
                  "building needs Docker on this computer");
}

bool LocalDocker::HasBuildx() const { return Ask({"buildx", "version"}).ok(); }

absl::Status LocalDocker::Build(const BuildSpec& spec, const std::string& name, bool check,
                                std::string* output) const {
  Command command = BuildCommand(spec, name);
  if (check) command.arguments.emplace_back("--check");
  command.arguments.insert(command.arguments.end(), {"--", spec.context});
  Fd recipe;
  if (!spec.dockerfile_inline.empty()) {
    UC_ASSIGN_OR_RETURN(recipe, OpenUnnamedFile(options_.spool_folder));
    UC_RETURN_IF_ERROR(WriteAll(recipe.get(), spec.dockerfile_inline));
    lseek(recipe.get(), 0, SEEK_SET);
    command.input_fd = recipe.get();
  }
  if (output == nullptr) return Run(std::move(command));
  UC_ASSIGN_OR_RETURN(const Fd log, OpenUnnamedFile(options_.spool_folder));
  command.output_fd = command.error_fd = log.get();
  absl::Status status = Run(std::move(command));
  const uint64_t size = lseek(log.get(), 0, SEEK_END);
  UC_ASSIGN_OR_RETURN(*output, ReadExtent(log, {.size = size}));
  return status;
}

void LocalDocker::Show(absl::string_view output) const {
  if (options_.output_fd >= 0) WriteAll(options_.output_fd, output).IgnoreError();
}

absl::Status LocalDocker::Tag(const OwnImage& image, const std::string& name) const {
  return Ask({"tag", "--", image.id, name}).status();
}

absl::Status LocalDocker::Untag(const std::string& name) const {
  return Ask({"image", "rm", "--no-prune", "--", name}).status();
}

absl::StatusOr<OwnImage> LocalDocker::Find(const std::string& name,
                                           const std::string& platform) const {
  const absl::StatusOr<std::string> facts = Ask({"image", "inspect", "--", name});
  // docker exits with the same code for every failure. If the engine answers, the image is missing.
  if (!facts.ok() && Platform().ok()) {
    return absl::NotFoundError(absl::StrCat("this computer's Docker has no image ", name));
  }
  UC_RETURN_IF_ERROR(facts.status());
  UC_ASSIGN_OR_RETURN(OwnImage image, ParseImage(name, *facts));

  // Only Docker's classic store uses the config's digest as the id, and keeps one platform for each
  // image.
  const std::string store = Ask({"info", "--format", "{{.DriverStatus}}"}).value_or("containerd");
  if (absl::StrContains(store, "containerd") || !absl::StartsWith(image.id, "sha256:")) {
    UC_ASSIGN_OR_RETURN(const ImageArchive archive,
                        Export(name, PlatformsMatch(platform, image.platform) ? "" : platform));
    image = {name, image.id, archive.digest(), archive.platform(), archive.layers(), archive};
  }
  if (PlatformsMatch(platform, image.platform)) return image;
  return absl::NotFoundError(absl::StrCat(name, " is for ", image.platform, ", not ", platform));
}

absl::StatusOr<ImageArchive> LocalDocker::Save(const OwnImage& image) const {
  if (image.archive) return *image.archive;
  return Export(image.id, "");
}

absl::StatusOr<ImageArchive> LocalDocker::Export(const std::string& image,
                                                 const std::string& platform) const {
  UC_ASSIGN_OR_RETURN(Fd file, OpenUnnamedFile(options_.spool_folder));
  Words arguments = {"save", "--", image};
  if (!platform.empty()) arguments.insert(arguments.begin() + 1, "--platform=" + platform);
  UC_RETURN_IF_ERROR(Run({.arguments = arguments, .output_fd = file.get()}));
  return ImageArchive::Read(std::move(file));
}

absl::Status LocalDocker::PushToRegistry(const std::string& name) const {
  return Run({.arguments = {"push", "--", name}});
}

}  // namespace uc
