#include "client/compose/convert/assign.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "client/compose/text/scalars.h"
#include "proto/convert.h"
#include "resolver/quote.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Selects an enum value by its Compose word: stop-first is ORDER_STOP_FIRST. The prefix is taken
// from the enum's first value, which is always PREFIX_UNSPECIFIED.
void AssignWord(const Field& value, const FieldDescriptor* field, Message& message) {
  const auto* type = field->enum_type();
  const size_t prefix = type->value(0)->name().rfind('_') + 1;
  std::vector<std::string> words;
  for (int i = 1; i < type->value_count(); ++i) {
    words.push_back(absl::StrReplaceAll(
        absl::AsciiStrToLower(type->value(i)->name().substr(prefix)), {{"_", "-"}}));
    if (words.back() == value->text) {
      return message.GetReflection()->SetEnum(&message, field, type->value(i));
    }
  }
  value.Error("expected ", absl::StrJoin(words, " or "), ", not ", QuoteInput(value->text));
}

void AssignScalar(const Field& value, const FieldDescriptor* field, Message& message) {
  const auto& reflection = *message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.SetBool(&message, field, value->IsTrue());
    case FieldDescriptor::CPPTYPE_INT32:
      return reflection.SetInt32(&message, field, static_cast<int32_t>(value->Integer()));
    case FieldDescriptor::CPPTYPE_UINT32:
      return reflection.SetUInt32(&message, field, value->Integer());
    case FieldDescriptor::CPPTYPE_INT64:
      return reflection.SetInt64(&message, field, value->Integer());
    case FieldDescriptor::CPPTYPE_ENUM:
      return AssignWord(value, field, message);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return reflection.MutableMessage(&message, field)
          ->CopyFrom(ToProto(ParseDuration(value->text).value_or(absl::ZeroDuration())));
    default:
      return reflection.SetString(&message, field, value->text);
  }
}

void AssignField(const Field& value, const FieldDescriptor* field, Message& message) {
  const auto& reflection = *message.GetReflection();
  if (field->is_map()) {
    for (const auto& [name, text] : value->Pairs()) {
      Message& entry = *reflection.AddMessage(&message, field);
      entry.GetReflection()->SetString(&entry, field->message_type()->map_key(), name);
      entry.GetReflection()->SetString(&entry, field->message_type()->map_value(), text);
    }
  } else if (field->is_repeated()) {
    for (const std::string& text : value->Texts()) reflection.AddString(&message, field, text);
  } else if (field->message_type() == v1::Arguments::descriptor()) {
    Assign(value, "values", *reflection.MutableMessage(&message, field));
  } else {
    AssignScalar(value, field, message);
  }
}

}  // namespace

void Assign(const Field& value, const std::string& path, Message& message) {
  std::vector<const FieldDescriptor*> fields;
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(path, '.'))) {
    const auto* type = fields.empty() ? message.GetDescriptor() : fields.back()->message_type();
    fields.push_back(type->FindFieldByName(name));
    UC_CHECK(fields.back() != nullptr);
  }
  const FieldDescriptor* last = fields.back();
  fields.pop_back();
  // A zero value sets nothing, so that it cannot undo the same setting made under another key.
  const bool is_zero = value->IsEmpty() || (last->cpp_type() != FieldDescriptor::CPPTYPE_STRING &&
                                            (value->text == "0" || value->text == "false"));
  if (is_zero && !last->has_presence()) return;
  Message* holder = &message;
  for (const FieldDescriptor* field : fields) {
    holder = holder->GetReflection()->MutableMessage(holder, field);
  }
  AssignField(value, last, *holder);
}

}  // namespace uc::compose
