#include "tools/uc/framework/project_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/replica_choice.h"
#include "resolver/validate.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxComposeInputBytes = 16 << 20;

absl::StatusOr<std::optional<ComposeProject>> OutlineHere(Session& session) {
  absl::StatusOr<ComposeProject> here = LoadProject(session, {}, /*outline_only=*/true);
  if (here.ok()) return std::optional(*std::move(here));
  if (!absl::StrContains(here.status().message(), "no Compose file in ")) return here.status();
  return std::optional<ComposeProject>();
}

bool HasAnyOf(const ComposeProject& project, const std::vector<std::string>& services) {
  return std::ranges::any_of(ServiceNames(project), [&](const std::string& name) {
    return absl::c_linear_search(services, name) ||
           absl::c_linear_search(services, name + "." + project.deployment.project());
  });
}

}  // namespace

absl::StatusOr<ComposeOptions> WithSurroundings(Session& session, ComposeOptions options) {
  options.working_folder = session.console().working_folder;
  options.environment = session.console().environment;
  if (std::ranges::count(options.files, "-") > 0) {
    UC_ASSIGN_OR_RETURN(options.standard_input, session.ReadInput(kMaxComposeInputBytes + 1));
    if (options.standard_input.size() > kMaxComposeInputBytes)
      return absl::ResourceExhaustedError("standard input: larger than the limit of 16 MiB");
  }
  return options;
}

absl::StatusOr<ComposeProject> LoadProject(Session& session, const DeployCommand& command,
                                           bool outline_only) {
  UC_ASSIGN_OR_RETURN(const ComposeOptions options,
                      WithSurroundings(session, {.files = command.files,
                                                 .project_name = command.project,
                                                 .env_files = command.env_files,
                                                 .profiles = command.profiles,
                                                 .services = command.services,
                                                 .outline_only = outline_only}));
  return LoadCompose(options);
}

std::vector<std::string> ServiceNames(const ComposeProject& project) {
  const auto& spared = project.deployment.spared();
  std::vector<std::string> names(spared.begin(), spared.end());
  for (const v1::ServiceSpec& spec : project.deployment.services()) names.push_back(spec.name());
  return names;
}

absl::StatusOr<std::string> ProjectHere(Session& session) {
  UC_ASSIGN_OR_RETURN(const std::optional<ComposeProject> here, OutlineHere(session));
  return here ? here->deployment.project() : std::string();
}

absl::StatusOr<Connected> ConnectFromHere(Session& session, const std::string& project,
                                          const std::vector<std::string>& services) {
  if (!project.empty()) UC_RETURN_IF_ERROR(ValidateProjectName(project));
  Connected connected;
  if (project.empty() && services.empty()) {
    UC_ASSIGN_OR_RETURN(connected.client, session.Connect());
    return connected;
  }
  const absl::StatusOr<std::optional<ComposeProject>> outline = OutlineHere(session);
  const std::optional<ComposeProject> here = outline.ok() ? *outline : std::nullopt;
  if (here) {
    connected.home = here->deployment.project();
    connected.at_home = project.empty() ? HasAnyOf(*here, services) : project == connected.home;
  }
  UC_ASSIGN_OR_RETURN(connected.client, session.Connect(connected.at_home ? here->context : ""));
  if (!outline.ok() && session.settings().connect.empty() && session.settings().context.empty()) {
    session.Warn(absl::StrCat("the Compose files here cannot be read, so this goes to ",
                              session.target().Name(),
                              " whatever their x-context says; see why: uc config"));
  }
  return connected;
}

absl::StatusOr<Client*> ConnectFor(Session& session, const std::string& project,
                                   const std::vector<std::string>& services) {
  UC_ASSIGN_OR_RETURN(const Connected connected, ConnectFromHere(session, project, services));
  return connected.client;
}

absl::StatusOr<FoundServices> FindServices(Session& session, const std::string& project,
                                           const std::vector<std::string>& names) {
  UC_ASSIGN_OR_RETURN(const Connected connected, ConnectFromHere(session, project, names));
  FoundServices found = {.client = connected.client};
  UC_ASSIGN_OR_RETURN(const auto list, found.client->ListServices(project, session.cancellation()));
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(found.services.emplace_back(), FindService(list, name, connected.home));
  }
  return found;
}

}  // namespace uc::cli
