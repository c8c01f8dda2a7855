#include "machine/plan/diff.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A spec's values by field name. They are read by reflection, so that a field added to the protos
// cannot be left out of a comparison.
using Fields = std::map<std::string, std::string>;

// Commands are hidden with the environment because interpolation puts secrets into both.
bool IsHidden(const std::string& field) {
  return absl::StartsWith(field, "environment.") || field == "command" || field == "entrypoint" ||
         field == "healthcheck.test";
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

void FlattenValue(const Message& message, const FieldDescriptor* field, const std::string& name,
                  Fields& fields) {
  if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
    fields[name] = ScalarText(message, field, -1);
    return;
  }
  const Message& value = message.GetReflection()->GetMessage(message, field);
  if (const auto* duration = dynamic_cast<const google::protobuf::Duration*>(&value)) {
    fields[name] = absl::FormatDuration(FromProto(*duration));
  } else if (dynamic_cast<const v1::Arguments*>(&value) != nullptr) {
    fields[name] = value.SerializeAsString();
  } else if (const auto* limit = dynamic_cast<const v1::Resources::Ulimit*>(&value)) {
    // Here zero is a limit like any other, though it is not a field that is set.
    fields[name] = absl::StrCat(limit->soft(), ":", limit->hard());
  } else {
    Flatten(value, name == "container" ? "" : name + ".", fields);
  }
}

void FlattenList(const Message& message, const FieldDescriptor* field, const std::string& name,
                 Fields& fields) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> items;
  for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
    if (field->is_map()) {
      const Message& entry = reflection.GetRepeatedMessage(message, field, i);
      const std::string key = ScalarText(entry, entry.GetDescriptor()->map_key(), -1);
      FlattenValue(entry, entry.GetDescriptor()->map_value(), absl::StrCat(name, ".", key), fields);
    } else if (field->message_type() == v1::PortSpec::descriptor()) {
      items.push_back(FormatPort(
          static_cast<const v1::PortSpec&>(reflection.GetRepeatedMessage(message, field, i))));
    } else {
      items.push_back(ScalarText(message, field, i));
    }
  }
  if (name == "ports" || name == "aliases" || name == "placement.machines") {
    std::sort(items.begin(), items.end());
  }
  if (!items.empty()) fields[name] = absl::StrJoin(items, ", ");
}

void Flatten(const Message& message, const std::string& prefix, Fields& fields) {
  std::vector<const FieldDescriptor*> present;
  message.GetReflection()->ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    (field->is_repeated() ? FlattenList : FlattenValue)(message, field, prefix + field->name(),
                                                        fields);
  }
}

std::vector<v1::FieldChange> DiffMessages(const Message& before, const Message& after) {
  Fields was;
  Fields is;
  Flatten(before, "", was);
  Flatten(after, "", is);
  std::map<std::string, v1::FieldChange> changes;
  const auto note = [&](const Fields& one, const Fields& other, auto mutable_side) {
    for (const auto& [name, value] : one) {
      if (const auto found = other.find(name); found != other.end() && found->second == value)
        continue;
      changes[name].set_field(name);
      *(changes[name].*mutable_side)() = IsHidden(name) ? "(hidden)" : value;
    }
  };
  note(was, is, &v1::FieldChange::mutable_before);
  note(is, was, &v1::FieldChange::mutable_after);
  std::vector<v1::FieldChange> list;
  list.reserve(changes.size());
  for (auto& [name, change] : changes) list.push_back(std::move(change));
  return list;
}

}  // namespace

std::vector<v1::FieldChange> Diff(const v1::ServiceSpec& before, const v1::ServiceSpec& after) {
  return DiffMessages(before, after);
}

std::vector<v1::FieldChange> Diff(const v1::ContainerSpec& before, const v1::ContainerSpec& after) {
  return DiffMessages(before, after);
}

}  // namespace uc
