#include "machine/deploy/plan/explain/diff.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/subprocess.h"
#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "proto/project_files.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr char kHidden[] = "(hidden)";

enum class Visibility : uint8_t { kAlways, kOnRequest, kNever };

struct Value {
  std::string text;
  Visibility visibility = Visibility::kAlways;
  // The value's key, if the value is in a map.
  std::string key;
  // For a command, the words without the quoting that `text` has.
  std::string unquoted;
};

// A spec's values by field name. They are read by reflection, so that a field added to the protos
// cannot be left out of a comparison.
using Fields = std::map<std::string, Value>;

// Only a field that cannot hold a secret is always visible. Interpolation puts secrets into
// commands and options too.
Visibility VisibilityOf(const FieldDescriptor* field) {
  static const auto& on_request =
      *new std::set<std::string>{"environment", "command",     "entrypoint", "test",
                                 "labels",      "annotations", "options",    "caddyfile"};
  static const auto& never =
      *new std::set<std::string>{"content", "archive", "digest", "driver_opts", "users"};
  if (never.contains(field->name())) return Visibility::kNever;
  return on_request.contains(field->name()) ? Visibility::kOnRequest : Visibility::kAlways;
}

// Returns a command as one would type it in a shell.
Value CommandValue(const google::protobuf::RepeatedPtrField<std::string>& words) {
  const auto quote = [](std::string* text, const std::string& word) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return absl::ascii_isalnum(c) || absl::StrContains("_-+=/.,:@%", c);
    });
    *text += plain ? word : ShellQuote(word);
  };
  return {.text = absl::StrJoin(words, " ", quote),
          .visibility = Visibility::kOnRequest,
          .unquoted = absl::StrJoin(words, " ")};
}

void Flatten(const Message& message, const std::string& prefix, Fields& fields);

std::string ScalarText(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && index < 0) {
    return reflection.GetString(message, field);
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, field, index, &text);
  if (field->cpp_type() != FieldDescriptor::CPPTYPE_ENUM) return text;
  return absl::AsciiStrToLower(text.substr(text.rfind('_') + 1));
}

// NOLINTBEGIN(misc-no-recursion): as deep as the protos.
void FlattenValue(const Message& message, const FieldDescriptor* field, const std::string& name,
                  Fields& fields) {
  if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
    fields[name] = {ScalarText(message, field, -1), VisibilityOf(field)};
    return;
  }
  const Message& value = message.GetReflection()->GetMessage(message, field);
  if (const auto* duration = dynamic_cast<const google::protobuf::Duration*>(&value)) {
    fields[name] = {absl::FormatDuration(FromProto(*duration))};
  } else if (const auto* arguments = dynamic_cast<const v1::Arguments*>(&value)) {
    fields[name] = CommandValue(arguments->values());
  } else if (const auto* limit = dynamic_cast<const v1::Resources::Ulimit*>(&value)) {
    // A limit of zero is a real value, although protobuf does not list such a field as set.
    fields[name] = {absl::StrCat(limit->soft(), ":", limit->hard())};
  } else {
    Flatten(value, name == "container" ? "" : name + ".", fields);
  }
}

// Flattens one item of a list of messages. The item is named by its key, such as a mount's target,
// or else by its position.
void FlattenItem(const Message& item, int index, const std::string& list, Fields& fields) {
  if (const auto* mount = dynamic_cast<const v1::Mount*>(&item)) {
    v1::Mount shown = *mount;
    // A volume's files count only by their subpath and their edited digest. The rest of `local`
    // only serves planning.
    if (shown.type() == v1::Mount::TYPE_VOLUME) shown.clear_files();
    shown.clear_local();
    shown.mutable_local()->set_subpath(mount->local().subpath());
    if (!mount->local().edited_digest().empty())
      shown.mutable_files()->set_digest(mount->local().edited_digest());
    if (!shown.files().digest().empty()) ClearArchive(*shown.mutable_files());
    const std::string name = absl::StrCat(list, ".", shown.target());
    fields[name] = {shown.source().empty() ? shown.files().path() : shown.source()};
    if (fields[name].text.empty()) fields[name] = {"mounted"};
    shown.clear_target();
    shown.clear_source();
    return Flatten(shown, name + ".", fields);
  }
  const auto* file = dynamic_cast<const v1::File*>(&item);
  const auto* dependency = dynamic_cast<const v1::Dependency*>(&item);
  const std::string name = absl::StrCat(list, ".",
                                        file != nullptr         ? file->target()
                                        : dependency != nullptr ? dependency->service()
                                                                : absl::StrCat(index + 1));
  const size_t before = fields.size();
  Flatten(item, name + ".", fields);
  fields.erase(name + (file != nullptr ? ".target" : ".service"));
  if (fields.size() == before) fields[name] = {"set"};
}

