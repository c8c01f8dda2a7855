#include "client/compose/convert/local_paths.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "client/compose/convert/pack_files.h"
#include "resolver/names.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

using v1::Mount;

constexpr char kOnTheMachine[] = "; for a path on the machine, write an absolute one";

// Returns a name for the path that is the same wherever the project is checked out.
std::string PortableName(const std::string& absolute, Node::PathBase path_base,
                         const Project& project) {
  const bool at_home = path_base == Node::PathBase::kHome;
  const std::string rest = std::filesystem::path(absolute).lexically_relative(
      at_home ? ValueOf(project.found.variables, "HOME") : project.found.folder);
  if (rest == ".") return at_home ? "~" : ".";
  return at_home ? "~/" + rest : rest.starts_with("../") || rest == ".." ? rest : "./" + rest;
}

// Returns the name of the path's volume, without the project's prefix.
std::string VolumeKeyOf(const std::string& name) {
  const std::string label = ToDnsLabel(name);
  return absl::StrCat(label.empty() ? "project" : label, "-", Sha256Hex(name).substr(0, 8));
}

// Returns the folders above an absolute path, nearest first, without the root.
std::vector<std::string> FoldersAbove(const std::string& path) {
  std::vector<std::string> folders;
  for (size_t slash = path.rfind('/'); slash != 0 && slash != std::string::npos;
       slash = path.rfind('/', slash - 1)) {
    folders.push_back(path.substr(0, slash));
  }
  return folders;
}

// Describes the path and its parent folders. The parents are the folders within the path's portable
// name, because an earlier deploy may have mounted any of them, and any higher folders that are
// mounted now.
v1::LocalPath DescribeLocalPath(const std::string& absolute, Node::PathBase path_base,
                                const ServiceDraft& service) {
  const Project& project = service.project();
  const auto volume_of = [&](const std::string& name) {
    return absl::StrCat(project.name, "_", VolumeKeyOf(name));
  };
  v1::LocalPath local;
  local.set_path(PortableName(absolute, path_base, project));
  local.set_volume(volume_of(local.path()));
  for (const std::string& folder : FoldersAbove(absolute)) {
    const auto mounted = service.relations().local_paths.find(folder);
    const bool is_mounted = mounted != service.relations().local_paths.end();
    const std::string name =
        PortableName(folder, is_mounted ? mounted->second->path_base : path_base, project);
    if (!is_mounted && !local.path().starts_with(name + "/")) continue;
    v1::LocalPath::Parent& parent = *local.add_parents();
    parent.set_volume(volume_of(name));
    parent.set_subpath(absolute.substr(folder.size() + 1));
  }
  return local;
}

// Returns whether some service may write to the path, directly or through a folder above it.
bool IsWritten(const std::string& absolute, const Relations& relations) {
  const auto written = [&](const std::string& path) {
    return relations.written_paths.contains(path);
  };
  return written(absolute) || std::ranges::any_of(FoldersAbove(absolute), written);
}

// Drops the largest inline archives until the rest could fit in one deployment, so that memory does
// not grow with the number of paths.
void DropSurplusArchives(std::vector<LocalFiles>& paths) {
  const auto size_of = [](const LocalFiles& local) { return local.inline_archive.size(); };
  size_t total = 0;
  for (const LocalFiles& local : paths) total += size_of(local);
  while (total > kMaxDeploymentBytes) {
    LocalFiles& largest = *std::ranges::max_element(paths, {}, size_of);
    total -= size_of(largest);
    std::string().swap(largest.inline_archive);
  }
}

// Returns the path's files as blobs. Which paths go inline is decided once all are known.
absl::StatusOr<v1::ProjectFiles> Pack(const std::string& path, const std::string& name,
                                      bool for_volume, Conversion& shared) {
  UC_ASSIGN_OR_RETURN(PackedFiles packed,
                      PackFiles(path, {.for_volume = for_volume, .try_inline = true}));
  packed.as_blobs.set_path(name);
  shared.local_files.push_back(
      {path, for_volume, packed.as_blobs, std::move(packed.inline_archive)});
  DropSurplusArchives(shared.local_files);
  return packed.as_blobs;
}

const absl::StatusOr<v1::ProjectFiles>& PackOnce(const std::string& path, const std::string& name,
                                                 bool for_volume, Conversion& shared) {
  const auto [entry, added] = shared.packed.try_emplace({name, for_volume});
  if (added) entry->second = Pack(path, name, for_volume, shared);
  return entry->second;
}

void MountSeededVolume(const Field& item, const std::string& path, const std::string& name,
                       ServiceDraft& service, Mount& mount) {
  mount.set_type(Mount::TYPE_VOLUME);
  mount.set_source(mount.local().volume());
  mount.mutable_volume()->set_short_name(VolumeKeyOf(name));
  // A bind mount hides what the image has there.
  mount.mutable_volume()->set_no_copy(true);
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return;
  const absl::StatusOr<v1::ProjectFiles>& files =
      PackOnce(path, name, /*for_volume=*/true, service.shared);
  if (!files.ok() && !absl::IsResourceExhausted(files.status())) {
    item.Warn("cannot seed a new volume: ", files.status().message());
  }
  *mount.mutable_files() = files.ok() ? *files : OutlineFiles(path);
  mount.mutable_files()->set_path(name);
}

}  // namespace

void MountLocalPath(const Field& item, const Node& path, ServiceDraft& service, Mount& mount) {
  const std::string absolute = ResolvePath("/", path.text);
  if (service.shared.inputs == LocalInputs::kLeftUnread) return mount.set_type(Mount::TYPE_VOLUME);
  *mount.mutable_local() = DescribeLocalPath(absolute, path.path_base, service);
  const std::string name = mount.local().path();
  if (path.path_base == Node::PathBase::kHome) {
    item.Warn(name, " is taken from your home on this computer", kOnTheMachine);
  }
  const bool written =
      IsWritten(absolute, service.relations()) || item->At("type").text == "volume";
  // A path that may not be looked at is not missing, and packing it names the cause.
  std::error_code error;
  const bool missing = !std::filesystem::exists(absolute, error) && !error;
  if (missing && item->At("bind").Has("create_host_path")) {
    return item.Error(name, " does not exist here", kOnTheMachine);
  }
  if (written) return MountSeededVolume(item, absolute, name, service, mount);
  if (missing) {
    item.Warn(name, " does not exist here, so it is an empty folder", kOnTheMachine);
    service.shared.missing_paths.insert(name);
  }

  const absl::StatusOr<v1::ProjectFiles> files =
      missing ? PackEmptyFolder() : PackOnce(absolute, name, /*for_volume=*/false, service.shared);
  if (!files.ok()) {
    return item.Error("cannot ship ", name, ": ", files.status().message(),
                      ". Put it in the image or in a volume", kOnTheMachine);
  }
  mount.set_type(Mount::TYPE_FILES);
  mount.set_read_only(true);
  *mount.mutable_files() = *files;
  mount.mutable_files()->set_path(name);
}

}  // namespace uc::compose
