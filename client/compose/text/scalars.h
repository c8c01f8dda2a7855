// The small grammars inside Compose's scalars. Each parser returns nothing for text that does not
// fit its grammar.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace uc::compose {

// Parses true, yes, on and y, or their opposites, in any letter case.
std::optional<bool> ParseBool(absl::string_view text);

// Parses a decimal number, even if it starts with zeros.
std::optional<int64_t> ParseInteger(absl::string_view text);

// Parses text such as 1m30s or 1.5h, with the units ns, us, ms, s, m, h, d and w.
std::optional<absl::Duration> ParseDuration(absl::string_view text);

// Parses text such as 512m, 1.5GB or 2GiB. Every unit is a power of 1024.
std::optional<int64_t> ParseBytes(absl::string_view text);

// Parses a number that is zero or more, with the precision that Docker Compose keeps.
std::optional<float> ParseNumber(absl::string_view text);

// Parses a quoted mode as octal. A `plain` mode is whichever number YAML reads.
std::optional<int64_t> ParseFileMode(absl::string_view text, bool plain);
inline constexpr char kDecimalMode[] =
    "with no leading 0, YAML reads this as a decimal number; a mode is written as 0440";

// Splits text such as SERVICE:ALIAS at its first colon. Without a colon, the second part is empty.
std::pair<std::string, std::string> SplitAtColon(absl::string_view text);

struct PortRange {
  int first = 0;
  int count = 0;
};

// Parses 80, or 80-89. A port may be 0.
std::optional<PortRange> ParsePortRange(absl::string_view text);

// Format values as Docker Compose prints them: 0.5, and 1m30s.
std::string FormatNumber(float number);
std::string FormatGoDuration(absl::Duration duration);

struct CommandWords {
  std::vector<std::string> words;
  // An unquoted ; & | < or > ended the command, and the rest was left out.
  bool truncated = false;
};

// Splits a command as Compose does: quotes and backslashes count, and nothing is expanded.
std::optional<CommandWords> SplitCommand(absl::string_view text);

struct PlainScalar {
  std::string text;
  // The scalar is a number or a boolean, and `text` is valid JSON.
  bool is_json = false;
};

// Returns what Docker Compose makes of an unquoted scalar: 1.10 becomes 1.1, and 022 becomes 18.
PlainScalar ParsePlainScalar(absl::string_view text);

}  // namespace uc::compose
