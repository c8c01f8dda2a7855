#include "tools/uc/project_files.h"

#include <algorithm>
#include <array>
#include <istream>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/replica_choice.h"
#include "resolver/validate.h"

namespace uc::cli {
namespace {

absl::StatusOr<std::string> ReadInput(Session& session) {
  constexpr size_t kMaxBytes = 16 << 20;
  std::istream& in = session.console().in;
  std::string text;
  std::array<char, 65536> buffer = {};
  while (in.read(buffer.data(), buffer.size()).gcount() > 0) {
    text.append(buffer.data(), in.gcount());
    if (text.size() > kMaxBytes) {
      return absl::ResourceExhaustedError("standard input: larger than the limit of 16 MiB");
    }
  }
  if (session.cancellation().cancelled()) return absl::CancelledError("interrupted");
  return text;
}

absl::StatusOr<ComposeProject> OutlineHere(Session& session) {
  return LoadProject(session, {}, /*outline_only=*/true);
}

absl::StatusOr<Client*> ConnectBy(Session& session, const absl::StatusOr<ComposeProject>& here,
                                  const std::string& project,
                                  const std::vector<std::string>& services) {
  if (!project.empty()) UC_RETURN_IF_ERROR(ValidateProjectName(project));
  if (!here.ok()) return session.Connect();
  const std::string& home = here->deployment.project();
  std::vector<std::string> names = here->inactive;
  for (const v1::ServiceSpec& spec : here->deployment.services()) names.push_back(spec.name());
  const auto is_named = [&](const std::string& name) {
    return std::ranges::count(services, name) + std::ranges::count(services, name + "." + home) > 0;
  };
  const bool theirs = project.empty() ? std::ranges::any_of(names, is_named) : project == home;
  return session.Connect(theirs ? here->context : "");
}

}  // namespace

absl::StatusOr<ComposeOptions> WithSurroundings(Session& session, ComposeOptions options) {
  options.working_folder = session.console().working_folder;
  options.environment = session.console().environment;
  if (std::ranges::count(options.files, "-") > 0) {
    UC_ASSIGN_OR_RETURN(options.standard_input, ReadInput(session));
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

absl::StatusOr<Client*> ConnectFor(Session& session, const std::string& project,
                                   const std::vector<std::string>& services) {
  return ConnectBy(session, OutlineHere(session), project, services);
}

absl::StatusOr<FoundServices> FindServices(Session& session, const std::string& project,
                                           const std::vector<std::string>& names) {
  const absl::StatusOr<ComposeProject> here = OutlineHere(session);
  FoundServices found;
  UC_ASSIGN_OR_RETURN(found.client, ConnectBy(session, here, project, names));
  UC_ASSIGN_OR_RETURN(const auto list, found.client->ListServices(project, session.cancellation()));
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(found.services.emplace_back(),
                        FindService(list, name, here.ok() ? here->deployment.project() : ""));
  }
  return found;
}

}  // namespace uc::cli
