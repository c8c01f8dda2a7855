#include "resolver/http_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text_file.h"
#include "proto/convert.h"

namespace uc {

absl::Duration HoldTime(const v1::HttpOptions& http) {
  return http.has_hold() ? FromProto(http.hold()) : kDefaultHoldTime;
}

absl::Duration DrainTime(const v1::HttpOptions& http) {
  return http.has_drain() ? FromProto(http.drain()) : kDefaultDrainTime;
}

absl::StatusOr<std::vector<std::string>> ParseBasicAuthUsers(absl::string_view text) {
  UC_ASSIGN_OR_RETURN(const std::string decoded, DecodeText(text));
  std::vector<std::string> users;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(decoded, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || absl::StartsWith(line, "#")) continue;
    const size_t colon = line.find(':');
    if (colon == 0 || colon == absl::string_view::npos || colon + 1 == line.size())
      return absl::InvalidArgumentError(absl::StrCat("line ", number, " is not USER:PASSWORD"));
    users.emplace_back(line);
  }
  if (users.empty()) return absl::InvalidArgumentError("it has no line of the form USER:PASSWORD");
  return users;
}

}  // namespace uc
