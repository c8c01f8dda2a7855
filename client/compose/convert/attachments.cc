#include "client/compose/convert/attachments.h"

#include <algorithm>

#include "client/compose/text/scalars.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

// Returns whether the service has the alias on the network that `attachment` joins.
bool HoldsOn(const std::string& alias, const Node& attachment, const ServiceDraft& service) {
  return alias == service.node.At("container_name").text ||
         alias == service.node.At("hostname").text ||
         std::ranges::count(attachment.At("aliases").items, alias, &Node::text) > 0;
}

// A link's alias holds wherever the linking service may be.
bool IsLinkAlias(const std::string& alias, const ServiceDraft& service) {
  const auto targets = service.relations().link_targets.find(alias);
  return targets != service.relations().link_targets.end() &&
         targets->second.contains(service.name);
}

bool IsListed(const std::string& alias, const ServiceDraft& service) {
  return std::ranges::any_of(service.node.At("networks").entries, [&](const auto& entry) {
    return HoldsOn(alias, entry.second, service);
  });
}

void SetFixedAddress(const Field& field, const std::string& network, ServiceDraft& service) {
  v1::NetworkAttachment& attachment = (*service.spec.mutable_attachments())[network];
  attachment.set_ipv4_address(field->text);
  if (const absl::Status valid = ValidateSpec(service.spec); !valid.ok()) {
    field.diagnostics().Error(field->key_position, valid.message());
    attachment.clear_ipv4_address();
  }
}

}  // namespace

void ReadExternalLinks(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    const auto [target, alias] = SplitAtColon(item->text);
    const std::string name(alias.empty() ? target : alias);
    if (service.project().declared.Find(name) != nullptr) {
      item.Warn(QuoteInput(name), " resolves to this project's service of that name");
    } else if (const absl::Status valid = ValidateServiceName(name); !valid.ok()) {
      item.Warn("it cannot be resolved: ", valid.message());
    } else {
      (*service.spec.mutable_external_links())[name] = target;
    }
  }
}

void AddAttachments(ServiceDraft& service) {
  if (!service.container().network_mode().empty() || service.failed_keys.contains("networks"))
    return;
  const Field networks = service.project().Service(service.name).At("networks");
  for (const auto& [key, attachment] : networks->entries) {
    const std::string name = service.project().Resource("networks", key)->At("name").text;
    if (name.empty()) continue;
    for (const std::string& alias : service.spec.aliases()) {
      if (HoldsOn(alias, attachment, service) ||
          (IsLinkAlias(alias, service) && IsListed(alias, service)))
        (*service.spec.mutable_attachments())[name].add_aliases(alias);
    }
    if (!attachment.At("ipv4_address").text.empty())
      SetFixedAddress(networks.At(key).At("ipv4_address"), name, service);
  }
}

}  // namespace uc::compose
