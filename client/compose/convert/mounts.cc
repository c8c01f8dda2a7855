#include "client/compose/convert/mounts.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/compose/convert/assign.h"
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

}  // namespace

void ReadVolumes(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items())
    *service.container().add_mounts() = ReadMount(item, service);
}

void ReadVolumesFrom(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(item->text, ':');
    const Node* other = service.project().declared.Find(parts.first);
    // The unknown service is already reported.
    if (other == nullptr && parts.first != "container") continue;
    const auto is_anonymous = [](const Node& mount) {
      return mount.At("type").text == "volume" && mount.At("source").IsEmpty();
    };
    if (other == nullptr || other->At("volumes").IsEmpty() || other->Has("volumes_from") ||
        std::ranges::any_of(other->At("volumes").items, is_anonymous)) {
      item.Error("only named volumes and paths can be shared; declare one, and mount it in both");
      continue;
    }
    item.Warn("shares what ", parts.first, " lists under `volumes`, but no VOLUME of its image");
    for (const Field& shared :
         Field(other->At("volumes"), "volumes", field.diagnostics()).Items()) {
      const bool covered = std::ranges::count(service.container().mounts(),
                                              shared->At("target").text, &Mount::target) > 0;
      if (covered || shared->At("type").text == "tmpfs") continue;
      Mount& mount = *service.container().add_mounts() = ReadMount(shared, service);
      if (parts.second == "ro") mount.set_read_only(true);
    }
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
