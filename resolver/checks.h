// The field checks that validation is built from. Every error is InvalidArgument, and its message
// starts with the field's name.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc::checks {

using Texts = google::protobuf::RepeatedPtrField<std::string>;
using TextMap = google::protobuf::Map<std::string, std::string>;

// The size limit of any list or map that has no limit of its own.
inline constexpr int kMaxItems = 1000;

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Returns whether `text` holds only digits, letters that `is_letter` accepts, and characters of
// `punctuation`.
bool IsMadeOf(absl::string_view text, bool (*is_letter)(unsigned char),
              absl::string_view punctuation);

absl::Status CheckCount(absl::string_view field, size_t count, size_t limit = kMaxItems);
absl::Status CheckRange(absl::string_view field, int64_t value, int64_t least,
                        int64_t most = INT64_MAX);
// Accepts a duration from zero to a year.
absl::Status CheckDuration(absl::string_view field, const google::protobuf::Duration& duration);

// The text checks require UTF-8 without NUL bytes, short enough to pass to a program. Their errors
// never quote a value, because it may be a secret.
absl::Status CheckText(absl::string_view field, absl::string_view text);
absl::Status CheckTexts(absl::string_view field, const Texts& texts);
absl::Status CheckTextMap(absl::string_view field, const TextMap& map);

// CheckSignal, CheckOneOf and CheckPattern accept empty text. A compiled pattern is cached for the
// life of the process, so `pattern` must be a constant. `what` describes the pattern in the error.
absl::Status CheckSignal(absl::string_view field, absl::string_view signal);
absl::Status CheckOneOf(absl::string_view field, absl::string_view text,
                        std::initializer_list<absl::string_view> words);
absl::Status CheckPattern(absl::string_view field, absl::string_view text, const char* pattern,
                          absl::string_view what);

absl::Status CheckAbsolutePath(absl::string_view field, absl::string_view path);

// These functions check the larger parts of a spec. They are defined in the files check_*.cc.
absl::Status CheckAttachments(const v1::ServiceSpec& spec);
absl::Status CheckContainer(const v1::ContainerSpec& container);
absl::Status CheckHook(absl::string_view field, const v1::Hook& hook);
absl::Status CheckMountsAndFiles(const v1::ContainerSpec& container);
absl::Status CheckResources(const v1::Resources& resources);
absl::Status CheckSchedule(absl::string_view field, const v1::Schedule& schedule);
absl::Status CheckRetention(absl::string_view field, const v1::Retention& keep);
absl::Status CheckTriggers(const v1::ServiceSpec& spec);
absl::Status CheckBackupOptions(const v1::BackupOptions& backup);

}  // namespace uc::checks
