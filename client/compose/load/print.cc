#include "client/compose/load/print.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "client/compose/load/project.h"
#include "client/compose/text/scalars.h"
#include "client/compose/text/yaml_writer.h"
#include "proto/text.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;
using Json = nlohmann::ordered_json;

// Doubles each $, so that loading the output does not interpolate it. Keys need no escaping.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(ValidUtf8(text), {{"$", "$$"}});
}

bool IsLeftOut(const Node& node, const Key& key) {
  if (key.name == "*" || (key.keep_empty && node.kind != Kind::kNull)) return false;
  if (key.type == Type::kSection && key.Find("*") == nullptr) return node.kind == Kind::kNull;
  const bool is_text = key.type == Type::kText || key.type == Type::kValue;
  return node.IsEmpty() ||
         (!is_text && (node.text == "0" || node.text == "0s" || node.text == "false"));
}

Json ScalarOf(const Node& node, const Key* key) {
  if (key == nullptr) {
    const PlainScalar plain = ParsePlainScalar(node.text);
    return node.plain && plain.is_json ? Json::parse(plain.text) : Json(Escaped(node.text));
  }
  const bool bare = key->type == Type::kBool || key->type == Type::kInteger ||
                    key->type == Type::kNumber || key->type == Type::kLimit;
  return bare ? Json::parse(node.text) : Json(Escaped(node.text));
}

// `key` is null inside an x- extension.
Json ToJson(const Node& node, const Key* key) {
  if (node.kind == Kind::kScalar) return ScalarOf(node, key);
  if (node.kind == Kind::kNull) return key == nullptr || key->keep_empty ? Json() : Json("");
  Json json = node.kind == Kind::kList ? Json::array() : Json::object();
  for (const Node& item : node.items) {
    json.push_back(ToJson(item, key == nullptr ? nullptr : &key->item()));
  }
  if (node.kind == Kind::kList) return json;
  // The keys are distinct, so they are appended without the search that operator[] would make.
  auto& entries = json.get_ref<Json::object_t&>();
  for (const auto& [name, value] : node.entries) {
    const Key* inner = key == nullptr ? nullptr : key->Find(name);
    if (inner != nullptr && IsLeftOut(value, *inner)) continue;
    entries.emplace_back(ValidUtf8(name), ToJson(value, inner));
  }
  return json;
}

void DropUnused(Node& root, const std::set<std::string>& more_secrets) {
  for (const std::string section : {"networks", "volumes", "configs", "secrets", "models"}) {
    std::set<std::string> used = UsedResources(root, section);
    if (section == "secrets") used.insert(more_secrets.begin(), more_secrets.end());
    std::erase_if(root.entries[section].entries,
                  [&](const auto& entry) { return !used.contains(entry.first); });
  }
}

void DropZeroLimits(Json& holder) {
  if (!holder.contains("ulimits")) return;
  for (Json& limit : holder["ulimits"]) {
    if (limit == 0) limit = Json::object();
    for (const char* key : {"soft", "hard"}) {
      if (limit.contains(key) && limit[key] == 0) limit.erase(key);
    }
  }
}

// Applies the differences between Docker Compose's JSON output and its YAML output.
void ApplyJsonQuirks(Json& service) {
  for (const char* key : {"command", "entrypoint"}) service.emplace(key, nullptr);
  service.erase("pull_refresh_after");
  DropZeroLimits(service);
  if (service.contains("build")) DropZeroLimits(service["build"]);
  if (!service.contains("blkio_config")) return;
  for (Json& devices : service["blkio_config"]) {
    if (!devices.is_array()) continue;
    for (Json& device : devices) {
      Json renamed;
      for (const auto& [key, value] : device.items()) {
        renamed[absl::AsciiStrToUpper(key.substr(0, 1)) + key.substr(1)] = value;
      }
      device = renamed;
    }
  }
}

// Undoes the loader's move of the jobs.
void SeparateJobs(Node& root) {
  auto& services = root.entries["services"].entries;
  for (const std::string& name : root.At("services").Keys()) {
    if (services[name].Has("triggers"))
      root.Default("jobs", Node::Kind::kMap).entries.insert(services.extract(name));
  }
}

}  // namespace

std::string PrintJson(Node root, const Key& root_key) {
  DropUnused(root, {});
  root.entries.erase("models");
  SeparateJobs(root);
  Json json = ToJson(root, &root_key);
  for (Json& service : json["services"]) ApplyJsonQuirks(service);
  if (json.contains("jobs")) {
    for (Json& job : json["jobs"]) ApplyJsonQuirks(job);
  }
  return json.dump(2) + "\n";
}

std::string PrintYaml(Node root, const Key& root_key) {
  DropUnused(root, SecretsInValues(root.At("services")));
  SeparateJobs(root);
  Json json = {{"name", nullptr}, {"services", nullptr}};
  json.update(ToJson(root, &root_key));
  return WriteYaml(json).value();
}

}  // namespace uc::compose
