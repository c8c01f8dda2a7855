#include "client/compose/text/source.h"

#include "absl/strings/str_cat.h"
#include "base/utf8.h"

namespace uc::compose {

std::string Position::ToString() const {
  return absl::StrCat(source->name, ":", line, ":", column);
}

Position Position::After(absl::string_view text) const {
  Position after = *this;
  for (size_t end = 0; (end = text.find('\n')) != absl::string_view::npos;) {
    text.remove_prefix(end + 1);
    ++after.line;
    after.column = 1;
  }
  for (; !text.empty(); ++after.column) ConsumeCodePoint(text);
  return after;
}

}  // namespace uc::compose
