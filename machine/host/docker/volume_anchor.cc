#include "machine/host/docker/volume_anchor.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/docker/anchor_names.h"
#include "machine/host/docker/engine.h"

namespace uc::docker {
namespace {

constexpr size_t kEmptyTarBytes = 1024;

std::string AnchorBody(const std::set<std::string>& volumes) {
  nlohmann::json mounts = nlohmann::json::array();
  for (const char* folder : {"/bin", "/lib", "/lib64", "/usr"}) {
    if (!PathExists(folder)) continue;
    mounts.push_back(
        {{"Type", "bind"}, {"Source", folder}, {"Target", folder}, {"ReadOnly", true}});
  }
  for (const std::string& volume : volumes) {
    mounts.push_back({{"Type", "volume"},
                      {"Source", volume},
                      {"Target", "/volumes/" + volume},
                      {"ReadOnly", true},
                      {"VolumeOptions", {{"NoCopy", true}}}});
  }
  const nlohmann::json host = {{"Mounts", mounts},
                               {"NetworkMode", "none"},
                               {"ReadonlyRootfs", true},
                               {"Init", false},
                               {"CapDrop", {"ALL"}},
                               {"SecurityOpt", {"no-new-privileges"}},
                               {"LogConfig", {{"Type", "none"}}},
                               {"RestartPolicy", {{"Name", "always"}}}};
  return nlohmann::json({{"Image", kAnchorImage},
                         {"Cmd", {"sleep", "2147483647"}},
                         {"User", "65534:65534"},
                         {"NetworkDisabled", true},
                         {"StopSignal", "SIGKILL"},
                         {"Labels", {{kAnchorLabel, "volumes"}}},
                         {"HostConfig", host}})
      .dump();
}

}  // namespace

absl::Status VolumeAnchor::Protect(const std::set<std::string>& volumes) {
  const absl::MutexLock lock(&mutex_);
  return Replace(volumes);
}

absl::Status VolumeAnchor::RemoveVolume(const std::string& volume, absl::Duration timeout) {
  const auto remove = [&] { return api_.Delete("/volumes/" + UrlEncode(volume), timeout); };
  const absl::MutexLock lock(&mutex_);
  absl::Status removed = remove();
  if (!absl::IsFailedPrecondition(removed)) return removed;
  UC_ASSIGN_OR_RETURN(const Containers anchors, List());
  std::set<std::string> others;
  for (const auto& [name, anchor] : anchors)
    others.insert(anchor.volumes.begin(), anchor.volumes.end());
  if (others.erase(volume) == 0) return removed;
  // A full disk has no room for a new anchor, and removing a volume is how the user frees space. So
  // if the replacement fails, the anchors are removed and then made again.
  const bool replaced = Replace(others).ok();
  if (!replaced) UC_RETURN_IF_ERROR(RemoveAllBut(""));
  removed = remove();
  if (!removed.ok()) others.insert(volume);
  if (!removed.ok() || !replaced) LogIfError("protecting volumes from a prune", Replace(others));
  return removed;
}

absl::StatusOr<VolumeAnchor::Containers> VolumeAnchor::List() const {
  const std::string filters = nlohmann::json({{"label", {kAnchorLabel}}}).dump();
  UC_ASSIGN_OR_RETURN(
      const std::vector<ListedContainer> listed,
      api_.Get("/containers/json?all=1&filters=" + UrlEncode(filters), ParseContainerList));
  Containers anchors;
  for (const ListedContainer& one : listed) anchors[one.name] = one;
  return anchors;
}

absl::Status VolumeAnchor::Replace(const std::set<std::string>& volumes) {
  std::set<std::string> wanted;
  if (!volumes.empty()) {
    UC_ASSIGN_OR_RETURN(const std::string body, api_.Send({.url = "/volumes"}));
    UC_ASSIGN_OR_RETURN(const std::vector<Engine::Volume> existing, ParseVolumes(body, "[]"));
    for (const Engine::Volume& one : existing) {
      // Only plain local volumes are anchored. A prune spares the other kinds, and mounting them
      // may contact a server.
      if (volumes.contains(one.name()) && one.driver() == "local" && one.options().empty())
        wanted.insert(one.name());
    }
  }
  if (wanted.empty()) return RemoveAllBut("");

  const std::string name = "uc-anchor-" + Sha256Hex(absl::StrJoin(wanted, " ")).substr(0, 12);
  UC_ASSIGN_OR_RETURN(Containers anchors, List());
  if (!anchors.contains(name)) UC_RETURN_IF_ERROR(Create(name, wanted));
  if (!anchors[name].running) {
    const absl::Status started = api_.Post(ContainerPath(name, "/start")).status();
    if (!started.ok()) api_.Delete(ContainerPath(name, "?force=1")).IgnoreError();
    UC_RETURN_IF_ERROR(started);
  }
  return anchors.size() == 1 ? absl::OkStatus() : RemoveAllBut(name);
}

absl::Status VolumeAnchor::Create(const std::string& name,
                                  const std::set<std::string>& volumes) const {
  const auto create = [&] {
    return api_.Post("/containers/create?name=" + name, AnchorBody(volumes)).status();
  };
  absl::Status created = create();
  if (!absl::IsNotFound(created)) return created;
  UC_RETURN_IF_ERROR(api_.Send({.method = "POST",
                                .url = "/images/create?fromSrc=-&repo=" + UrlEncode(kAnchorImage),
                                .headers = {kTarType, "Expect:"},
                                .body = std::string(kEmptyTarBytes, '\0'),
                                .timeout = kChangeTimeout})
                         .status());
  return create();
}

absl::Status VolumeAnchor::RemoveAllBut(const std::string& kept) const {
  UC_ASSIGN_OR_RETURN(const Containers anchors, List());
  for (const auto& [name, anchor] : anchors) {
    if (name == kept) continue;
    const absl::Status removed = api_.Delete(ContainerPath(name, "?force=1"));
    if (!absl::IsNotFound(removed)) UC_RETURN_IF_ERROR(removed);
  }
  return absl::OkStatus();
}

}  // namespace uc::docker