void FlattenList(const Message& message, const FieldDescriptor* field, const std::string& name,
                 Fields& fields) {
  if (const auto* check = dynamic_cast<const v1::Healthcheck*>(&message);
      check != nullptr && field->name() == "test") {
    fields[name] = CommandValue(check->test());
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> items;
  for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
      items.push_back(ScalarText(message, field, i));
      continue;
    }
    const Message& item = reflection.GetRepeatedMessage(message, field, i);
    if (field->is_map()) {
      const std::string key = ScalarText(item, item.GetDescriptor()->map_key(), -1);
      const std::string entry = absl::StrCat(name, ".", key);
      const size_t before = fields.size();
      FlattenValue(item, item.GetDescriptor()->map_value(), entry, fields);
      // A value that has been flattened into fields of its own needs no entry besides.
      if (fields.size() > before && !fields.contains(entry)) continue;
      fields[entry].visibility = VisibilityOf(field);
      fields[entry].key = key;
      if (name == "http.headers" && fields[entry].text.empty()) fields[entry].text = "(removed)";
    } else if (const auto* port = dynamic_cast<const v1::PortSpec*>(&item)) {
      items.push_back(FormatPort(*port));
    } else {
      FlattenItem(item, i, name, fields);
    }
  }
  if (name == "ports" || field->name() == "aliases" || name == "networks" ||
      name == "placement.machines" || name == "placement.platforms") {
    std::sort(items.begin(), items.end());
  }
  if (!items.empty()) fields[name] = {absl::StrJoin(items, ", "), VisibilityOf(field)};
}

void Flatten(const Message& message, const std::string& prefix, Fields& fields) {
  std::vector<const FieldDescriptor*> present;
  message.GetReflection()->ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    // This field describes the other values, and has no effect on what runs.
    if (field->message_type() == v1::InlineSecrets::descriptor()) continue;
    (field->is_repeated() ? FlattenList : FlattenValue)(message, field, prefix + field->name(),
                                                        fields);
  }
}
// NOLINTEND(misc-no-recursion)

// A field's value on each side. A side is empty if it lacks the field.
struct Difference {
  std::optional<Value> before;
  std::optional<Value> after;
};

std::map<std::string, Difference> FindDifferences(const Message& before, const Message& after) {
  Fields was;
  Fields is;
  Flatten(before, "", was);
  Flatten(after, "", is);
  std::map<std::string, Difference> differences;
  for (auto& [name, value] : was) differences[name].before = std::move(value);
  for (auto& [name, value] : is) differences[name].after = std::move(value);
  std::erase_if(differences, [](const auto& entry) {
    const Difference& sides = entry.second;
    return sides.before && sides.after && sides.before->text == sides.after->text;
  });
  return differences;
}

}  // namespace

std::vector<v1::FieldChange> Diff(const Message& before, const Message& after) {
  const auto text_of = [](const std::optional<Value>& value) -> std::string {
    if (!value) return "";
    return value->visibility == Visibility::kAlways ? value->text : kHidden;
  };
  std::vector<v1::FieldChange> changes;
  for (const auto& [name, sides] : FindDifferences(before, after)) {
    v1::FieldChange& change = changes.emplace_back();
    change.set_field(name);
    change.set_before(text_of(sides.before));
    change.set_after(text_of(sides.after));
  }
  return changes;
}

void ShowValues(const v1::ServiceSpec& before, const v1::ServiceSpec& after,
                const KnownSecrets& secrets, v1::ServiceChange& change) {
  const auto text_of = [&](const std::optional<Value>& value,
                           const v1::ServiceSpec& spec) -> std::string {
    if (!value) return "";
    const std::string& key = value->key;
    if (IsDeclaredSecret(before, key) || IsDeclaredSecret(after, key) ||
        IsSuspectedSecret(spec, key) || secrets.AppearIn(value->text) ||
        secrets.AppearIn(value->unquoted)) {
      return kHidden;
    }
    // An empty text would mean that this side lacks the field.
    return value->text.empty() ? R"("")" : value->text;
  };
  std::map<std::string, v1::FieldChange> fields;
  for (const v1::FieldChange& field : change.fields()) fields[field.field()] = field;
  for (const auto& [name, sides] : FindDifferences(before, after)) {
    if ((sides.before ? sides.before : sides.after)->visibility != Visibility::kOnRequest) continue;
    fields[name].set_field(name);
    fields[name].set_before(text_of(sides.before, before));
    fields[name].set_after(text_of(sides.after, after));
  }
  change.clear_fields();
  for (auto& [name, field] : fields) *change.add_fields() = std::move(field);
}

}  // namespace uc::plan
