#include "tools/uc-aws/api/json.h"

#include "absl/strings/ascii.h"

namespace uc::aws {

Json ParseObject(absl::string_view text) {
  bool too_deep = false;
  const auto within_depth = [&](int depth, Json::parse_event_t, Json&) {
    too_deep |= depth > kMaxJsonDepth;
    return !too_deep;
  };
  Json json = Json::parse(text.begin(), text.end(), within_depth, /*allow_exceptions=*/false);
  if (too_deep || !json.is_object()) return nullptr;
  return json;
}

const Json& Member(const Json& object, const std::string& key) {
  static const auto& none = *new Json;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string Text(const Json& object, const std::string& key) {
  const Json& member = Member(object, key);
  return member.is_string() ? member.get<std::string>() : "";
}

const Json::array_t& Items(const Json& object, const std::string& key) {
  static const auto& none = *new Json::array_t;
  const Json& member = Member(object, key);
  return member.is_array() ? member.get_ref<const Json::array_t&>() : none;
}

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string Excerpt(absl::string_view text) {
  constexpr size_t kMaxBytes = 500;
  std::string excerpt(absl::StripAsciiWhitespace(text).substr(0, kMaxBytes));
  for (char& c : excerpt) {
    if (!absl::ascii_isprint(c)) c = absl::ascii_isspace(c) ? ' ' : '?';
  }
  return text.size() > kMaxBytes ? excerpt + "..." : excerpt;
}

}  // namespace uc::aws
