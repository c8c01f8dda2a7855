// Loads Compose files for commands, and lets the local ones choose the project and the cluster. The
// local files are those that Docker Compose would find from the working folder.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/compose/compose.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {

// Declares the flags that choose the Compose files, their profiles and the project's name.
void DeclareComposeFlags(Syntax command, ComposeOptions& options);

// Adds the working folder, the environment and, if a file is "-", standard input.
absl::StatusOr<ComposeOptions> WithConsoleInput(Session& session, ComposeOptions options);

// Loads the project that the flags choose. LoadOutline sets ComposeOptions::outline_only, for a
// command that deploys nothing.
absl::StatusOr<ComposeProject> LoadProject(Session& session, ComposeOptions options);
absl::StatusOr<ComposeProject> LoadOutline(Session& session, ComposeOptions options);

// Returns the names of all services, even those that no enabled profile includes.
std::vector<std::string> ServiceNames(const ComposeProject& project);

// Returns the project of the local files, or an empty name if there are none. Files that cannot be
// read are an error.
absl::StatusOr<std::string> LocalProjectName(Session& session);

struct ProjectConnection {
  // The project of the local files, or empty.
  std::string local_project;
  // Whether the command names the local project, or one of its services.
  bool is_local = false;
};

// Connects. The `x-context` of the local files chooses the cluster if they belong to `project` or,
// when that is empty, if they have one of `services`, each NAME[.PROJECT]. Unreadable files are
// ignored, with a warning if they might have chosen the cluster.
absl::StatusOr<ProjectConnection> ConnectForProject(Session& session, const std::string& project,
                                                    const std::vector<std::string>& services);

// As ConnectForProject, for a caller that needs only the client.
absl::StatusOr<Client*> ConnectFor(Session& session, const std::string& project,
                                   const std::vector<std::string>& services = {});

using ServiceEntry = v1::ListServicesResponse::Entry;

// Connects as ConnectForProject does, and finds the service that each NAME[.PROJECT] means, within
// `project` if that is given. Of several services with one name, the local project's wins.
absl::StatusOr<std::vector<ServiceEntry>> FindServices(Session& session, const std::string& project,
                                                       const std::vector<std::string>& names);

}  // namespace uc::cli
