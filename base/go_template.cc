#include "base/go_template.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr size_t kMaxTemplateDepth = 16;

// Consumes a string, a comment or a name from the start of `rest`. A comment adds no word.
absl::Status ConsumeTemplateWord(absl::string_view& rest, TemplateExpression& words) {
  const bool comment = absl::ConsumePrefix(&rest, "/*");
  if (!comment && rest.front() != '"' && rest.front() != '`') {
    const absl::string_view name =
        rest.substr(0, absl::StartsWith(rest, ":=") ? 2 : rest.find_first_of(" \t\r\n(),:}", 1));
    words.push_back({std::string(name.substr(absl::StartsWith(name, "$.") ? 1 : 0))});
    rest.remove_prefix(name.size());
    return absl::OkStatus();
  }
  const size_t end = comment ? rest.find("*/") : rest.find(rest.front(), 1);
  if (end == absl::string_view::npos) {
    return absl::InvalidArgumentError("a string or a comment is not closed");
  }
  if (!comment && rest.front() == '"' && absl::StrContains(rest.substr(0, end), '\\')) {
    return absl::InvalidArgumentError("a string cannot have escapes; write it between backticks");
  }
  if (!comment) words.push_back({std::string(rest.substr(1, end - 1)), true});
  rest.remove_prefix(end + (comment ? 2 : 1));
  return absl::OkStatus();
}

// Consumes an action's words and its closing braces. Parentheses are dropped, because no supported
// action can be grouped in two ways.
absl::StatusOr<TemplateExpression> ConsumeAction(absl::string_view& rest) {
  TemplateExpression words;
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n(),"), rest.size()));
    if (absl::ConsumePrefix(&rest, "}}")) return words;
    if (absl::ConsumePrefix(&rest, "-}}")) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      return words;
    }
    if (rest.empty()) return absl::InvalidArgumentError("a {{ is not closed");
    UC_RETURN_IF_ERROR(ConsumeTemplateWord(rest, words));
  }
}

// Removes the first word if it is `keyword`, and returns whether it was.
bool ConsumeKeyword(TemplateExpression& words, absl::string_view keyword) {
  if (words.empty() || !words.front().Is(keyword)) return false;
  words.erase(words.begin());
  return true;
}

// Renders one template in a single pass, keeping a stack of the open `if` and `range` blocks.
class TemplateRenderer {
 public:
  explicit TemplateRenderer(const TemplateOptions& options) : options_(options) {}

  absl::StatusOr<TemplateValue> Render(absl::string_view text) {
    absl::string_view rest = text;
    for (size_t open = 0; (open = rest.find("{{")) != absl::string_view::npos;) {
      const absl::string_view before = rest.substr(0, open);
      rest.remove_prefix(open + 2);
      const absl::string_view consumed = text.substr(0, text.size() - rest.size());
      const bool trim = rest.size() > 1 && rest[0] == '-' && absl::ascii_isspace(rest[1]);
      if (trim) rest.remove_prefix(1);
      Write({std::string(trim ? absl::StripTrailingAsciiWhitespace(before) : before)});
      const absl::StatusOr<TemplateExpression> words = ConsumeAction(rest);
      if (const absl::Status status = words.ok() ? Execute(*words) : words.status(); !status.ok()) {
        if (!options_.name_lines) return status;
        return Annotate(status, absl::StrCat("line ", 1 + std::ranges::count(consumed, '\n')));
      }
    }
    if (!blocks_.empty()) {
      return absl::InvalidArgumentError("a {{range}} or an {{if}} has no {{end}}");
    }
    Write({std::string(rest)});
    output_.truth = !output_.text.empty();
    return output_;
  }

 private:
  struct Block {
    // Starts the next branch, which is taken if `condition` holds and no earlier branch was taken.
    void StartBranch(bool condition) {
      active = condition && !decided;
      decided = decided || condition;
    }

    bool active = false;
    bool decided = false;
    // In a `range`, "." and the block's variable stand for `item`.
    std::optional<std::string> item;
    std::string variable;
  };

