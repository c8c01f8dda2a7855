#include "client/compose/convert/networks.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "client/compose/convert/joins.h"
#include "resolver/network_names.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

// Returns whether a link's alias also names another service than `target` somewhere in the project.
bool IsAmbiguousAlias(const std::string& alias, const ServiceDraft& target) {
  return target.project().declared.Find(alias) != nullptr ||
         target.relations().link_targets.at(alias).size() > 1;
}

}  // namespace

void ReadNetworkMode(const Field& field, ServiceDraft& service) {
  const std::string& mode = field->text;
  if (mode == "host" || mode == "none") {
    service.container().set_network_mode(mode);
  } else if (absl::StrContains(mode, ':')) {
    service.container().set_network_mode(NamespaceMode(field, service));
  } else if (!mode.empty() && mode != "bridge" && mode != "default") {
    field.Error(
        "expected host, none, bridge or service:NAME; a network's name goes under `networks`");
  }
}

void ReadNetworks(const Field& field, ServiceDraft& service) {
  std::set<std::string> names;
  bool all_internal = !field->entries.empty();
  for (const auto& [key, attachment] : field->entries) {
    const Field network = service.project().Resource("networks", key);
    // The undeclared network is already reported.
    if (network->At("name").IsEmpty()) continue;
    // An external network named host is how Swarm files ask for the machine's network.
    if (network->At("external").IsTrue() && network->At("name").text == "host") {
      service.container().set_network_mode("host");
      return;
    }
    if (const std::string& driver = network->At("driver").text;
        !driver.empty() && driver != "bridge" && driver != "overlay" && driver != "default") {
      network.At("driver").Warn(QuoteInput(driver), " is ignored: every network is a part of the ",
                                "mesh. For the machine's own, write `network_mode: host`");
    }
    names.insert(network->At("name").text);
    all_internal = all_internal && network->At("internal").IsTrue();
  }
  service.spec.set_internal(all_internal);
  if (names == std::set{DefaultNetwork(service.project().name)}) return;
  service.spec.mutable_networks()->Add(names.begin(), names.end());
}

void ReadEndpointMode(const Field& field, ServiceDraft& service) {
  if (field->text == "dnsrr") {
    service.spec.set_endpoint_mode(v1::ServiceSpec::ENDPOINT_MODE_DNSRR);
  } else if (field->text != "vip" && !field->IsEmpty()) {
    field.Error("expected vip or dnsrr, not ", QuoteInput(field->text));
  }
}

void ReadExtraHosts(const Field& field, ServiceDraft& service) {
  for (std::string entry : field->Texts()) {
    entry[entry.find('=')] = ':';
    service.container().add_extra_hosts(entry);
  }
}

void ReadAlias(const Field& field, ServiceDraft& service) {
  const std::string& name = field->text;
  if (name.empty() || absl::EqualsIgnoreCase(name, service.name) ||
      std::ranges::count(service.spec.aliases(), name) > 0) {
    return;
  }
  if (service.project().declared.Find(name) != nullptr) {
    field.Warn(QuoteInput(name), " resolves to the service of that name, not to this one");
  } else if (const absl::Status valid = ValidateServiceName(name); !valid.ok()) {
    field.Warn("other containers cannot resolve it: ", valid.message());
  } else {
    service.spec.add_aliases(name);
  }
}

void ReadHostname(const Field& field, ServiceDraft& service) {
  service.container().set_hostname(field->text);
  if (absl::StrContains(field->text, "{{")) {
    field.Warn("is taken as it is typed: Swarm's templates are not filled in");
  } else if (service.container().network_mode().empty() && field->text != "localhost") {
    ReadAlias(field, service);
  }
}

void AddLinkAliases(ServiceDraft& service) {
  Diagnostics& diagnostics = service.project().diagnostics;
  for (auto [entry, end] = service.relations().links.equal_range(service.name); entry != end;
       ++entry) {
    const auto& [alias, item] = entry->second;
    if (IsAmbiguousAlias(alias, service)) {
      Field(*item, "links", diagnostics)
          .Error("a name holds in the whole project, and ", QuoteInput(alias),
                 " also means another service; use the name ", service.name);
    } else {
      const Node name = item->Derive(Node::Kind::kScalar, alias);
      ReadAlias(Field(name, "links", diagnostics), service);
    }
  }
}

}  // namespace uc::compose
