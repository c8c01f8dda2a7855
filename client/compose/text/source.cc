#include "client/compose/text/source.h"

#include "absl/strings/str_cat.h"
#include "base/utf8.h"

namespace uc::compose {

std::string Position::ToString() const {
  return absl::StrCat(source->name, ":", line, ":", column);
}

Position Position::After(absl::string_view text) const {
  Position after = *this;
  while (!text.empty()) {
    if (ConsumeCodePoint(text) == U'\n') {
      ++after.line;
      after.column = 1;
    } else {
      ++after.column;
    }
  }
  return after;
}

}  // namespace uc::compose