  void Write(const TemplateValue& value) {
    if (!std::ranges::all_of(blocks_, &Block::active)) return;
    output_.text += value.text;
    output_.from_clock = output_.from_clock || value.from_clock;
  }

  absl::Status Execute(TemplateExpression words) {
    if (words.empty()) return absl::OkStatus();
    if (ConsumeKeyword(words, "if")) return OpenIf(words);
    if (ConsumeKeyword(words, "range")) return OpenRange(words);
    if (words.front().Is("else") || words.front().Is("end")) return EndBranch(words);
    UC_ASSIGN_OR_RETURN(const TemplateValue value, Evaluate(words));
    if (value.is_list) {
      return absl::InvalidArgumentError("this action is not supported; a list needs a {{range}}");
    }
    Write(value);
    return absl::OkStatus();
  }

  absl::Status Open(Block block, bool condition) {
    if (blocks_.size() == kMaxTemplateDepth) {
      return absl::InvalidArgumentError("actions nest more than 16 deep");
    }
    blocks_.emplace_back(std::move(block)).StartBranch(condition);
    return absl::OkStatus();
  }

  absl::Status OpenIf(const TemplateExpression& condition) {
    UC_ASSIGN_OR_RETURN(const TemplateValue value, Evaluate(condition));
    return Open({}, value.truth);
  }

  // The words are [[$INDEX,] $ITEM :=] LIST. The index is not available in the block.
  absl::Status OpenRange(TemplateExpression words) {
    std::string variable;
    const auto sign = std::ranges::find_if(words, [](const auto& word) { return word.Is(":="); });
    if (sign != words.end() && sign != words.begin() && (sign - 1)->text.starts_with('$')) {
      variable = (sign - 1)->text;
      words.erase(words.begin(), sign + 1);
    }
    UC_ASSIGN_OR_RETURN(const TemplateValue list, Evaluate(words));
    if (!list.is_list) {
      return absl::InvalidArgumentError("this action is not supported; a {{range}} needs a list");
    }
    return Open({.item = list.text, .variable = variable}, true);
  }

  // The words are `end`, `else`, or `else if CONDITION`.
  absl::Status EndBranch(TemplateExpression words) {
    const std::string keyword = words.front().text;
    words.erase(words.begin());
    if (blocks_.empty()) {
      return absl::InvalidArgumentError("{{" + keyword +
                                        "}} belongs to nothing: it has no {{if}} or {{range}}");
    }
    if (keyword == "else" && ConsumeKeyword(words, "if")) {
      UC_ASSIGN_OR_RETURN(const TemplateValue value, Evaluate(words));
      blocks_.back().StartBranch(value.truth);
    } else if (!words.empty()) {
      return absl::InvalidArgumentError("unexpected words after {{" + keyword + "}}");
    } else if (keyword == "else") {
      blocks_.back().StartBranch(true);
    } else {
      blocks_.pop_back();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TemplateValue> Evaluate(TemplateExpression words) const {
    if (!ConsumeKeyword(words, "not")) return EvaluateOperand(words);
    UC_ASSIGN_OR_RETURN(const TemplateValue value, EvaluateOperand(words));
    return TemplateValue::Bool(!value.truth);
  }

  absl::StatusOr<TemplateValue> EvaluateOperand(const TemplateExpression& words) const {
    if (words.empty()) return absl::InvalidArgumentError("an `if`, `range` or `not` has no value");
    if (words.size() > 1) return options_.evaluate(words);
    const TemplateWord& word = words.front();
    if (word.quoted) return TemplateValue::Text(word.text);
    const auto innermost = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
      return block.item && (word.Is(".") || word.Is(block.variable));
    });
    if (innermost != blocks_.rend()) return TemplateValue::Text(*innermost->item);
    return options_.evaluate(words);
  }

  const TemplateOptions& options_;
  std::vector<Block> blocks_;
  TemplateValue output_;
};

}  // namespace

absl::StatusOr<TemplateValue> RenderTemplate(absl::string_view text,
                                             const TemplateOptions& options) {
  return TemplateRenderer(options).Render(text);
}

}  // namespace uc
