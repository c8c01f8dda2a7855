#include "client/compose/local_paths.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "client/compose/archive.h"
#include "resolver/names.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

using v1::Mount;

constexpr char kOnTheMachine[] = "; for a path on the machine, write an absolute one";

// The same wherever the project is checked out.
std::string PortableName(const Node& path, const Project& project) {
  const bool at_home = path.anchor == Node::Anchor::kHome;
  const std::string rest =
      std::filesystem::path(ResolvePath("/", path.text))
          .lexically_relative(at_home ? ValueOf(project.found.variables, "HOME")
                                      : project.found.folder);
  if (rest == ".") return at_home ? "~" : ".";
  return at_home ? "~/" + rest : rest.starts_with("../") || rest == ".." ? rest : "./" + rest;
}

// Of each other service that writes to a folder above `path`, or to anything below it.
void WarnOfOverlaps(const std::string& path, const Field& item, const ServiceDraft& service) {
  const auto& writers = service.relations().writers;
  const auto warn = [&](auto entry, auto end) {
    for (; entry != end; ++entry) {
      const auto& [name, written] = entry->second;
      if (name == service.name || !service.project().root.At("services").Has(name)) continue;
      item.Warn("this is a copy of its own, which does not show what ", name, " writes to ",
                PortableName(*written, service.project()), "; to share, mount the same path");
    }
  };
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    const auto [first, end] = writers.equal_range(path.substr(0, slash));
    warn(first, end);
  }
  // The character after / is 0.
  warn(writers.lower_bound(path + "/"), writers.lower_bound(path + "0"));
}

const absl::StatusOr<v1::ProjectFiles>& PackOnce(const std::string& path, Owners owners,
                                                 Conversion& shared) {
  const auto [entry, added] = shared.packed.try_emplace({path, owners});
  if (added) entry->second = PackFiles(path, owners);
  return entry->second;
}

void MountSeededVolume(const Field& item, const std::string& path, const std::string& name,
                       ServiceDraft& service, Mount& mount) {
  const std::string label = ToDnsLabel(name);
  const std::string key =
      absl::StrCat(label.empty() ? "project" : label, "-", Sha256Hex(name).substr(0, 8));
  mount.set_type(Mount::TYPE_VOLUME);
  mount.set_source(service.project().name + "_" + key);
  mount.mutable_volume()->set_short_name(key);
  // A bind mount hides what the image has there.
  mount.mutable_volume()->set_no_copy(true);
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return;
  const absl::StatusOr<v1::ProjectFiles>& files = PackOnce(path, Owners::kKeep, service.shared);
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
  const std::string name = PortableName(path, service.project());
  if (path.anchor == Node::Anchor::kHome) {
    item.Warn(name, " is taken from your home on this computer", kOnTheMachine);
  }
  WarnOfOverlaps(absolute, item, service);
  const bool written =
      service.relations().writers.contains(absolute) || item->At("type").text == "volume";
  if (!PathExists(absolute) && (!written || item->At("bind").Has("create_host_path"))) {
    return item.Error(name, " does not exist here", kOnTheMachine);
  }
  if (written) return MountSeededVolume(item, absolute, name, service, mount);

  const absl::StatusOr<v1::ProjectFiles>& files =
      PackOnce(absolute, Owners::kOnlyIfPrivate, service.shared);
  if (!files.ok()) {
    return item.Error("cannot ship ", name, ": ", files.status().message(),
                      ". Put it in the image or in a volume", kOnTheMachine);
  }
  mount.set_type(Mount::TYPE_FILES);
  mount.set_read_only(true);
  *mount.mutable_files() = *files;
  mount.mutable_files()->set_path(name);
}

void FitSeeds(v1::Deployment& deployment) {
  // The resolver and the secrets' commands add to it.
  constexpr size_t kRoom = kMaxDeploymentBytes - (64 << 10);
  std::map<std::string, std::vector<v1::ProjectFiles*>> seeds;
  std::multimap<size_t, std::string, std::greater<>> by_size;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    for (Mount& mount : *spec.mutable_container()->mutable_mounts()) {
      if (mount.type() != Mount::TYPE_VOLUME || !mount.has_files()) continue;
      seeds[mount.source()].push_back(mount.mutable_files());
      by_size.emplace(mount.files().archive().size(), mount.source());
    }
  }
  for (const auto& [size, volume] : by_size) {
    if (deployment.ByteSizeLong() <= kRoom) return;
    for (v1::ProjectFiles* files : seeds[volume]) files->clear_archive();
  }
}

}  // namespace uc::compose
