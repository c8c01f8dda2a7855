// The versions of local files that a project's stored specs have shipped into its volumes.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "proto/project_files.h"

namespace uc::store {

// The files that one mount ships into its volume. The struct points into a spec, which must outlive
// it.
struct ShippedFiles {
  const std::string& volume() const { return mount->source(); }
  // Returns the part of the volume that the mount shows, or an empty path for the whole volume.
  const std::string& scope() const { return mount->local().subpath(); }
  // Returns false if the files were too large to be sent. A path that did not exist counts as known
  // and empty.
  bool known() const { return files->digest().empty() || HasArchive(*files); }

  const v1::Mount* mount = nullptr;
  // The mount's own files or, for a nested mount, the files of the enclosing mount.
  const v1::ProjectFiles* files = nullptr;
  // The path within `files` that belongs to this mount. An empty path means all the files.
  std::string part;

  std::string service;
  uint64_t revision = 0;
  // `current` means that the spec is the service's committed spec. `pending` means that the spec's
  // rollout has not been committed.
  bool current = false;
  bool pending = false;
};

// Returns `path` relative to `folder`, or nullopt if `path` is neither `folder` nor below it. Both
// paths are relative, and an empty folder is the root.
std::optional<std::string> PathBelow(const std::string& path, const std::string& folder);

// Joins two relative paths, either of which may be empty.
std::string JoinRelativePaths(const std::string& folder, const std::string& path);

// Returns the mount in whose folder the mount `nested` lies, or null if there is no such mount.
const v1::Mount* EnclosingMount(const v1::Mount& nested, const v1::ContainerSpec& container);

// Returns an entry for each of the spec's mounts of a named volume.
std::vector<ShippedFiles> FilesShippedBy(const v1::ServiceSpec& spec);

// Returns what the project's stored specs before `before_revision` have shipped into the volume,
// the latest first.
std::vector<ShippedFiles> FilesShippedInto(const ClusterView& view, const std::string& project,
                                           const std::string& volume,
                                           uint64_t before_revision = UINT64_MAX);

// Returns the version in `history` against which the local edits of `wanted` are computed. That is
// the service's own committed version, or else the latest version that covers the same part of the
// volume. Returns null if there is no such version.
const ShippedFiles* MergeBaseOf(const ShippedFiles& wanted,
                                const std::vector<ShippedFiles>& history);

// Returns the ids of the specs that pruning must keep in addition to `kept`, because no other spec
// records what was shipped into a volume that still exists.
std::set<std::string> SpecsOfShippedFiles(const ClusterView& view, const std::string& project,
                                          const std::set<std::string>& kept);

}  // namespace uc::store
