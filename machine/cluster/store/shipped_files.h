// The versions of local files that a project's kept specs have shipped into its volumes.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"

namespace uc {

// What one mount ships into its volume. It points into a spec.
struct ShippedFiles {
  const std::string& volume() const { return mount->source(); }
  // The part of the volume that the mount shows. Empty for all of it.
  const std::string& scope() const { return mount->local().subpath(); }
  // False if the files were too large to be sent. A path that did not exist is known, and empty.
  bool known() const { return files->digest().empty() || !files->archive().empty(); }

  const v1::Mount* mount = nullptr;
  // The mount's own, or for a nested mount those of the mount around it.
  const v1::ProjectFiles* files = nullptr;
  // The part of `files` that counts. Empty for all of them.
  std::string part;

  std::string service;
  uint64_t revision = 0;
  // Its spec is the service's committed one; or else its rollout has not been committed.
  bool current = false;
  bool pending = false;
};

// What follows `folder` in `path`, if that is `folder` or lies below it. Both are relative, and an
// empty folder is the top.
std::optional<std::string> PathBelow(const std::string& path, const std::string& folder);

// Joins two relative paths, either of which may be empty.
std::string JoinBelow(const std::string& folder, const std::string& path);

// The mount whose folder a nested mount lies in. Null if `nested` is no such mount.
const v1::Mount* MountAround(const v1::Mount& nested, const v1::ContainerSpec& container);

// One for each mount of a named volume.
std::vector<ShippedFiles> ShippedBy(const v1::ServiceSpec& spec);

// Of the project's kept specs from before that revision, the latest first.
std::vector<ShippedFiles> ShippedInto(const ClusterView& view, const std::string& project,
                                      const std::string& volume,
                                      uint64_t before_revision = UINT64_MAX);

// The version in `history` from which the local edits of `wanted` are counted: the service's own
// committed one, or else the latest that covers its part of the volume. Null if there is none.
const ShippedFiles* BaseOf(const ShippedFiles& wanted, const std::vector<ShippedFiles>& history);

// The ids of further specs that must outlive a pruning down to `kept`, because no other tells what
// was shipped into a volume that still exists.
std::set<std::string> SpecsOfShippedFiles(const ClusterView& view, const std::string& project,
                                          const std::set<std::string>& kept);

}  // namespace uc
