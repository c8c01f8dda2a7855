// What the commands that read a Compose project share.
#pragma once

#include "absl/status/statusor.h"
#include "client/compose/compose.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

// Adds the working folder, the environment and, if a file is "-", standard input.
absl::StatusOr<ComposeOptions> WithSurroundings(Session& session, ComposeOptions options);

// Of the files and services that the command names.
absl::StatusOr<ComposeProject> LoadProject(Session& session, const DeployCommand& command,
                                           bool outline_only = false);

// With those that no enabled profile includes.
std::vector<std::string> ServiceNames(const ComposeProject& project);

// The project of the Compose files here. Empty if there are none; an error if they cannot be read.
absl::StatusOr<std::string> ProjectHere(Session& session);

struct Connected {
  Client* client = nullptr;
  // The project of the Compose files here, or empty.
  std::string home;
  // The command names that project, or one of its services.
  bool at_home = false;
};

// Connects. The `x-context` of the Compose files here counts if they are those of `project`; or,
// with none given, if they have one of `services`, each NAME[.PROJECT]. Files that cannot be read
// are passed over, with a warning if they might have chosen the cluster.
absl::StatusOr<Connected> ConnectFromHere(Session& session, const std::string& project,
                                          const std::vector<std::string>& services);

// The same, for a caller that needs only the client.
absl::StatusOr<Client*> ConnectFor(Session& session, const std::string& project,
                                   const std::vector<std::string>& services = {});

struct FoundServices {
  Client* client;
  // One for each name.
  std::vector<v1::ListServicesResponse::Entry> services;
};

// Connects so, and finds what each NAME[.PROJECT] means: in `project`, if that is given. Of several
// services of one name, that of the Compose files here is meant.
absl::StatusOr<FoundServices> FindServices(Session& session, const std::string& project,
                                           const std::vector<std::string>& names);

}  // namespace uc::cli
