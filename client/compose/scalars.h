// The small grammars inside Compose's scalars. Each parser returns nothing for text outside its
// own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace uc::compose {

// true, yes, on and y, or their opposites, in any letter case.
std::optional<bool> ParseBool(absl::string_view text);

// Decimal, whatever zeros it starts with.
std::optional<int64_t> ParseInteger(absl::string_view text);

// As in 1m30s or 1.5h, with the units ns, us, ms, s, m, h, d and w.
std::optional<absl::Duration> ParseDuration(absl::string_view text);

// As in 512m, 1.5GB or 2GiB. Every unit is a power of 1024.
std::optional<int64_t> ParseBytes(absl::string_view text);

// Zero or more, with the precision that Compose keeps.
std::optional<float> ParseNumber(absl::string_view text);

// Octal if it is quoted; if it is `plain`, whichever number YAML reads.
std::optional<int64_t> ParseFileMode(absl::string_view text, bool plain);
inline constexpr char kDecimalMode[] =
    "with no leading 0, YAML reads this as a decimal number; a mode is written as 0440";

struct PortRange {
  int first = 0;
  int count = 0;
};

// 80, or 80-89. It may be 0.
std::optional<PortRange> ParsePortRange(absl::string_view text);

// As Compose prints them: 0.5, and 1m30s.
std::string FormatNumber(float number);
std::string SpellDuration(absl::Duration duration);

struct Words {
  std::vector<std::string> words;
  // An unquoted ; & | < or > ended the command, and the rest was left out.
  bool cut_short = false;
};

// Splits a command as Compose does: quotes and backslashes count, and nothing is expanded.
std::optional<Words> SplitCommand(absl::string_view text);

struct Plain {
  std::string spelling;
  // It is a number or a boolean.
  bool is_json = false;
};

// What Docker Compose makes of this text if it is not quoted: 1.1 of 1.10, 18 of 022.
Plain ReadPlain(absl::string_view text);

}  // namespace uc::compose
