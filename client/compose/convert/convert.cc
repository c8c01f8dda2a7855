#include "client/compose/convert/convert.h"

#include <algorithm>
#include <set>

#include "client/compose/convert/assign.h"
#include "client/compose/convert/attachments.h"
#include "client/compose/convert/lifecycle.h"
#include "client/compose/convert/networks.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

// A spec has this image while it is converted, so that it is valid before its own image is known.
constexpr char kPlaceholderImage[] = "scratch";

void ReportUnsupported(const Field& field, const Key& key) {
  if (key.support == Support::kHonoured) {
    for (const Field& item : field.Items()) ReportUnsupported(item, key.item());
    for (const auto& [name, value] : field->entries) {
      if (const Key* inner = key.Find(name)) ReportUnsupported(field.At(name), *inner);
    }
  } else if (field->IsEmpty() || field->text == "false" || field.Is(Kind::kInvalid)) {
    // An empty or false value asks for nothing.
    return;
  } else if (key.support == Support::kIgnored) {
    field.diagnostics().Warn(field->key_position, field.name(), " is ignored: ", key.note);
  } else {
    field.diagnostics().Error(field->key_position, field.name(), " is not supported: ", key.note);
  }
}

// Reads one key into the spec and validates the spec, so that an error gets the key's line. An
// invalid key is undone, so that it does not hide the errors of later keys.
void ReadKey(const Field& field, const Key& key, ServiceDraft& service) {
  Diagnostics& diagnostics = field.diagnostics();
  const v1::ServiceSpec before = service.spec;
  const int errors_before = diagnostics.error_count();
  if (key.read != nullptr) {
    key.read(field, service);
  } else {
    Assign(field, key.to, service.spec);
  }
  if (diagnostics.error_count() == errors_before) {
    const absl::Status valid = ValidateSpec(service.spec);
    if (valid.ok()) return;
    diagnostics.Error(field->key_position, valid.message());
  }
  service.spec = before;
  service.failed_keys.insert(field.name());
}

void ReadKeys(const Field& field, const Key& key, ServiceDraft& service) {
  if (field.Is(Kind::kNull) || field.Is(Kind::kInvalid)) return;
  for (const std::string& other : key.needs) {
    if (service.failed_keys.contains(other) || service.node.At(other).HasError()) return;
  }
  if ((key.read != nullptr || !key.to.empty()) && !(field.Is(Kind::kMap) && field->HasError())) {
    ReadKey(field, key, service);
  }
  if (key.type != Type::kSection) return;
  for (const Key& inner : key.keys) {
    if (inner.name != "*") {
      ReadKeys(field.At(inner.name), inner, service);
      continue;
    }
    for (const auto& [name, value] : field->entries) ReadKeys(field.At(name), inner, service);
  }
}

v1::ServiceSpec ConvertService(const std::string& name, Conversion& shared, bool outline_only) {
  const Field field = shared.project.Service(name);
  const Key& root_key = shared.project.root_key;
  const Key& service_key =
      shared.project.jobs.contains(name) ? JobKey(root_key) : ServiceKey(root_key);
  ServiceDraft service = {.shared = shared, .name = name, .node = field.node()};
  service.container().set_image(kPlaceholderImage);
  if (outline_only) {
    for (const char* key : {"platform", "pull_policy", "depends_on"}) {
      ReadKeys(field.At(key), *service_key.Find(key), service);
    }
  } else {
    if (const absl::Status valid = ValidateServiceName(name); !valid.ok()) {
      field.diagnostics().Error(field->key_position, valid.message());
    }
    ReportUnsupported(field, service_key);
    ReadKeys(field, service_key, service);
    AddLinkAliases(service);
    AddAttachments(service);
    MakeJobIfAwaited(service);
  }
  service.spec.set_name(name);
  service.container().set_image(field->At("image").text);
  return std::move(service.spec);
}

void SetScope(const Project& project, const std::vector<std::string>& named,
              v1::Deployment& deployment) {
  const Node& services = project.root.At("services");
  deployment.set_whole_project(true);
  deployment.set_remove_orphans(IsOn(project.found.variables, "COMPOSE_REMOVE_ORPHANS"));
  for (const auto& [name, service] : project.declared.entries) {
    if (services.Find(name) == nullptr) deployment.add_spared(name);
  }
  if (named.empty()) return;
  const std::set<std::string> in_full = WithDependencies(named, services, IsAwaited);
  for (const auto& [name, service] : services.entries) {
    if (!in_full.contains(name)) deployment.add_if_missing(name);
  }
}

}  // namespace

ConvertedProject Convert(Project& project, const ComposeOptions& options, LocalInputs inputs) {
  ConvertedProject result;
  result.deployment.set_project(project.name);
  SetScope(project, options.services, result.deployment);
  Conversion shared = {.project = project, .relations = Relations(project), .inputs = inputs};
  for (const auto& [name, node] : project.root.At("services").entries) {
    if (node.kind == Kind::kInvalid) continue;
    *result.deployment.add_services() = ConvertService(name, shared, options.outline_only);
  }
  if (!options.outline_only) {
    for (const std::string section : {"networks", "volumes", "configs", "secrets"}) {
      for (const std::string& key : UsedResources(project.root, section)) {
        ReportUnsupported(project.Resource(section, key), project.root_key.Find(section)->item());
      }
    }
    // The resolver and the secrets' commands add to the deployment later.
    ChooseInlineOrBlobs(shared.local_files, {.deployment_bytes = kMaxDeploymentBytes - (64 << 10)},
                        result.deployment);
  }
  result.deployment.mutable_missing_paths()->Add(shared.missing_paths.begin(),
                                                 shared.missing_paths.end());
  result.local_files = std::move(shared.local_files);
  result.secret_commands = std::move(shared.secret_commands);
  return result;
}

}  // namespace uc::compose
