// An interpreter for the part of Go's text/template that uc's templates use. It knows the syntax:
// strings, comments, the trim markers {{- and -}}, `if`, `else if`, `else`, `not`, `range` and its
// variable. The caller supplies every field and function.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// One word of an action: a name such as .Project or gitsha, a number, or a string.
struct TemplateWord {
  // Returns whether the word is this name, and not a string with the same text.
  bool Is(absl::string_view name) const { return !quoted && text == name; }

  std::string text;
  bool quoted = false;
};

// A field, or a function followed by its arguments. The field $.Name is given as .Name.
using TemplateExpression = std::vector<TemplateWord>;

struct TemplateValue {
  static TemplateValue Text(const std::string& text) { return {text, !text.empty()}; }
  static TemplateValue Bool(bool truth) { return {truth ? "true" : "false", truth}; }
  // A list has exactly one item, so the body of a `range` is written once.
  static TemplateValue List(const std::string& item) { return {item, true, true}; }

  std::string text;
  bool truth = false;
  bool is_list = false;
  // The value depends on the time of rendering. Output that includes such a value has this set too.
  bool from_clock = false;
};

struct TemplateOptions {
  // Returns the value of an expression, which is never empty, or an error for one that it does not
  // know. Branches that are not taken are evaluated too, so that a mistake shows in any branch.
  std::function<absl::StatusOr<TemplateValue>(const TemplateExpression&)> evaluate;
  // Starts the message of an error in an action with "line N: ".
  bool name_lines = false;
};

// Returns the rendered text. The interpreter's own errors are InvalidArgument, and quote nothing of
// the template, which may hold secrets. Blocks nest at most 16 deep.
absl::StatusOr<TemplateValue> RenderTemplate(absl::string_view text,
                                             const TemplateOptions& options);

}  // namespace uc
