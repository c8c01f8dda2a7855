#include "client/compose/convert/joins.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/compose/convert/networks.h"
#include "client/compose/text/scalars.h"
#include "resolver/joins.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

// Returns the service whose first container Compose calls `name`. Reports that there is none, and
// returns nothing then.
std::string ServiceOfContainer(const std::string& name, const Field& field,
                               const ServiceDraft& joiner) {
  const Project& project = joiner.project();
  for (const auto& [service, node] : project.declared.entries) {
    const std::string& own = node.At("container_name").text;
    if (name == (own.empty() ? absl::StrCat(project.name, "-", service, "-1") : own))
      return service;
  }
  field.Error("no service of this project has the container_name ", QuoteInput(name),
              ", and only a project's own services are placed together; add that service to the ",
              "project, as with `include`");
  return "";
}

}  // namespace

std::string NamespaceMode(const Field& field, const ServiceDraft& service) {
  const auto [kind, name] = SplitAtColon(field->text);
  if (kind != "container") return field->text;
  const std::string owner = ServiceOfContainer(name, field, service);
  return owner.empty() ? "" : kServicePrefix + owner;
}

VolumeSource ReadVolumeSource(const Field& item, const ServiceDraft& service) {
  const std::vector<std::string> parts = absl::StrSplit(item->text, ':');
  const bool by_container = parts.size() > 1 && parts[0] == "container";
  const size_t mode = by_container ? 2 : 1;
  VolumeSource source = {.read_only = mode < parts.size() && parts[mode] == "ro"};
  if (by_container) {
    source.service = ServiceOfContainer(parts[1], item, service);
  } else if (service.project().declared.Find(parts[0]) != nullptr) {
    // An unknown service has been reported as a dependency.
    source.service = parts[0];
  }
  return source;
}

void ReadIpc(const Field& field, ServiceDraft& service) {
  service.container().set_ipc(NamespaceMode(field, service));
}

void ReadPid(const Field& field, ServiceDraft& service) {
  service.container().set_pid(NamespaceMode(field, service));
}

void ReadContainerName(const Field& field, ServiceDraft& service) {
  // Docker drops a leading slash.
  service.spec.set_container_name(field->text.substr(field->text.starts_with('/') ? 1 : 0));
  ReadAlias(field, service);
}

void ReadApiSocket(const Field& field, ServiceDraft& service) {
  constexpr char kSocket[] = "/var/run/docker.sock";
  if (!field->IsTrue() || std::ranges::count(service.container().mounts(), std::string(kSocket),
                                             &v1::Mount::target) > 0)
    return;
  v1::Mount& mount = *service.container().add_mounts();
  mount.set_type(v1::Mount::TYPE_BIND);
  mount.set_source(kSocket);
  mount.set_target(kSocket);
}

}  // namespace uc::compose
