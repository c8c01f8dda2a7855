#pragma once

#include <map>
#include <string>
#include <vector>

namespace uc {

// Says which Compose files to read, and which parts of the project to take from them.
struct ComposeOptions {
  // The files are merged in order, and "-" stands for `standard_input`. If none is given, they are
  // searched for as Docker Compose does, from `working_folder` upwards.
  std::vector<std::string> files;
  std::string standard_input;
  std::string working_folder = ".";
  // Overrides COMPOSE_PROJECT_NAME, the file's `name` and the folder's name.
  std::string project_name;
  // Files of variables to read in place of the project's .env.
  std::vector<std::string> env_files;
  std::vector<std::string> profiles;
  // Selects only these services, and enables their profiles. Their dependencies come along in the
  // deployment's `if_missing`, except for the jobs that they await, which are deployed in full.
  std::vector<std::string> services;
  // The caller's variables, which override those of .env. See ProcessEnvironment.
  std::map<std::string, std::string> environment;
  // For a caller that deploys nothing: a spec holds only its name, image, platform, pull policy and
  // dependencies. No mounted file is read, and no key is refused.
  bool outline_only = false;
  // Gives an outline the deployment's `checkout` too, which takes a few calls to Git.
  bool with_checkout = false;
};

}  // namespace uc
