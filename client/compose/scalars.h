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

// A number of CPUs, in billionths.
std::optional<int64_t> ParseNanoCpus(absl::string_view text);

struct Words {
  std::vector<std::string> words;
  // An unquoted ; & | < or > ended the command, and the rest was left out.
  bool cut_short = false;
};

// Splits a command as Compose does: quotes and backslashes count, and nothing is expanded.
std::optional<Words> SplitCommand(absl::string_view text);

// Whether Docker Compose, given this text unquoted, takes it for a number, a boolean or a date and
// passes on another spelling: 1.1 for 1.10, 18 for 022.
bool ComposeRespells(absl::string_view text);

}  // namespace uc::compose
