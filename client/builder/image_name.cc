#include "client/builder/image_name.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/go_template.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "resolver/image_reference.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr char kDefaultTag[] =
    R"({{if .Git.IsRepo}}{{gitdate "2006-01-02-150405"}}.{{gitsha 7}})"
    R"({{if .Git.IsDirty}}.dirty{{end}}{{else}}{{date "2006-01-02-150405"}}{{end}})";

// Go writes a layout as one example time. If two parts in the table begin alike, the longer one
// comes first.
std::string FormatLikeGo(absl::string_view layout, absl::Time time, absl::TimeZone zone) {
  constexpr std::array<std::pair<absl::string_view, const char*>, 22> kParts = {
      {{"January", "%B"}, {"Jan", "%b"},  {"Monday", "%A"}, {"Mon", "%a"}, {"MST", "%Z"},
       {"2006", "%Y"},    {"002", "%j"},  {"01", "%m"},     {"02", "%d"},  {"03", "%I"},
       {"04", "%M"},      {"05", "%S"},   {"06", "%y"},     {"15", "%H"},  {"1", "%-m"},
       {"2", "%-d"},      {"3", "%-I"},   {"4", "%-M"},     {"5", "%-S"},  {"PM", "%p"},
       {"pm", "%P"},      {"-0700", "%z"}}};
  std::string text;
  while (!layout.empty()) {
    const auto* part = std::ranges::find_if(
        kParts, [&](const auto& one) { return absl::StartsWith(layout, one.first); });
    const bool literal = part == kParts.end();
    text += literal ? std::string(1, layout.front()) : absl::FormatTime(part->second, time, zone);
    layout.remove_prefix(literal ? 1 : part->first.size());
  }
  return text;
}

// Evaluates `gitsha [DIGITS]`.
absl::StatusOr<TemplateValue> EvaluateSha(const TemplateExpression& words, const NameFacts& facts) {
  size_t digits = 0;
  if (words.size() > 2 ||
      (words.size() == 2 && (words[1].quoted || !absl::SimpleAtoi(words[1].text, &digits)))) {
    return absl::InvalidArgumentError("gitsha takes a number of digits, or nothing");
  }
  return TemplateValue::Text(
      facts.git ? facts.git->sha.substr(0, digits == 0 ? std::string::npos : digits) : "");
}

// Evaluates `date "LAYOUT" ["ZONE"]`, and `gitdate` with the same arguments.
absl::StatusOr<TemplateValue> EvaluateDate(const TemplateExpression& words,
                                           const NameFacts& facts) {
  if (words.size() < 2 || words.size() > 3 || !words[1].quoted || !words.back().quoted) {
    return absl::InvalidArgumentError(words[0].text +
                                      " takes a layout, and optionally a zone, in quotes");
  }
  absl::TimeZone zone = absl::UTCTimeZone();
  if (words.size() == 3 && !absl::LoadTimeZone(words[2].text, &zone)) {
    return absl::InvalidArgumentError("there is no time zone " + QuoteInput(words[2].text));
  }
  const std::string& layout = words[1].text;
  if (words[0].Is("date")) {
    return TemplateValue{
        .text = FormatLikeGo(layout, facts.now, zone), .truth = true, .from_clock = true};
  }
  return TemplateValue::Text(facts.git ? FormatLikeGo(layout, facts.git->committed_at, zone) : "");
}

absl::StatusOr<TemplateValue> RenderName(absl::string_view text, const NameFacts& facts);

absl::StatusOr<TemplateValue> EvaluateField(const TemplateWord& name, const NameFacts& facts) {
  if (name.Is(".Project")) return TemplateValue::Text(facts.project);
  if (name.Is(".Service")) return TemplateValue::Text(facts.service);
  if (name.Is(".Tag")) return RenderName(kDefaultTag, facts);
  if (name.Is(".Git.IsRepo")) return TemplateValue::Bool(facts.git.has_value());
  if (name.Is(".Git.IsDirty")) return TemplateValue::Bool(facts.git && facts.git->dirty);
  if (name.Is(".Git.SHA")) return TemplateValue::Text(facts.git ? facts.git->sha : "");
  return absl::InvalidArgumentError(
      QuoteInput(name.text) +
      " is not one of gitsha, gitdate, date, .Project, .Service, .Tag, "
      ".Git.IsRepo, .Git.IsDirty, .Git.SHA, if, not, else, end");
}

absl::StatusOr<TemplateValue> RenderName(absl::string_view text, const NameFacts& facts) {
  const auto evaluate = [&](const TemplateExpression& words) -> absl::StatusOr<TemplateValue> {
    if (words[0].Is("gitsha")) return EvaluateSha(words, facts);
    if (words[0].Is("date") || words[0].Is("gitdate")) return EvaluateDate(words, facts);
    UC_ASSIGN_OR_RETURN(TemplateValue value, EvaluateField(words[0], facts));
    if (words.size() == 1) return value;
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected ", QuoteInput(words[1].text), " after ", words[0].text));
  };
  return RenderTemplate(text, {.evaluate = evaluate});
}

// Compose allows names of projects and services that are not valid in an image's name.
std::string ToPathPart(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (ImageReference::Parse("a/" + lower).ok()) return lower;
  const std::vector<std::string> runs =
      absl::StrSplit(lower, absl::ByAnyChar("._-"), absl::SkipEmpty());
  return absl::StrJoin(runs, "-");
}

absl::StatusOr<ImageName> Render(const std::string& image, const NameFacts& facts) {
  const std::string text =
      image.empty() ? ToPathPart(facts.project) + "/" + ToPathPart(facts.service) : image;
  UC_ASSIGN_OR_RETURN(const TemplateValue value, RenderName(text, facts));
  UC_ASSIGN_OR_RETURN(ImageReference reference, ImageReference::Parse(value.text));
  if (!reference.digest.empty()) {
    return absl::InvalidArgumentError("the name of an image that is built cannot hold a digest");
  }
  ImageName name = {.generated = value.text != text, .from_clock = value.from_clock};
  if (reference.tag.empty()) {
    UC_ASSIGN_OR_RETURN(const TemplateValue tag, RenderName(kDefaultTag, facts));
    reference.tag = tag.text;
    name = {.generated = true, .from_clock = value.from_clock || tag.from_clock};
  }
  name.text = reference.ToString();
  return name;
}

}  // namespace

std::optional<GitFacts> ReadGitFacts(const std::string& folder) {
  const std::pair<std::string, std::string> commit = absl::StrSplit(
      RunChecked({"git", "-C", folder, "log", "-1", "--no-show-signature", "--format=%H %ct"})
          .value_or(""),
      ' ');
  int64_t seconds = 0;
  if (!absl::SimpleAtoi(commit.second, &seconds)) return std::nullopt;
  const absl::StatusOr<std::string> changes =
      RunChecked({"git", "-C", folder, "status", "--porcelain"});
  return GitFacts{.sha = commit.first,
                  .committed_at = absl::FromUnixSeconds(seconds),
                  .dirty = !changes.ok() || !changes->empty()};
}

absl::StatusOr<ImageName> RenderImageName(const std::string& image, const NameFacts& facts) {
  return Annotate(Render(image, facts),
                  absl::StrCat("service ", facts.service, ": image ", QuoteInput(image)));
}

}  // namespace uc
