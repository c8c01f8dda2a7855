// A Compose project in Compose's normal form, which `uc config` prints and a deploy converts.
#pragma once

#include <set>
#include <string>

#include "client/compose/load/assembler.h"

namespace uc::compose {

// Holds a loaded project's tree with everything that the tree points to: sources, contexts and
// diagnostics. The members point to each other, so a project must not be moved.
struct Project {
  Project(const Key& table, const std::string& working_folder)
      : root_key(table),
        diagnostics(SensitiveNames(table)),
        files(working_folder, diagnostics),
        assembler(table, files, diagnostics) {}

  Field Service(const std::string& service) {
    return {root.At("services").At(service), "", diagnostics};
  }

  // Returns a top-level volume, network, config or secret.
  Field Resource(const std::string& section, const std::string& key) {
    return {root.At(section).At(key), section + "." + key, diagnostics};
  }

  // The root of the key table that the project is read by.
  const Key& root_key;
  Diagnostics diagnostics;
  FileReader files;
  Assembler assembler;
  ProjectFiles found;

  std::string name;
  // A flag or a variable gave the name, so the same files may also run under other names.
  bool name_is_overridden = false;
  // Nothing named the project, so it has the name of its folder.
  bool name_is_from_folder = false;
  // The whole tree, with only the services that the profiles and the options select.
  Node root;
  // The names of the entries of `jobs`. From here on they are among the services of both trees.
  std::set<std::string> jobs;
  // All the services, selected or not. Their `env_file`s are not read.
  Node declared;
};

// Returns the `pending` services, and all that they reach through the `depends_on` items that
// `follows` accepts.
std::set<std::string> WithDependencies(std::vector<std::string> pending, const Node& services,
                                       bool (*follows)(const Node& dependency));

// Returns the keys of the top-level `section` that the selected services refer to.
std::set<std::string> UsedResources(const Node& root, const std::string& section);

// A value that starts with this scheme names a secret, and stands for the secret's content.
inline constexpr absl::string_view kSecretScheme = "secret://";

// Returns the secrets that any value in the tree names with that scheme.
std::set<std::string> SecretsInValues(const Node& node);

}  // namespace uc::compose
