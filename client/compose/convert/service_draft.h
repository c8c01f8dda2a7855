// The state that the key table's readers work on. Each reader converts one canonical value to its
// part of a service's spec, and does not repeat the checks of the resolver's validation.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compose/convert/local_files.h"
#include "client/compose/convert/relations.h"
#include "client/compose/convert/secret_command.h"
#include "client/compose/load/project.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

using TextMap = google::protobuf::Map<std::string, std::string>;

// Says whether to read the mounted paths, and the files and variables of configs and secrets.
// Without them a project's text can still be checked, but its specs are not fit to deploy.
enum class LocalInputs { kRead, kLeftUnread };

// The state that is shared while a project's services are converted.
struct Conversion {
  Project& project;
  const Relations relations;
  const LocalInputs inputs;
  std::map<std::string, SecretCommand> secret_commands;
  // The files of each local path, by its name and LocalFiles::for_volume, so that each path is
  // packed once.
  std::map<std::pair<std::string, bool>, absl::StatusOr<v1::ProjectFiles>> packed;
  std::vector<LocalFiles> local_files;
  // See Deployment.missing_paths.
  std::set<std::string> missing_paths;
};

// One service while it is converted: its node in the normal form, and the spec built so far.
struct ServiceDraft {
  v1::ContainerSpec& container() { return *spec.mutable_container(); }
  Project& project() const { return shared.project; }
  const Relations& relations() const { return shared.relations; }

  Conversion& shared;
  const std::string& name;
  const Node& node;
  v1::ServiceSpec spec;
  // The keys that could not be converted, by their fields' names.
  std::set<std::string> failed_keys;
};

inline void CopyPairs(const Node& map, TextMap& target) {
  for (const auto& [name, value] : map.entries) target[name] = value.text;
}

}  // namespace uc::compose
