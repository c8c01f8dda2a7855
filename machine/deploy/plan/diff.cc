#include "machine/deploy/plan/diff.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct Value {
  bool operator==(const Value&) const = default;

  std::string text;
  bool hidden = false;
};

// A spec's values by field name. They are read by reflection, so that a field added to the protos
// cannot be left out of a comparison.
using Fields = std::map<std::string, Value>;

// Returns whether the field may hold a secret. Interpolation puts secrets into commands and options
// too.
bool IsHidden(const FieldDescriptor* field) {
  static const auto& hidden = *new std::set<std::string>{
      "environment", "command", "entrypoint",  "test",    "content",     "archive",
      "digest",      "labels",  "annotations", "options", "driver_opts", "caddyfile"};
  return hidden.contains(field->name());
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
                  bool hidden, Fields& fields) {
  if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
    fields[name] = {ScalarText(message, field, -1), hidden};
    return;
  }
  const Message& value = message.GetReflection()->GetMessage(message, field);
  if (const auto* duration = dynamic_cast<const google::protobuf::Duration*>(&value)) {
    fields[name] = {absl::FormatDuration(FromProto(*duration))};
  } else if (dynamic_cast<const v1::Arguments*>(&value) != nullptr) {
    fields[name] = {value.SerializeAsString(), true};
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
    if (!shown.files().digest().empty()) shown.mutable_files()->clear_archive();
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
                 bool hidden, Fields& fields) {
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
      FlattenValue(item, item.GetDescriptor()->map_value(), absl::StrCat(name, ".", key), hidden,
                   fields);
    } else if (const auto* port = dynamic_cast<const v1::PortSpec*>(&item)) {
      items.push_back(FormatPort(*port));
    } else {
      FlattenItem(item, i, name, fields);
    }
  }
  if (name == "ports" || name == "aliases" || name == "networks" || name == "placement.machines" ||
      name == "placement.platforms") {
    std::sort(items.begin(), items.end());
  }
  if (!items.empty()) fields[name] = {absl::StrJoin(items, ", "), hidden};
}

void Flatten(const Message& message, const std::string& prefix, Fields& fields) {
  std::vector<const FieldDescriptor*> present;
  message.GetReflection()->ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    (field->is_repeated() ? FlattenList : FlattenValue)(message, field, prefix + field->name(),
                                                        IsHidden(field), fields);
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<v1::FieldChange> Diff(const Message& before, const Message& after) {
  Fields was;
  Fields is;
  Flatten(before, "", was);
  Flatten(after, "", is);
  std::map<std::string, v1::FieldChange> changes;
  const auto add_changes = [&](const Fields& one, const Fields& other, auto mutable_side) {
    for (const auto& [name, value] : one) {
      if (const auto found = other.find(name); found != other.end() && found->second == value)
        continue;
      changes[name].set_field(name);
      *(changes[name].*mutable_side)() = value.hidden ? "(hidden)" : value.text;
    }
  };
  add_changes(was, is, &v1::FieldChange::mutable_before);
  add_changes(is, was, &v1::FieldChange::mutable_after);
  std::vector<v1::FieldChange> list;
  list.reserve(changes.size());
  for (auto& [name, change] : changes) list.push_back(std::move(change));
  return list;
}

}  // namespace uc::plan
