// A Compose project in Compose's normal form, which `uc config` prints and a deploy converts.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "client/compose/assemble.h"
#include "client/compose/compose.h"

namespace uc::compose {

// Its parts point to each other, so it stays where it is.
struct Project {
  explicit Project(const std::string& working_folder)
      : files(working_folder, diagnostics), assembler(files, diagnostics) {}

  Field Service(const std::string& service) {
    return {root.At("services").At(service), "", diagnostics};
  }

  // A volume, network, config or secret.
  Field Resource(const std::string& section, const std::string& key) {
    return {root.At(section).At(key), section + "." + key, diagnostics};
  }

  Diagnostics diagnostics;
  FileReader files;
  Assembler assembler;
  ProjectFiles found;

  std::string name;
  // A flag or a variable gave the name, so the same files may run under others too.
  bool name_is_chosen = false;
  // Nothing gave it a name, so it has its folder's.
  bool name_is_folders = false;
  // With only the services that the profiles and the options select.
  Node root;
  // All the services, selected or not, with their files of variables unread.
  Node declared;
};

// Fails if a fault stops the reading. Other faults are in the project's diagnostics, and their
// values are faulty.
absl::StatusOr<std::unique_ptr<Project>> ReadProject(const ComposeOptions& options,
                                                     bool refuse_slips = false);

// These services, and all that they reach through the items of `depends_on` that `follows` takes.
std::set<std::string> WithDependencies(std::vector<std::string> pending, const Node& services,
                                       bool (*follows)(const Node& dependency));

// The keys in `section` that the selected services refer to.
std::set<std::string> UsedResources(const Node& root, const std::string& section);

}  // namespace uc::compose
