// Helpers that read and build pieces of Caddy's JSON configuration. The header is private to this
// folder. Its functions may throw Json::exception.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::caddy {

using Json = nlohmann::json;

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

inline Json ListOf(const Json& item) { return Json::array({item}); }

// Returns the value at `path`, or null if there is none.
inline Json At(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json[pointer] : Json();
}

inline bool ListContains(const Json& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

inline bool IsHandler(const Json& json, const char* name) {
  return json.is_object() && json.value("handler", Json()) == name;
}

inline Json Route(const Json& handler) { return {{"handle", ListOf(handler)}}; }

inline Json Route(const Json& matchers, const Json& handler) {
  return {{"match", ListOf(matchers)}, {"handle", ListOf(handler)}};
}

inline Json Respond(int status) {
  return {{"handler", "static_response"}, {"status_code", status}};
}

// Returns a set of matchers that matches if `matchers` does not.
inline Json Not(const Json& matchers) { return {{"not", ListOf(matchers)}}; }

// Returns a set of matchers that matches if the placeholder's value matches `pattern`.
inline Json ValueMatches(const std::string& placeholder, const std::string& pattern) {
  return {{"vars_regexp", {{placeholder, {{"pattern", pattern}}}}}};
}

// A value in a tree, and where it stands.
struct Node {
  Json* json = nullptr;
  // The key of the value, or of the list that holds it.
  std::string key;
  bool in_matcher = false;
  int depth = 0;
};

// Visits `root` and every value under it, parents first, until a visit fails. A visit may change
// its value, and the walk goes on into the changed value.
inline absl::Status Walk(Json& root, const std::function<absl::Status(const Node&)>& visit) {
  constexpr int kMaxDepth = 128;
  std::vector<Node> pending = {{&root}};
  while (!pending.empty()) {
    const Node node = std::move(pending.back());
    pending.pop_back();
    UC_RETURN_IF_ERROR(visit(node));
    if (!node.json->is_structured()) continue;
    if (node.depth == kMaxDepth) return Invalid("its blocks nest too deep");
    const size_t first_child = pending.size();
    for (auto child = node.json->begin(); child != node.json->end(); ++child) {
      const std::string key = node.json->is_object() ? child.key() : node.key;
      pending.push_back({&*child, key, node.in_matcher || key == "match", node.depth + 1});
    }
    std::reverse(pending.begin() + static_cast<ptrdiff_t>(first_child), pending.end());
  }
  return absl::OkStatus();
}

inline std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace uc::caddy
