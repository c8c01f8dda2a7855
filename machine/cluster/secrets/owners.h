// The ownership of secrets. One name can have several values, each for different projects.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "machine/cluster/store/view.h"

namespace uc::secrets {

// Returns a secret's id in the store. The id is NAME if the secret was set without a project.
// Otherwise it is NAME/PROJECT, where PROJECT is one of the projects that get the value.
std::string SecretId(const std::string& name, const std::string& project);
std::string NameOfSecret(const std::string& id);

// Works out which projects get which value of a secret. No project gets two values for one name.
// The view must outlive this object, which is not thread-safe.
class SecretOwners {
 public:
  explicit SecretOwners(const store::ClusterView& view) : view_(view) {}

  // Returns the projects that get the value `id`. An unclaimed value belongs to the projects whose
  // stored specs name it, so a secret that is removed and set again stays with those projects.
  std::set<std::string> ProjectsOf(const std::string& id);

  // Returns the id of the value that the project gets under `name`, or an empty string.
  std::string IdFor(const std::string& name, const std::string& project);

 private:
  // Like IdFor, but considers only the values that have been claimed.
  std::string ClaimedId(const std::string& name, const std::string& project) const;

  const store::ClusterView& view_;
  // For each secret's name, the projects whose stored specs use it. The map is built on first use.
  std::optional<std::map<std::string, std::set<std::string>>> users_;
};

}  // namespace uc::secrets
