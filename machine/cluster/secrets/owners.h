// Which projects get which of the values that the cluster keeps under one name.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "machine/cluster/store/view.h"

namespace uc {

// A secret's id in the store is its name if it was set without a project, and else NAME/PROJECT,
// where PROJECT is one of those that get the value.
std::string SecretId(const std::string& name, const std::string& project);
std::string NameOfSecret(const std::string& id);

// Answers for one view, which must outlive it. No project gets two values of one name.
class SecretOwners {
 public:
  explicit SecretOwners(const ClusterView& view) : view_(view) {}

  // The projects that get the value. A value that none has claimed belongs to those whose kept
  // specs name it, so that one which is removed and set again stays with them.
  std::set<std::string> ProjectsOf(const std::string& id);

  // The id of the value that the project gets under `name`. Empty if it gets none.
  std::string IdFor(const std::string& name, const std::string& project);

 private:
  // The same, among the values that have been claimed.
  std::string ClaimedId(const std::string& name, const std::string& project) const;

  const ClusterView& view_;
  // For each name, the projects whose kept specs have it. Made when it is first needed.
  std::optional<std::map<std::string, std::set<std::string>>> users_;
};

}  // namespace uc
