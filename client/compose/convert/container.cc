#include "client/compose/convert/container.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "client/compose/convert/assign.h"
#include "resolver/image_reference.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

v1::Resources& ResourcesOf(ServiceDraft& service) {
  return *service.container().mutable_resources();
}

int64_t NanoCpus(const Field& field) {
  double cpus = 0;
  return absl::SimpleAtod(field->text, &cpus) ? std::llround(cpus * 1e9) : 0;
}

void AddDeviceRequests(const Field& field, ServiceDraft& service, bool are_gpus) {
  for (const Field& item : field.Items()) {
    v1::DeviceRequest& request = *service.container().add_device_requests();
    for (const char* key : {"driver", "count", "device_ids", "capabilities", "options"}) {
      Assign(item.At(key), key, request);
    }
    if (are_gpus && std::ranges::count(request.capabilities(), "gpu") == 0) {
      request.add_capabilities("gpu");
    }
  }
}

}  // namespace

void ReadImage(const Field& field, ServiceDraft& service) {
  // The name of an image that is built may be a template.
  const bool is_built = service.relations().built_images.contains(field->text);
  if (field->IsEmpty() || (is_built && absl::StrContains(field->text, "{{"))) return;
  if (const auto parsed = ImageReference::Parse(field->text); !parsed.ok()) {
    field.diagnostics().Error(field->position, parsed.status().message());
  }
}

void ReadPullPolicy(const Field& field, ServiceDraft& service) {
  const std::string& text = field->text;
  const bool missing = text == "missing" || text == "build";
  if (!missing && text != "always" && text != "never") {
    field.Warn(QuoteInput(text), " counts as always: each deploy asks the registry");
  }
  service.spec.set_pull_policy(missing           ? v1::PULL_POLICY_MISSING
                               : text == "never" ? v1::PULL_POLICY_NEVER
                                                 : v1::PULL_POLICY_ALWAYS);
}

void ReadLabels(const Field& field, ServiceDraft& service) {
  for (const auto& [name, value] : field->entries) {
    if (name.starts_with("uc.")) field.At(name).Error("labels that start with uc. are uc's own");
  }
  CopyPairs(field.node(), *service.container().mutable_labels());
}

void ReadCpus(const Field& field, ServiceDraft& service) {
  if (NanoCpus(field) != 0) ResourcesOf(service).set_nano_cpus(NanoCpus(field));
}

void ReadReservedCpus(const Field& field, ServiceDraft& service) {
  ResourcesOf(service).set_reserved_nano_cpus(NanoCpus(field));
}

void ReadUlimits(const Field& field, ServiceDraft& service) {
  for (const auto& [name, value] : field->entries) {
    v1::Resources::Ulimit& limit = (*ResourcesOf(service).mutable_ulimits())[name];
    limit.set_soft((value.Has("soft") ? value.At("soft") : value).Integer());
    limit.set_hard((value.Has("hard") ? value.At("hard") : value).Integer());
  }
}

void ReadBlockIo(const Field& field, ServiceDraft& service) {
  v1::BlockIo& io = *ResourcesOf(service).mutable_blkio();
  io.set_weight(field->At("weight").Integer());
  for (const auto& [key, rates] : {std::pair("weight_device", io.mutable_weight_device()),
                                   {"device_read_bps", io.mutable_device_read_bps()},
                                   {"device_write_bps", io.mutable_device_write_bps()},
                                   {"device_read_iops", io.mutable_device_read_iops()},
                                   {"device_write_iops", io.mutable_device_write_iops()}}) {
    for (const Node& item : field->At(key).items) {
      (*rates)[item.At("path").text] = item.At(item.Has("weight") ? "weight" : "rate").Integer();
    }
  }
}

// The engine takes a seccomp profile's content, not its path, so the file is read here.
void ReadSecurityOptions(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    std::string option = item->text;
    const size_t end = option.find_first_of("=:");
    const std::string value = option.substr(end + 1);
    if (end != std::string::npos && option.substr(0, end) == "seccomp" && value != "unconfined" &&
        value != "builtin" && !value.starts_with('{')) {
      const Source* profile =
          service.project().files.Read(ResolvePath(item->context->folder, value), item->position);
      if (profile != nullptr) option = "seccomp=" + profile->text;
    }
    service.container().add_security_opt(option);
  }
}

void ReadDevices(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    const std::string& source = item->At("source").text;
    const std::string& target = item->At("target").text;
    if (!source.starts_with('/') && absl::StrContains(source, '=')) {
      v1::DeviceRequest& request = *service.container().add_device_requests();
      request.set_driver("cdi");
      request.add_device_ids(source);
      continue;
    }
    // Docker reads the second part of /dev/a:rw as permissions.
    const bool only_permissions =
        !target.empty() && target.find_first_not_of("rwm") == std::string::npos;
    const std::string& permissions = only_permissions ? target : item->At("permissions").text;
    v1::Device& device = *service.container().add_devices();
    device.set_source(source);
    device.set_target(only_permissions || target.empty() ? source : target);
    device.set_permissions(permissions.empty() ? "rwm" : permissions);
  }
}

void ReadDeviceRequests(const Field& field, ServiceDraft& service) {
  AddDeviceRequests(field, service, false);
}

void ReadGpus(const Field& field, ServiceDraft& service) {
  AddDeviceRequests(field, service, true);
}

}  // namespace uc::compose
