#pragma once

#include <map>
#include <string>
#include <vector>

namespace uc {

// The command whose output is a secret's value.
struct SecretCommand {
  std::vector<std::string> words;
  std::string folder;
  // Variables that are set on top of this process's environment.
  std::map<std::string, std::string> environment;
};

}  // namespace uc
