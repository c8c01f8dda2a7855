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
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "resolver/image_reference.h"
#include "resolver/quote.h"

namespace uc {
namespace {

using Words = std::vector<std::string>;

constexpr char kDefaultTag[] =
    R"({{if .Git.IsRepo}}{{gitdate "2006-01-02-150405"}}.{{gitsha 7}})"
    R"({{if .Git.IsDirty}}.dirty{{end}}{{else}}{{date "2006-01-02-150405"}}{{end}})";

// Go writes a layout as one example time. Of two parts with the same start, the longer is first.
std::string FormatLikeGo(absl::string_view layout, absl::Time time, absl::TimeZone zone) {
  constexpr std::array<std::pair<absl::string_view, const char*>, 22> kParts = {
      {{"January", "%B"}, {"Jan", "%b"},  {"Monday", "%A"}, {"Mon", "%a"}, {"MST", "%Z"},
       {"2006", "%Y"},    {"002", "%j"},  {"01", "%m"},     {"02", "%d"},  {"03", "%I"},
       {"04", "%M"},      {"05", "%S"},   {"06", "%y"},     {"15", "%H"},  {"1", "%-m"},
       {"2", "%-d"},      {"3", "%-I"},   {"4", "%-M"},     {"5", "%-S"},  {"PM", "%p"},
       {"pm", "%P"},      {"-0700", "%z"}}};
  std::string text;
  while (!layout.empty()) {
    const auto* part = std::find_if(kParts.begin(), kParts.end(), [&](const auto& one) {
      return absl::StartsWith(layout, one.first);
    });
    const bool literal = part == kParts.end();
    text += literal ? std::string(1, layout.front()) : absl::FormatTime(part->second, time, zone);
    layout.remove_prefix(literal ? 1 : part->first.size());
  }
  return text;
}

// A quoted word keeps its opening quote, to tell it from a name.
absl::StatusOr<Words> SplitAction(absl::string_view action) {
  Words words;
  while (!(action = absl::StripLeadingAsciiWhitespace(action)).empty()) {
    const bool quoted = action.front() == '"' || action.front() == '`';
    const size_t end = quoted ? action.find(action.front(), 1) : action.find_first_of(" \t\r\n");
    if (quoted && end == absl::string_view::npos) {
      return absl::InvalidArgumentError("a quote is not closed");
    }
    words.push_back(absl::StrCat(quoted ? "\"" : "", action.substr(0, end).substr(quoted ? 1 : 0)));
    action.remove_prefix(end == absl::string_view::npos ? action.size() : end + 1);
  }
  if (words.empty()) return absl::InvalidArgumentError("{{}} is empty");
  return words;
}

struct Value {
  std::string text;
  bool truth = false;
  bool from_clock = false;
};

Value OfText(const std::string& text) { return {text, !text.empty()}; }
Value OfTruth(bool truth) { return {truth ? "true" : "false", truth}; }

class Renderer {
 public:
  explicit Renderer(const NameFacts& facts) : facts_(facts) {}

  absl::StatusOr<Value> Render(absl::string_view rest) {
    while (true) {
      const size_t open = rest.find("{{");
      absl::string_view text = rest.substr(0, open);
      if (open == absl::string_view::npos) {
        if (!branches_.empty()) return absl::InvalidArgumentError("an {{if}} has no {{end}}");
        absl::StrAppend(&result_.text, text);
        return result_;
      }
      const size_t close = rest.find("}}", open);
      if (close == absl::string_view::npos) return absl::InvalidArgumentError("a {{ is not closed");
      absl::string_view action = rest.substr(open + 2, close - open - 2);
      rest.remove_prefix(close + 2);
      if (absl::ConsumePrefix(&action, "- ")) text = absl::StripTrailingAsciiWhitespace(text);
      if (absl::ConsumeSuffix(&action, " -")) rest = absl::StripLeadingAsciiWhitespace(rest);
      if (Writing()) absl::StrAppend(&result_.text, text);
      UC_ASSIGN_OR_RETURN(const Words words, SplitAction(action));
      UC_RETURN_IF_ERROR(Act(words));
    }
  }

 private:
  struct Branch {
    bool chosen = false;
    // This branch of the `if`, or an earlier one, was chosen.
    bool decided = false;
  };

  bool Writing() const {
    return std::all_of(branches_.begin(), branches_.end(), [](Branch one) { return one.chosen; });
  }

