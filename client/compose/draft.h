// What the readers that the table of keys names work on. Each takes one canonical value to its part
// of a service's spec, and leaves to the resolver's validation what that checks.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "client/compose/archive.h"
#include "client/compose/convert.h"
#include "client/compose/project.h"
#include "client/compose/relations.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

using TextMap = google::protobuf::Map<std::string, std::string>;

// What a project's services share.
struct Conversion {
  Project& project;
  const Relations relations;
  const LocalInputs inputs;
  std::map<std::string, SecretCommand> secret_commands;
  // By local path, so that each is packed once.
  std::map<std::pair<std::string, Owners>, absl::StatusOr<v1::ProjectFiles>> packed;
};

struct ServiceDraft {
  v1::ContainerSpec& container() { return *spec.mutable_container(); }
  Project& project() const { return shared.project; }
  const Relations& relations() const { return shared.relations; }

  Conversion& shared;
  const std::string& name;
  const Node& node;
  v1::ServiceSpec spec;
};

inline void CopyPairs(const Node& map, TextMap& target) {
  for (const auto& [name, value] : map.entries) target[name] = value.text;
}

}  // namespace uc::compose
