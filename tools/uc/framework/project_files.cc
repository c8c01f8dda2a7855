#include "tools/uc/framework/project_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/replica_choice.h"
#include "resolver/validate.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxComposeInputBytes = 16 << 20;

absl::StatusOr<std::optional<ComposeProject>> LoadLocalOutline(Session& session) {
  UC_ASSIGN_OR_RETURN(const ComposeOptions options,
                      WithConsoleInput(session, {.outline_only = true}));
  absl::StatusOr<ComposeProject> local = LoadCompose(options);
  if (local.ok()) return std::optional(*std::move(local));
  if (HasComposeFiles(options)) return local.status();
  return std::optional<ComposeProject>();
}

bool HasAnyOf(const ComposeProject& project, const std::vector<std::string>& services) {
  return std::ranges::any_of(ServiceNames(project), [&](const std::string& name) {
    return absl::c_linear_search(services, name) ||
           absl::c_linear_search(services, name + "." + project.deployment.project());
  });
}

}  // namespace

void DeclareComposeFlags(Syntax command, ComposeOptions& options) {
  command.List("-f,--file", "FILE", options.files, "A Compose file, or - for stdin");
  command.List("-p,--profile", "NAME", options.profiles, "Enable a profile").Commas();
  command.List("--env-file", "FILE", options.env_files, "Read variables from this, not .env");
  command.Name("--project-name", "NAME", options.project_name, "The project's name");
}

absl::StatusOr<ComposeOptions> WithConsoleInput(Session& session, ComposeOptions options) {
  options.working_folder = session.console().working_folder;
  options.environment = session.console().environment;
  if (std::ranges::count(options.files, "-") > 0) {
    UC_ASSIGN_OR_RETURN(options.standard_input, session.ReadInput(kMaxComposeInputBytes + 1));
    if (options.standard_input.size() > kMaxComposeInputBytes)
      return absl::ResourceExhaustedError("standard input: larger than the limit of 16 MiB");
  }
  return options;
}

absl::StatusOr<ComposeProject> LoadProject(Session& session, ComposeOptions options) {
  UC_ASSIGN_OR_RETURN(options, WithConsoleInput(session, std::move(options)));
  return LoadCompose(options);
}

absl::StatusOr<ComposeProject> LoadOutline(Session& session, ComposeOptions options) {
  options.outline_only = true;
  return LoadProject(session, std::move(options));
}

std::vector<std::string> ServiceNames(const ComposeProject& project) {
  const auto& spared = project.deployment.spared();
  std::vector<std::string> names(spared.begin(), spared.end());
  for (const v1::ServiceSpec& spec : project.deployment.services()) names.push_back(spec.name());
  return names;
}

absl::StatusOr<std::string> LocalProjectName(Session& session) {
  UC_ASSIGN_OR_RETURN(const std::optional<ComposeProject> local, LoadLocalOutline(session));
  return local ? local->deployment.project() : std::string();
}

absl::StatusOr<ProjectConnection> ConnectForProject(Session& session, const std::string& project,
                                                    const std::vector<std::string>& services) {
  if (!project.empty()) UC_RETURN_IF_ERROR(ValidateProjectName(project));
  ProjectConnection connected;
  if (project.empty() && services.empty()) {
    UC_RETURN_IF_ERROR(session.Connect().status());
    return connected;
  }
  const absl::StatusOr<std::optional<ComposeProject>> outline = LoadLocalOutline(session);
  const std::optional<ComposeProject> local = outline.ok() ? *outline : std::nullopt;
  if (local) {
    connected.local_project = local->deployment.project();
    connected.is_local =
        project.empty() ? HasAnyOf(*local, services) : project == connected.local_project;
  }
  UC_RETURN_IF_ERROR(session.Connect(connected.is_local ? local->context : "").status());
  if (!outline.ok() && session.settings().connect.empty() && session.settings().context.empty()) {
    session.Warn(absl::StrCat("the Compose files here cannot be read, so this goes to ",
                              session.target().Name(),
                              " whatever their x-context says; see why: uc config"));
  }
  return connected;
}

absl::StatusOr<Client*> ConnectFor(Session& session, const std::string& project,
                                   const std::vector<std::string>& services) {
  UC_RETURN_IF_ERROR(ConnectForProject(session, project, services).status());
  return &session.client();
}

absl::StatusOr<std::vector<ServiceEntry>> FindServices(Session& session, const std::string& project,
                                                       const std::vector<std::string>& names) {
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected,
                      ConnectForProject(session, project, names));
  std::vector<ServiceEntry> found;
  UC_ASSIGN_OR_RETURN(const auto list,
                      session.client().ListServices(project, session.cancellation()));
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(found.emplace_back(), FindService(list, name, connected.local_project));
  }
  return found;
}

}  // namespace uc::cli
