#include "machine/cluster/store/shipped_files.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace uc::store {
namespace {

// The number of consecutive failed deploys whose files a volume is assumed to still hold.
constexpr int kMaxPendingVersions = 10;

// The id is PROJECT/REVISION/SERVICE.
uint64_t RevisionInSpecId(const std::string& id) {
  const size_t start = id.find('/') + 1;
  uint64_t revision = 0;
  return absl::SimpleAtoi(id.substr(start, id.find('/', start) - start), &revision) ? revision : 0;
}

}  // namespace

std::optional<std::string> PathBelow(const std::string& path, const std::string& folder) {
  if (folder.empty()) return path;
  if (path == folder) return "";
  if (!path.starts_with(folder + "/")) return std::nullopt;
  return path.substr(folder.size() + 1);
}

std::string JoinRelativePaths(const std::string& folder, const std::string& path) {
  return absl::StrCat(folder, folder.empty() || path.empty() ? "" : "/", path);
}

const v1::Mount* EnclosingMount(const v1::Mount& nested, const v1::ContainerSpec& container) {
  if (!nested.local().nested() || nested.local().parents().empty()) return nullptr;
  const v1::LocalPath::Parent& parent = nested.local().parents(0);
  for (const v1::Mount& mount : container.mounts()) {
    if (mount.local().volume() == parent.volume() && !mount.local().nested() &&
        JoinRelativePaths(mount.target(), parent.subpath()) == nested.target()) {
      return &mount;
    }
  }
  return nullptr;
}

std::vector<ShippedFiles> FilesShippedBy(const v1::ServiceSpec& spec) {
  std::vector<ShippedFiles> shipped;
  for (const v1::Mount& mount : spec.container().mounts()) {
    if (mount.type() != v1::Mount::TYPE_VOLUME || mount.source().empty()) continue;
    if (!mount.local().nested()) {
      shipped.push_back({.mount = &mount, .files = &mount.files(), .service = spec.name()});
    } else if (const v1::Mount* enclosing = EnclosingMount(mount, spec.container());
               enclosing != nullptr && enclosing->type() == v1::Mount::TYPE_VOLUME) {
      shipped.push_back(
          {&mount, &enclosing->files(), mount.local().parents(0).subpath(), spec.name()});
    }
  }
  return shipped;
}

std::vector<ShippedFiles> FilesShippedInto(const ClusterView& view, const std::string& project,
                                           const std::string& volume, uint64_t before_revision) {
  const v1::ProjectRecord& head = view.projects.Get(project);
  std::vector<ShippedFiles> history;
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    const uint64_t revision = RevisionInSpecId(id);
    if (revision >= before_revision) break;
    const auto committed = head.services().find(row.value.name());
    for (ShippedFiles& version : FilesShippedBy(row.value)) {
      if (version.volume() != volume) continue;
      version.revision = revision;
      version.current = committed != head.services().end() && committed->second == revision;
      version.pending =
          revision > (committed == head.services().end() ? head.revision() : committed->second);
      history.push_back(std::move(version));
    }
  }
  std::ranges::reverse(history);
  return history;
}

const ShippedFiles* MergeBaseOf(const ShippedFiles& wanted,
                                const std::vector<ShippedFiles>& history) {
  const auto rank = [&](const ShippedFiles& version) {
    return std::tuple(version.current && version.service == wanted.service, version.current,
                      !version.pending, version.revision, version.scope().size());
  };
  const ShippedFiles* base = nullptr;
  for (const ShippedFiles& version : history) {
    if (!PathBelow(wanted.scope(), version.scope())) continue;
    if (base == nullptr || rank(version) > rank(*base)) base = &version;
  }
  return base;
}

std::set<std::string> SpecsOfShippedFiles(const ClusterView& view, const std::string& project,
                                          const std::set<std::string>& kept) {
  std::set<std::string> volumes;
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    for (const v1::Mount& mount : row.value.container().mounts()) {
      if (mount.has_files() && !mount.source().empty() &&
          !view.volume_locations.Under(mount.source() + "/").empty()) {
        volumes.insert(mount.source());
      }
    }
  }
  std::set<std::string> needed;
  for (const std::string& volume : volumes) {
    int pending = 0;
    std::set<std::string> ids;
    uint64_t last_committed = 0;
    bool covered = false;
    for (const ShippedFiles& version : FilesShippedInto(view, project, volume)) {
      const std::string id = keys::SpecId(project, version.revision, version.service);
      covered = covered || (kept.contains(id) && !version.pending);
      if (!version.pending) last_committed = std::max(last_committed, version.revision);
      if (version.pending ? ++pending <= kMaxPendingVersions : version.revision == last_committed)
        ids.insert(id);
    }
    if (!covered) needed.merge(ids);
  }
  return needed;
}

}  // namespace uc::store
