#include "client/compose/convert/relations.h"

#include <utility>

#include "absl/strings/match.h"
#include "client/compose/load/project.h"
#include "client/compose/text/scalars.h"

namespace uc::compose {
namespace {

// Records an item of `links`, which is SERVICE[:ALIAS].
void RecordLink(const Node& item, Relations& relations) {
  if (item.kind != Node::Kind::kScalar) return;
  const auto [target, alias] = SplitAtColon(item.text);
  if (alias.empty() || alias == target) return;
  relations.links.emplace(target, Relations::Link{.alias = alias, .item = &item});
  relations.link_targets[alias].insert(target);
}

// Returns whether a path was written relative to the project's folder or the user's home.
bool IsLocal(const Node& path) { return path.path_base != Node::PathBase::kRoot; }

}  // namespace

Relations::Relations(const Project& project) {
  for (const auto& [name, service] : project.declared.entries) {
    if (service.Has("build")) built_images.insert(service.At("image").text);
    for (const auto& [other, dependency] : service.At("depends_on").entries) {
      if (IsAwaited(dependency)) awaited.insert(other);
    }
    for (const Node& item : service.At("links").items) RecordLink(item, *this);
    for (const Node& mount : service.At("volumes").items) {
      const Node* path = LocalPathOf(mount, project);
      if (path == nullptr) continue;
      const std::string absolute = ResolvePath("/", path->text);
      local_paths.emplace(absolute, path);
      if (!mount.At("read_only").IsTrue()) written_paths.insert(absolute);
    }
  }
}

bool IsAwaited(const Node& dependency) {
  return dependency.At("condition").text == "service_completed_successfully";
}

const Node* LocalPathOf(const Node& mount, const Project& project) {
  const std::string& type = mount.At("type").text;
  const Node& source = mount.At("source");
  if (type != "volume") return type == "bind" && IsLocal(source) ? &source : nullptr;
  // The local driver can make a volume of a path.
  const Node& options = project.root.At("volumes").At(source.text).At("driver_opts");
  const Node& device = options.At("device");
  return absl::StrContains(options.At("o").text, "bind") && IsLocal(device) ? &device : nullptr;
}

}  // namespace uc::compose
