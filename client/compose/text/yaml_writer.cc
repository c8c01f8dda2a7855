#include "client/compose/text/yaml_writer.h"

#include <yaml.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "client/compose/text/scalars.h"

namespace uc::compose {
namespace {

// Feeds a JSON value to libyaml's emitter, event by event. One writer writes one document.
class YamlWriter {
 public:
  YamlWriter() {
    UC_CHECK(yaml_emitter_initialize(&emitter_) == 1);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
    yaml_emitter_set_output(
        &emitter_,
        [](void* text, unsigned char* bytes, size_t size) {
          static_cast<std::string*>(text)->append(reinterpret_cast<char*>(bytes), size);
          return 1;
        },
        &text_);
  }
  YamlWriter(const YamlWriter&) = delete;
  YamlWriter& operator=(const YamlWriter&) = delete;
  ~YamlWriter() { yaml_emitter_delete(&emitter_); }

  absl::StatusOr<std::string> Write(const nlohmann::ordered_json& document) {
    Emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    Emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, 1));
    WriteValue(document);
    Emit(yaml_document_end_event_initialize(&event_, 1));
    Emit(yaml_stream_end_event_initialize(&event_));
    if (!ok_) return absl::InvalidArgumentError("YAML can hold only UTF-8 text");
    return text_;
  }

 private:
  // Emits `event_`. `initialized` is the result of the call that has made the event.
  void Emit(int initialized) {
    if (ok_ && initialized == 1) {
      UC_CHECK(yaml_emitter_emit(&emitter_, &event_) == 1);
      return;
    }
    if (initialized == 1) yaml_event_delete(&event_);
    ok_ = false;
  }

  void WriteScalar(const std::string& text, yaml_scalar_style_t style) {
    Emit(yaml_scalar_event_initialize(&event_, nullptr, nullptr,
                                      reinterpret_cast<const yaml_char_t*>(text.data()),
                                      static_cast<int>(text.size()), 1, 1, style));
  }

  void WriteText(const std::string& text) {
    // Older parsers than Compose's take yes for a boolean, and 22:22 for a number.
    const bool ambiguous = text.empty() || text.find_first_of("0123456789+-.~<") == 0 ||
                           ParseBool(text) || absl::AsciiStrToLower(text) == "null";
    WriteScalar(text, text.find('\n') != std::string::npos ? YAML_LITERAL_SCALAR_STYLE
                      : ambiguous                          ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                           : YAML_ANY_SCALAR_STYLE);
  }

  void WriteValue(const nlohmann::ordered_json& value) {
    if (value.is_object()) {
      Emit(yaml_mapping_start_event_initialize(&event_, nullptr, nullptr, 1,
                                               YAML_ANY_MAPPING_STYLE));
      for (const auto& [key, inner] : value.items()) {
        WriteText(key);
        WriteValue(inner);
      }
      Emit(yaml_mapping_end_event_initialize(&event_));
    } else if (value.is_array()) {
      Emit(yaml_sequence_start_event_initialize(&event_, nullptr, nullptr, 1,
                                                YAML_ANY_SEQUENCE_STYLE));
      for (const nlohmann::ordered_json& item : value) WriteValue(item);
      Emit(yaml_sequence_end_event_initialize(&event_));
    } else if (value.is_string()) {
      WriteText(value.get_ref<const std::string&>());
    } else {
      WriteScalar(value.dump(), YAML_PLAIN_SCALAR_STYLE);
    }
  }

  yaml_emitter_t emitter_ = {};
  yaml_event_t event_ = {};
  std::string text_;
  bool ok_ = true;
};

}  // namespace

absl::StatusOr<std::string> WriteYaml(const nlohmann::ordered_json& document) {
  return YamlWriter().Write(document);
}

}  // namespace uc::compose
