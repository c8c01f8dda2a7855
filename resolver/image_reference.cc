#include "resolver/image_reference.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "re2/re2.h"
#include "resolver/checks.h"
#include "resolver/quote.h"

namespace uc {
namespace {

using checks::Invalid;

constexpr char kHub[] = "docker.io";
constexpr char kOfficialPrefix[] = "library/";
constexpr size_t kMaxRepositoryBytes = 255;

constexpr LazyRE2 kDomain = {R"((?:\[[0-9a-fA-F:]+\]|[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?)"
                             R"((?:\.[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?)*)(?::[0-9]+)?)"};
constexpr LazyRE2 kPath = {R"([a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*)"};
constexpr LazyRE2 kTag = {R"(\w[\w.-]{0,127})"};
constexpr LazyRE2 kDigest = {"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}"};
constexpr LazyRE2 kImageId = {"(?:sha256:)?[0-9a-f]{64}"};

bool Matches(absl::string_view text, const LazyRE2& pattern) {
  return RE2::FullMatch({text.data(), text.size()}, *pattern);
}

bool HasUpperCase(absl::string_view text) { return std::ranges::any_of(text, absl::ascii_isupper); }

bool LooksLikeDomain(absl::string_view part) {
  return part.find_first_of(".:") != absl::string_view::npos || part == "localhost" ||
         HasUpperCase(part);
}

absl::Status TakeDigest(absl::string_view& text, ImageReference& reference) {
  const size_t at = text.find('@');
  if (at == absl::string_view::npos) return absl::OkStatus();
  reference.digest = std::string(text.substr(at + 1));
  text = text.substr(0, at);
  if (Matches(reference.digest, kDigest)) return absl::OkStatus();
  return Invalid(
      "a digest is sha256: and 64 lower-case hex digits (or sha384: and 96, or sha512: and 128)");
}

absl::Status TakeDomain(absl::string_view& text, ImageReference& reference) {
  reference.domain = kHub;
  const size_t slash = text.find('/');
  if (slash == absl::string_view::npos || !LooksLikeDomain(text.substr(0, slash))) {
    return absl::OkStatus();
  }
  const absl::string_view domain = text.substr(0, slash);
  text.remove_prefix(slash + 1);
  if (!Matches(domain, kDomain)) {
    return Invalid("the registry ", QuoteInput(domain), " is not HOST or HOST:PORT");
  }
  if (domain != "index.docker.io") reference.domain = std::string(domain);
  return absl::OkStatus();
}

absl::Status TakeTag(absl::string_view& text, ImageReference& reference) {
  const size_t colon = text.find(':');
  if (colon == absl::string_view::npos) return absl::OkStatus();
  reference.tag = std::string(text.substr(colon + 1));
  text = text.substr(0, colon);
  if (reference.tag.empty()) return Invalid("the tag after the colon is empty");
  if (Matches(reference.tag, kTag)) return absl::OkStatus();
  return Invalid(
      "a tag is up to 128 letters, digits, underscores, dots and dashes, and starts with no dot or "
      "dash");
}

absl::Status SetPath(absl::string_view path, ImageReference& reference) {
  if (path.empty()) return Invalid("the name is empty");
  if (HasUpperCase(path)) return Invalid("the name must be in lower case");
  if (!Matches(path, kPath)) {
    return Invalid(
        "a name is lower-case letters and digits, joined by slashes, dots, underscores or dashes");
  }
  const bool official = reference.domain == kHub && !absl::StrContains(path, '/');
  reference.path = absl::StrCat(official ? kOfficialPrefix : "", path);
  if (reference.path.size() <= kMaxRepositoryBytes) return absl::OkStatus();
  return Invalid("the name is longer than ", kMaxRepositoryBytes, " characters");
}

absl::StatusOr<ImageReference> ParseParts(absl::string_view text) {
  if (Matches(text, kImageId)) {
    return Invalid("it is an image id; give the image a name with `docker tag`");
  }
  if (absl::StrContains(text, "://")) {
    return Invalid("a registry is written without http:// or https://");
  }
  ImageReference reference;
  UC_RETURN_IF_ERROR(TakeDigest(text, reference));
  UC_RETURN_IF_ERROR(TakeDomain(text, reference));
  UC_RETURN_IF_ERROR(TakeTag(text, reference));
  UC_RETURN_IF_ERROR(SetPath(text, reference));
  return reference;
}

}  // namespace

absl::StatusOr<ImageReference> ImageReference::Parse(absl::string_view text) {
  return Annotate(ParseParts(text), absl::StrCat("invalid image reference ", QuoteInput(text)));
}

std::string ImageReference::FamiliarName() const {
  if (domain != kHub) return absl::StrCat(domain, "/", path);
  absl::string_view name = path;
  if (absl::ConsumePrefix(&name, kOfficialPrefix) && !absl::StrContains(name, '/')) {
    // Without `library/`, the name `sha256` or a name of 64 hex digits would parse as an image id.
    return name == "sha256" || Matches(name, kImageId) ? path : std::string(name);
  }
  // Without docker.io, a first part such as `my.team` would parse as a registry.
  return LooksLikeDomain(path.substr(0, path.find('/'))) ? absl::StrCat(domain, "/", path) : path;
}

std::string ImageReference::ToString() const {
  return absl::StrCat(FamiliarName(), tag.empty() ? "" : ":", tag, digest.empty() ? "" : "@",
                      digest);
}

}  // namespace uc
