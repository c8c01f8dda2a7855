#include "client/compose/mounts.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::Mount;

std::string TextAt(const Field& field, const std::string& key) {
  const std::optional<Field> value = field.Find(key);
  return value ? value->Text().value_or("") : "";
}

bool FlagAt(const Field& field, const std::string& key) {
  const std::optional<Field> value = field.Find(key);
  return value && value->Bool() == true;
}

Mount ReadShortSyntax(const Field& item) {
  std::vector<std::string> parts = absl::StrSplit(item.Text().value_or(""), ':');
  if (parts.size() > 3) item.Error("too many colons");
  if (parts.size() == 1) parts.insert(parts.begin(), "");
  parts.resize(3);
  Mount mount;
  const bool is_path = parts[0].find_first_of("/.~") == 0;
  mount.set_type(is_path ? Mount::TYPE_BIND : Mount::TYPE_VOLUME);
  mount.set_source(parts[0]);
  mount.set_target(parts[1]);
  if (is_path) mount.mutable_bind()->set_create_host_path(true);
  for (const std::string& option : SplitList(parts[2])) {
    if (option == "ro") {
      mount.set_read_only(true);
    } else if (option == "nocopy") {
      mount.mutable_volume()->set_no_copy(true);
    } else if (option == "z" || option == "Z") {
      mount.mutable_bind()->set_selinux(option);
    } else if (option != "rw") {
      mount.mutable_bind()->set_propagation(option);
    }
  }
  return mount;
}

Mount ReadLongSyntax(const Field& item) {
  item.ExpectKeys({"type", "source", "target", "read_only", "bind", "volume", "tmpfs"});
  Mount mount;
  const std::string type = TextAt(item, "type");
  if (type == "volume") mount.set_type(Mount::TYPE_VOLUME);
  if (type == "bind") mount.set_type(Mount::TYPE_BIND);
  if (type == "tmpfs") mount.set_type(Mount::TYPE_TMPFS);
  mount.set_source(TextAt(item, "source"));
  mount.set_target(TextAt(item, "target"));
  mount.set_read_only(FlagAt(item, "read_only"));
  if (const auto bind = item.Find("bind")) {
    bind->ExpectKeys({"create_host_path", "propagation", "selinux", "recursive"});
    mount.mutable_bind()->set_create_host_path(FlagAt(*bind, "create_host_path"));
    mount.mutable_bind()->set_propagation(TextAt(*bind, "propagation"));
    mount.mutable_bind()->set_selinux(TextAt(*bind, "selinux"));
    mount.mutable_bind()->set_recursive(TextAt(*bind, "recursive"));
  }
  if (const auto volume = item.Find("volume")) {
    volume->ExpectKeys({"nocopy", "subpath"});
    mount.mutable_volume()->set_no_copy(FlagAt(*volume, "nocopy"));
    mount.mutable_volume()->set_subpath(TextAt(*volume, "subpath"));
  }
  if (const auto tmpfs = item.Find("tmpfs"); tmpfs && tmpfs->ExpectKeys({"size"})) {
    if (const auto size = tmpfs->Find("size")) {
      mount.mutable_tmpfs()->set_options(absl::StrCat("size=", size->Bytes().value_or(0)));
    }
  }
  return mount;
}

void ReadDeclaration(const Field& item, ServiceDraft& service, Mount& mount) {
  const std::string key = mount.source();
  const Node* volumes = service.root.Find("volumes");
  if (volumes == nullptr || volumes->Find(key) == nullptr) {
    item.Error("the volume ", QuoteInput(key), " is not declared under the top-level `volumes`");
    return;
  }
  const Field declared(*volumes->Find(key), "volumes." + key, service.diagnostics);
  if (!declared.Is(Node::Kind::kNull)) {
    declared.ExpectKeys({"name", "external", "driver", "driver_opts"});
  }
  v1::VolumeOptions& volume = *mount.mutable_volume();
  volume.set_external(FlagAt(declared, "external"));
  volume.set_driver(TextAt(declared, "driver"));
  if (const auto options = declared.Find("driver_opts"); options && options->ExpectMap()) {
    for (const auto& [name, value] : options->node().entries) {
      (*volume.mutable_driver_opts())[name] = TextAt(*options, name);
    }
  }
  if (declared.Find("name")) {
    mount.set_source(TextAt(declared, "name"));
  } else if (!volume.external()) {
    mount.set_source(ValueOf(service.project.variables, "COMPOSE_PROJECT_NAME") + "_" + key);
    volume.set_short_name(key);
  }
}

}  // namespace

void ReadVolumes(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    Mount mount = item.Is(Node::Kind::kMap) ? ReadLongSyntax(item) : ReadShortSyntax(item);
    if (mount.type() == Mount::TYPE_VOLUME && !mount.source().empty()) {
      ReadDeclaration(item, service, mount);
    }
    *service.container().add_mounts() = mount;
  }
}

void ReadTmpfs(const Field& field, ServiceDraft& service) {
  for (const std::string& text : field.Texts()) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
    Mount& mount = *service.container().add_mounts();
    mount.set_type(Mount::TYPE_TMPFS);
    mount.set_target(parts.first);
    if (!parts.second.empty()) mount.mutable_tmpfs()->set_options(parts.second);
  }
}

}  // namespace uc::compose
