// Converts a project's normal form to service specs, as the key table describes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/compose/convert/service_draft.h"
#include "client/compose/load/options.h"
#include "client/compose/load/project.h"

namespace uc::compose {

// The result of a conversion. Builds are read separately, by client/compose/builds.h.
struct ConvertedProject {
  v1::Deployment deployment;
  // The commands of the secrets that the deployment uses, by secret.
  std::map<std::string, SecretCommand> secret_commands;
  std::vector<LocalFiles> local_files;
};

// Converts the selected services. Of the options, only `services` and `outline_only` count. Check
// the project's diagnostics before using the result.
ConvertedProject Convert(Project& project, const ComposeOptions& options, LocalInputs inputs);

}  // namespace uc::compose
