// The text of the files that a project is read from, and places in it.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::compose {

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

}  // namespace uc::compose
