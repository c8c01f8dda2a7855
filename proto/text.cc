#include "proto/text.h"

#include "base/utf8.h"

namespace uc {

std::string ValidUtf8(absl::string_view text) {
  std::string valid;
  while (true) {
    const size_t length = ValidUtf8Prefix(text).size();
    valid.append(text.data(), length);
    if (length == text.size()) return valid;
    valid.push_back('?');
    text.remove_prefix(length + 1);
  }
}

}  // namespace uc