  // Every action is evaluated, so that a mistake shows whichever branch it is in.
  absl::Status Act(const Words& words) {
    const bool goes_on = words[0] == "else" || words == Words{"end"};
    if (goes_on && branches_.empty()) {
      return absl::InvalidArgumentError("{{" + words[0] + "}} has no {{if}}");
    }
    if (words == Words{"end"}) {
      branches_.pop_back();
    } else if (words == Words{"else"}) {
      Choose(true);
    } else if (words[0] == "if" || (words[0] == "else" && words[1] == "if")) {
      UC_ASSIGN_OR_RETURN(const Value value,
                          Evaluate({words.begin() + (goes_on ? 2 : 1), words.end()}));
      if (!goes_on) branches_.emplace_back();
      Choose(value.truth);
    } else {
      UC_ASSIGN_OR_RETURN(const Value value, Evaluate(words));
      if (!Writing()) return absl::OkStatus();
      result_.text += value.text;
      result_.from_clock = result_.from_clock || value.from_clock;
    }
    return absl::OkStatus();
  }

  void Choose(bool wanted) {
    Branch& branch = branches_.back();
    branch.chosen = wanted && !branch.decided;
    branch.decided = branch.decided || wanted;
  }

  absl::StatusOr<Value> Evaluate(const Words& words) const {
    if (words.empty()) return absl::InvalidArgumentError("an {{if}} has no condition");
    if (words[0] == "gitsha") return Sha(words);
    if (words[0] == "date" || words[0] == "gitdate") return Date(words);
    if (words[0] == "not" && words.size() == 2) {
      UC_ASSIGN_OR_RETURN(const Value value, Field(words[1]));
      return OfTruth(!value.truth);
    }
    UC_ASSIGN_OR_RETURN(Value value, Field(words[0]));
    if (words.size() == 1) return value;
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected ", QuoteInput(words[1]), " after ", words[0]));
  }

  absl::StatusOr<Value> Field(const std::string& name) const {
    if (name == ".Project") return OfText(facts_.project);
    if (name == ".Service") return OfText(facts_.service);
    if (name == ".Tag") return Renderer(facts_).Render(kDefaultTag);
    if (name == ".Git.IsRepo") return OfTruth(facts_.git.has_value());
    if (name == ".Git.IsDirty") return OfTruth(facts_.git && facts_.git->dirty);
    if (name == ".Git.SHA") return OfText(facts_.git ? facts_.git->sha : "");
    return absl::InvalidArgumentError(
        QuoteInput(name) +
        " is not one of gitsha, gitdate, date, .Project, .Service, .Tag, "
        ".Git.IsRepo, .Git.IsDirty, .Git.SHA, if, not, else, end");
  }

  absl::StatusOr<Value> Sha(const Words& words) const {
    size_t digits = 0;
    if (words.size() > 2 || (words.size() == 2 && !absl::SimpleAtoi(words[1], &digits))) {
      return absl::InvalidArgumentError("gitsha takes a number of digits, or nothing");
    }
    return OfText(facts_.git ? facts_.git->sha.substr(0, digits == 0 ? std::string::npos : digits)
                             : "");
  }

  absl::StatusOr<Value> Date(const Words& words) const {
    const auto is_quoted = [](const std::string& word) { return word.front() == '"'; };
    if (words.size() < 2 || words.size() > 3 ||
        !std::all_of(words.begin() + 1, words.end(), is_quoted)) {
      return absl::InvalidArgumentError(words[0] +
                                        " takes a layout, and optionally a zone, in quotes");
    }
    absl::TimeZone zone = absl::UTCTimeZone();
    if (words.size() == 3 && !absl::LoadTimeZone(words[2].substr(1), &zone)) {
      return absl::InvalidArgumentError("there is no time zone " + QuoteInput(words[2].substr(1)));
    }
    if (words[0] == "date")
      return Value{FormatLikeGo(words[1].substr(1), facts_.now, zone), true, true};
    return OfText(facts_.git ? FormatLikeGo(words[1].substr(1), facts_.git->committed_at, zone)
                             : "");
  }

  const NameFacts& facts_;
  std::vector<Branch> branches_;
  Value result_;
};

// Compose allows names for projects and services that Docker does not for images.
std::string ToPathPart(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (ImageReference::Parse("a/" + lower).ok()) return lower;
  const Words runs = absl::StrSplit(lower, absl::ByAnyChar("._-"), absl::SkipEmpty());
  return absl::StrJoin(runs, "-");
}

absl::StatusOr<ImageName> Render(const std::string& image, const NameFacts& facts) {
  const std::string text =
      image.empty() ? ToPathPart(facts.project) + "/" + ToPathPart(facts.service) : image;
  UC_ASSIGN_OR_RETURN(const Value value, Renderer(facts).Render(text));
  UC_ASSIGN_OR_RETURN(ImageReference reference, ImageReference::Parse(value.text));
  if (!reference.digest.empty()) {
    return absl::InvalidArgumentError("the name of an image that is built cannot hold a digest");
  }
  ImageName name = {.generated = value.text != text, .from_clock = value.from_clock};
  if (reference.tag.empty()) {
    UC_ASSIGN_OR_RETURN(const Value tag, Renderer(facts).Render(kDefaultTag));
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
