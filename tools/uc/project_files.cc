#include "tools/uc/project_files.h"

#include <algorithm>
#include <array>
#include <istream>

#include "absl/strings/str_cat.h"
#include "base/status.h"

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

absl::Status SpareInactiveServices(Session& session, ComposeProject& project) {
  if (project.inactive.empty()) return absl::OkStatus();
  v1::Deployment& deployment = project.deployment;
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect(project.context));
  UC_ASSIGN_OR_RETURN(const auto list,
                      client->ListServices(deployment.project(), session.cancellation()));
  for (const auto& entry : list.services()) {
    const std::string& name = entry.service();
    if (std::ranges::count(project.inactive, name) > 0 ||
        std::ranges::count(deployment.services(), name, &v1::ServiceSpec::name) > 0) {
      continue;
    }
    if (deployment.remove_orphans()) {
      deployment.add_remove(name);
    } else {
      session.Warn(
          absl::StrCat(name, " is not in the project's files; --remove-orphans removes it"));
    }
  }
  deployment.set_whole_project(false);
  deployment.set_remove_orphans(false);
  return absl::OkStatus();
}

}  // namespace uc::cli
