#include "client/compose/convert/mounts.h"

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/compose/convert/assign.h"
#include "client/compose/convert/joins.h"
#include "client/compose/convert/local_paths.h"
#include "client/compose/text/scalars.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::Mount;

void ReadVolume(const Field& item, ServiceDraft& service, Mount& mount) {
  const std::string& key = item->At("source").text;
  const Field declared = service.project().Resource("volumes", key);
  mount.set_type(Mount::TYPE_VOLUME);
  mount.set_source(declared->At("name").text);
  for (const char* setting : {"driver", "driver_opts", "labels", "external"}) {
    Assign(declared.At(setting), absl::StrCat("volume.", setting), mount);
  }
  if (declared->At("name").implied && !mount.volume().external()) {
    mount.mutable_volume()->set_short_name(key);
  }
  const Field own = item.At("volume");
  if (own->Has("labels")) CopyPairs(own->At("labels"), *mount.mutable_volume()->mutable_labels());
  Assign(own.At("nocopy"), "volume.no_copy", mount);
  Assign(own.At("subpath"), "volume.subpath", mount);
}

void ReadBind(const Field& item, ServiceDraft& service, Mount& mount) {
  const Node& source = item->At("source");
  if (!source.text.starts_with('/')) {
    return item.Error(QuoteInput(source.text),
                      " is a Windows path; write it as ./PATH, from the project");
  }
  if (source.text.starts_with(service.project().found.folder + "/")) {
    item.Warn("an absolute path is the machine's; for the project's own files, write ./PATH");
  }
  mount.set_type(Mount::TYPE_BIND);
  mount.set_source(source.text);
  const Field bind = item.At("bind");
  if (item->Has("bind") && !bind->Has("create_host_path")) {
    mount.mutable_bind()->set_create_host_path(true);
  }
  for (const char* setting : {"propagation", "selinux", "recursive"}) {
    Assign(bind.At(setting), absl::StrCat("bind.", setting), mount);
  }
  Assign(bind.At("x-everywhere"), "bind.everywhere", mount);
}

void ReadTmpfsOptions(const Node& tmpfs, Mount& mount) {
  mount.set_type(Mount::TYPE_TMPFS);
  std::vector<std::string> options;
  if (tmpfs.Has("size")) options.push_back("size=" + tmpfs.At("size").text);
  if (tmpfs.Has("mode")) options.push_back(absl::StrFormat("mode=%o", tmpfs.At("mode").Integer()));
  if (!options.empty()) mount.mutable_tmpfs()->set_options(absl::StrJoin(options, ","));
}

Mount ReadMount(const Field& item, ServiceDraft& service) {
  Mount mount;
  mount.set_target(item->At("target").text);
  mount.set_read_only(item->At("read_only").IsTrue());
  const std::string& type = item->At("type").text;
  if (const Node* path = LocalPathOf(item.node(), service.project())) {
    MountLocalPath(item, *path, service, mount);
  } else if (type == "volume") {
    ReadVolume(item, service, mount);
  } else if (type == "bind") {
    ReadBind(item, service, mount);
  } else if (type == "tmpfs") {
    ReadTmpfsOptions(item->At("tmpfs"), mount);
  } else if (type == "image") {
    item.Error("an image cannot be mounted; write `COPY --from=", item->At("source").text, " / ",
               mount.target(), "` in the service's Dockerfile");
  } else {
    item.Error("the type ", type, " is not supported; write volume, bind or tmpfs");
  }
  if (type == "bind" && !item->At("target").text.starts_with('/')) {
    item.Error("the target ", QuoteInput(mount.target()),
               " is not absolute; write SOURCE:TARGET[:ro]");
  }
  return mount;
}

// Mounts the named volumes and paths that another service lists. The planner must know these. The
// machine adds the anonymous volumes, which only the other service's container can tell.
void CopyDeclaredMounts(const Field& volumes, bool read_only, ServiceDraft& service) {
  for (const Field& item : volumes.Items()) {
    const bool covered = std::ranges::count(service.container().mounts(), item->At("target").text,
                                            &Mount::target) > 0;
    if (covered || item->At("type").text == "tmpfs" || item->At("source").IsEmpty()) continue;
    Mount& mount = *service.container().add_mounts() = ReadMount(item, service);
    if (read_only) mount.set_read_only(true);
  }
}

}  // namespace

void ReadVolumes(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items())
    *service.container().add_mounts() = ReadMount(item, service);
}

void ReadVolumesFrom(const Field& field, ServiceDraft& service) {
  std::deque<VolumeSource> sources;
  for (const Field& item : field.Items()) {
    const VolumeSource& source = sources.emplace_back(ReadVolumeSource(item, service));
    if (!source.service.empty())
      service.spec.add_volumes_from(source.service + (source.read_only ? ":ro" : ""));
  }
  // A service also passes on what it has from others.
  for (std::set<std::string> seen = {"", service.name}; !sources.empty(); sources.pop_front()) {
    const VolumeSource& source = sources.front();
    if (!seen.insert(source.service).second) continue;
    const Field owner(service.project().declared.At(source.service), "", field.diagnostics());
    CopyDeclaredMounts(owner.At("volumes"), source.read_only, service);
    for (const Field& item : owner.At("volumes_from").Items())
      sources.emplace_back(ReadVolumeSource(item, service)).read_only |= source.read_only;
  }
}

void ReadTmpfs(const Field& field, ServiceDraft& service) {
  for (const std::string& text : field->Texts()) {
    const auto [target, options] = SplitAtColon(text);
    Mount& mount = *service.container().add_mounts();
    mount.set_type(Mount::TYPE_TMPFS);
    mount.set_target(target);
    if (!options.empty()) mount.mutable_tmpfs()->set_options(options);
  }
}

}  // namespace uc::compose
