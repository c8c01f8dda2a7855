#include "client/connection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr auto kNone = absl::string_view::npos;

bool IsPlainWord(absl::string_view text, absl::string_view marks) {
  return !text.empty() && text.front() != '-' && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(marks, c);
  });
}

bool IsPort(absl::string_view text) {
  int number = 0;
  return IsPlainWord(text, "") && absl::SimpleAtoi(text, &number) && number >= 1 && number <= 65535;
}

absl::StatusOr<Connection> ParseForms(absl::string_view text) {
  if (absl::ConsumePrefix(&text, "unix://")) {
    if (text.empty()) return absl::InvalidArgumentError("the socket's path is missing");
    return Connection{.unix_socket = std::string(text)};
  }
  if (absl::StartsWith(text, "tcp://")) {
    return absl::InvalidArgumentError(
        "tcp:// is not supported, because it has no authentication; use USER@HOST or unix://PATH");
  }
  absl::ConsumePrefix(&text, "ssh://");
  if (absl::StrContains(text, '/')) {
    return absl::InvalidArgumentError("write [ssh://][USER@]HOST[:PORT] or unix://PATH");
  }
  UC_RETURN_IF_ERROR(SshTarget::Parse(text).status());
  return Connection{.ssh = std::string(text)};
}

}  // namespace

absl::StatusOr<SshTarget> SshTarget::Parse(absl::string_view text) {
  SshTarget target;
  if (const size_t at = text.rfind('@'); at != kNone) {
    target.user = std::string(text.substr(0, at));
    text.remove_prefix(at + 1);
    if (!IsPlainWord(target.user, "._-@")) {
      return absl::InvalidArgumentError(absl::StrCat(QuoteInput(target.user), " is not a user"));
    }
  }
  const size_t colon = text.rfind(':');
  const bool bracketed = absl::StartsWith(text, "[");
  if (colon != kNone && (bracketed ? text[colon - 1] == ']' : text.find(':') == colon)) {
    target.port = std::string(text.substr(colon + 1));
    text = text.substr(0, colon);
    if (!IsPort(target.port)) {
      return absl::InvalidArgumentError(
          absl::StrCat(QuoteInput(target.port), " is not a port number from 1 to 65535"));
    }
  }
  if (bracketed && absl::EndsWith(text, "]")) text = text.substr(1, text.size() - 2);
  target.host = std::string(text);
  if (!IsPlainWord(target.host, "._-:%")) {
    return absl::InvalidArgumentError(
        absl::StrCat(QuoteInput(target.host), " is not a host's name or address"));
  }
  return target;
}

absl::StatusOr<Connection> Connection::Parse(absl::string_view text) {
  return Annotate(ParseForms(text), absl::StrCat("invalid connection ", QuoteInput(text)));
}

Connection Connection::Local() { return {.unix_socket = "/run/uc/uc.sock"}; }

std::string Connection::ToString() const { return ssh.empty() ? "unix://" + unix_socket : ssh; }

}  // namespace uc
