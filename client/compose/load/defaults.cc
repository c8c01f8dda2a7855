#include "client/compose/load/defaults.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/compose/load/merge.h"
#include "client/compose/load/short_syntax.h"
#include "client/compose/text/scalars.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

void ImplyDependency(Node& service, const Node& cause, const std::string& name, bool restart) {
  Node& all = service.Default("depends_on", Kind::kMap);
  if (all.kind != Kind::kMap || all.Find(name) != nullptr) return;
  Node& dependency = all.entries[name] = cause.Derive(Kind::kMap);
  dependency.implied = true;
  dependency.Set("condition", "service_started");
  dependency.Set("required", "true");
  if (restart) dependency.Set("restart", "true");
}

void ImplyDependencies(Node& service) {
  for (const Node& link : service.At("links").items) {
    if (link.kind == Kind::kScalar)
      ImplyDependency(service, link, SplitAtColon(link.text).first, true);
  }
  for (const char* key : {"network_mode", "ipc", "pid", "uts"}) {
    const Node& mode = service.At(key);
    if (mode.text.starts_with("service:")) {
      ImplyDependency(service, mode, SplitAtColon(mode.text).second, true);
    }
  }
  for (const Node& other : service.At("volumes_from").items) {
    if (other.kind != Kind::kScalar || other.text.starts_with("container:")) continue;
    ImplyDependency(service, other, SplitAtColon(other.text).first, false);
  }
}

void RequireOneSource(const Field& field, const std::vector<std::string>& sources) {
  if (field->At("external").IsTrue()) return;
  if (std::ranges::count_if(sources, [&](const auto& key) { return field->Has(key); }) != 1) {
    field.Error("give exactly one of ", absl::StrJoin(sources, ", "), " or `external: true`");
  }
}

}  // namespace

void CompleteService(Node& node, const Field& /*field*/) {
  node.kind = Kind::kMap;
  ImplyDependencies(node);
  if (node.At("network_mode").IsEmpty() && node.At("networks").IsEmpty() && !node.Has("provider") &&
      !node.At("networks").HasError()) {
    node.Default("networks", Kind::kMap).Default("default", Kind::kNull);
  }
  if (node.At("scale").kind == Kind::kScalar && node.At("deploy").kind == Kind::kMap) {
    node.entries["deploy"].Default("replicas", Kind::kScalar, node.At("scale").text);
  }
  if (Node* hooks = node.Find("pre_start")) {
    for (Node& hook : hooks->items) {
      if (hook.kind == Kind::kMap) hook.Default("image", Kind::kScalar, node.At("image").text);
    }
  }
}

void CompleteBuild(Node& node, const Field& field) {
  if (node.At("context").IsEmpty()) node.Set("context", node.context->project_folder);
  if (node.At("dockerfile_inline").IsEmpty()) {
    node.Default("dockerfile", Kind::kScalar, "Dockerfile");
  } else if (!node.At("dockerfile").IsEmpty()) {
    field.Error("give `dockerfile` or `dockerfile_inline`, not both");
  }
}

void CompleteDeploy(Node& node, const Field& /*field*/) {
  node.Default("resources", Kind::kMap);
  node.Default("placement", Kind::kMap);
}

void CompleteDependency(Node& node, const Field& field) {
  if (!node.Has("condition")) field.ErrorIfStrict("add `condition: service_started`");
  node.Default("condition", Kind::kScalar, "service_started");
  node.Default("required", Kind::kScalar, "true");
}

void CompleteDeviceRequest(Node& node, const Field& field) {
  if (!node.Has("device_ids")) {
    node.Default("count", Kind::kScalar, "-1");
  } else if (node.Has("count")) {
    field.Error("give `count` or `device_ids`, not both");
  }
}

void CompletePullPolicy(Node& node, const Field& field) {
  static const LazyRE2 kPolicy = {
      R"(always|never|build|missing|refresh|daily|weekly|every_(\d+[wdhms])+)"};
  if (node.text == "if_not_present") node.text = "missing";
  if (!RE2::FullMatch(node.text, *kPolicy)) {
    field.Error("expected always or missing or never or build, not ", QuoteInput(node.text));
  }
}

void CompletePort(Node& node, const Field& field) {
  node.Default("mode", Kind::kScalar, "ingress");
  node.Default("protocol", Kind::kScalar, "tcp");
  if (const std::string& address = node.At("host_ip").text;
      !address.empty() && !IsIpAddress(address)) {
    field.Error(QuoteInput(address), " is not an IP address");
  }
}

void CompleteMount(Node& node, const Field& field) {
  if (node.At("type").text == "bind" && node.At("source").IsEmpty()) {
    field.Error("a bind mount needs a `source`");
  }
  // True is the default wherever there is a `bind`, and the normal form leaves it out.
  if (node.At("bind").At("create_host_path").IsTrue()) {
    node.entries["bind"].entries.erase("create_host_path");
  }
}

void CompleteSecretGrant(Node& node, const Field& /*field*/) {
  node.Default("target", Kind::kScalar, TargetOfSecret(node));
}

void CheckHealthTest(Node& node, const Field& field) {
  if (node.items.empty()) return;
  const std::string& first = node.items.front().text;
  if (first != "CMD" && first != "CMD-SHELL" && first != "NONE") {
    field.Error("a list must start with CMD, CMD-SHELL or NONE");
  }
}

void CheckContainerName(Node& node, const Field& field) {
  static const LazyRE2 kName = {R"([a-zA-Z0-9][\w.-]+)"};
  if (!RE2::PartialMatch(node.text, *kName)) {
    field.Error(QuoteInput(node.text), " is not two or more letters, digits and _.-");
  }
}

// Merges the items that name the same subnet, so that a later file adds to an earlier one.
void CompleteSubnets(Node& node, const Field& /*field*/) {
  std::map<std::string, size_t> places;
  for (Node& item : std::exchange(node.items, {})) {
    const size_t place = places.emplace(item.At("subnet").text, node.items.size()).first->second;
    if (place == node.items.size()) node.items.emplace_back();
    Merge(node.items[place], std::move(item), nullptr);
  }
}

void DropEmptyItems(Node& node, const Field& /*field*/) {
  std::erase_if(node.items, [](const Node& item) { return item.IsEmpty(); });
}

void SortList(Node& node, const Field& /*field*/) {
  std::ranges::sort(node.items, {}, &Node::text);
}

void CompleteVolume(Node& node, const Field& field) {
  for (const char* key : {"driver", "driver_opts", "labels"}) {
    if (node.At("external").IsTrue() && node.Has(key)) {
      field.At(key).Error("an external volume exists already, so this cannot apply");
    }
  }
  const Node& options = node.At("driver_opts");
  if (node.At("driver").text == "local" && options.At("o").text == "bind" &&
      options.Has("device")) {
    MakeAbsolute(node.entries["driver_opts"].entries["device"], *options.At("device").context);
  }
}

void CompleteConfig(Node& /*node*/, const Field& field) {
  RequireOneSource(field, {"file", "environment", "content"});
}

void CompleteSecret(Node& node, const Field& field) {
  if (!node.Has("driver")) RequireOneSource(field, {"file", "environment", "x-command"});
}

void CheckBasicAuth(Node& node, const Field& field) {
  if (node.kind == Node::Kind::kScalar && node.text.find(':') == std::string::npos) return;
  field.diagnostics().Redact(node);
  field.Error("expected the name of a top-level secret, which holds lines of USER:PASSWORD");
}

}  // namespace uc::compose
