#include "client/compose/load/project.h"

#include "absl/strings/match.h"

namespace uc::compose {

std::set<std::string> WithDependencies(std::vector<std::string> pending, const Node& services,
                                       bool (*follows)(const Node& dependency)) {
  std::set<std::string> names;
  while (!pending.empty()) {
    const std::string name = pending.back();
    pending.pop_back();
    if (!names.insert(name).second) continue;
    for (const auto& [other, dependency] : services.At(name).At("depends_on").entries) {
      if (follows(dependency)) pending.push_back(other);
    }
  }
  return names;
}

std::set<std::string> UsedResources(const Node& root, const std::string& section) {
  std::set<std::string> used;
  for (const auto& [name, service] : root.At("services").entries) {
    for (const auto& [key, attachment] : service.At(section).entries) used.insert(key);
    if (const Node& http = service.At("x-http"); section == "secrets" && http.Has("basic_auth"))
      used.insert(http.At("basic_auth").text);
    for (const Node* holder : {&service, &service.At("build")}) {
      for (const Node& item : holder->At(section).items) {
        if (!item.Has("type") || item.At("type").text == "volume") {
          used.insert(item.At("source").text);
        }
      }
    }
  }
  return used;
}

std::set<std::string> SecretsInValues(const Node& node) {
  std::set<std::string> names;
  if (absl::StartsWith(node.text, kSecretScheme))
    names.insert(node.text.substr(kSecretScheme.size()));
  for (const Node& item : node.items) names.merge(SecretsInValues(item));
  for (const auto& [key, value] : node.entries) names.merge(SecretsInValues(value));
  return names;
}

}  // namespace uc::compose
