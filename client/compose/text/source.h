// The text of the files that a project is read from, and places in it.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc::compose {

inline constexpr size_t kMaxFileBytes = 4 << 20;

// A no-break space looks like a space, and comes with text that was pasted from a web page.
inline constexpr char kNoBreakSpace[] = "\xC2\xA0";

// One file's text.
struct Source {
  // The file's name as messages show it.
  std::string name;
  // The text as DecodeText returns it.
  std::string text;
  int order = 0;  // Files are reported in the order in which they were read.
};

// A place in a file. Lines and columns count from 1, and columns count characters.
struct Position {
  const Source* source = nullptr;
  int line = 1;
  int column = 1;

  // Returns FILE:LINE:COLUMN.
  std::string ToString() const;
  // Returns the position after `text`, which starts at this position.
  Position After(absl::string_view text) const;
};

// Returns UTF-8 with no byte order mark and with \n ending each line, from UTF-8 or UTF-16 with any
// line ends. Bytes that are not UTF-8 are passed on, for the reader that knows if they matter.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

void AppendUtf8(char32_t code_point, std::string& text);

}  // namespace uc::compose
