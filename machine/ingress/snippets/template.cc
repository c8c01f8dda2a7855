#include "machine/ingress/snippets/template.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::snippets {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kMaxDepth = 16;

absl::Status Invalid(absl::string_view message) { return absl::InvalidArgumentError(message); }

absl::Status UnsupportedAction() {
  return Invalid(
      "this action is not supported; there are {{upstreams [\"SERVICE\"] [PORT]}}, {{.Name}}, and "
      "{{range $ip := index .Upstreams .Name}}");
}

// Consumes an action's words and its closing braces from `rest`. A string is returned with an
// opening quote and no closing quote. Parentheses are dropped, because no supported action can be
// grouped in two ways.
absl::StatusOr<Words> TakeAction(absl::string_view& rest) {
  Words words;
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n(),"), rest.size()));
    if (absl::ConsumePrefix(&rest, "}}")) return words;
    if (absl::ConsumePrefix(&rest, "-}}")) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      return words;
    }
    if (rest.empty()) return Invalid("{{ is not closed");
    const bool comment = absl::ConsumePrefix(&rest, "/*");
    const bool quoted = !comment && (rest.front() == '"' || rest.front() == '`');
    size_t end = std::min(rest.find_first_of(" \t\r\n(),:}", 1), rest.size());
    if (comment || quoted) end = comment ? rest.find("*/") : rest.find(rest.front(), 1);
    if (end == absl::string_view::npos) return Invalid("a string or a comment is not closed");
    if (!comment && rest.substr(0, 2) == ":=") end = 2;
    if (quoted && rest.front() == '"' && rest.find('\\') < end) {
      return Invalid("a string cannot have escapes; write it between backticks");
    }
    if (!comment)
      words.push_back(quoted ? absl::StrCat("\"", rest.substr(1, end - 1))
                             : std::string(rest.substr(0, end)));
    rest.remove_prefix(end + (comment ? 2 : quoted ? 1 : 0));
  }
}

// Renders one snippet in a single pass, keeping a stack of the open `range` and `if` blocks.
class Renderer {
 public:
  explicit Renderer(const routes::RoutingTable::Snippet& snippet) : snippet_(snippet) {}

  absl::StatusOr<RenderedSnippet> Render() {
    const absl::string_view text = snippet_.text;
    absl::string_view rest = text;
    for (size_t open = 0; (open = rest.find("{{")) != absl::string_view::npos;) {
      const absl::string_view before = rest.substr(0, open);
      rest.remove_prefix(open + 2);
      const size_t position = text.size() - rest.size();
      const bool trim = rest.size() > 1 && rest[0] == '-' && absl::ascii_isspace(rest[1]);
      if (trim) rest.remove_prefix(1);
      Write(trim ? absl::StripTrailingAsciiWhitespace(before) : before);
      const absl::StatusOr<Words> words = TakeAction(rest);
      if (const absl::Status status = words.ok() ? RunAction(*words) : words.status();
          !status.ok()) {
        const auto line = 1 + std::ranges::count(text.substr(0, position), '\n');
        return Annotate(status, absl::StrCat("line ", line));
      }
    }
    if (!blocks_.empty()) return Invalid("a {{range}} or an {{if}} has no {{end}}");
    Write(rest);
    return std::move(result_);
  }

 private:
  struct Block {
    // The values of the block's variables, including ".", by name.
    std::map<std::string, std::string> variables;
    bool skipped = false;
  };

  void Write(absl::string_view text) {
    if (std::ranges::none_of(blocks_, &Block::skipped)) absl::StrAppend(&result_.caddyfile, text);
  }

  absl::Status RunAction(const Words& words) {
    if (words.empty()) return absl::OkStatus();
    const std::string& verb = words.front();
    const Words arguments(words.begin() + 1, words.end());
    if (verb == "upstreams") return WriteUpstreams(arguments);
    if (verb == "range" || verb == "if") return OpenBlock(verb == "range", arguments);
    if (!arguments.empty()) return UnsupportedAction();
    if (verb == "else" || verb == "end") {
      if (blocks_.empty()) return Invalid(absl::StrCat("{{", verb, "}} belongs to nothing"));
      blocks_.back().skipped = true;
      if (verb == "end") blocks_.pop_back();
      return absl::OkStatus();
    }
    UC_ASSIGN_OR_RETURN(const std::string value, ValueOf(verb));
    Write(value);
    return absl::OkStatus();
  }

  absl::Status WriteUpstreams(Words arguments) {
    std::string port;
    if (!arguments.empty() && absl::ascii_isdigit(arguments.back().front())) {
      uint32_t number = 0;
      if (!absl::SimpleAtoi(arguments.back(), &number) || number == 0 || number > 65535) {
        return Invalid("port numbers go from 1 to 65535");
      }
      port = absl::StrCat(":", number);
      arguments.pop_back();
    }
    if (arguments.size() > 1) return UnsupportedAction();
    UC_ASSIGN_OR_RETURN(const std::string pool, PoolOf(arguments.empty() ? ".Name" : arguments[0]));
    Write(pool + port);
    return absl::OkStatus();
  }

  // Opens a `range` or an `if`. The words are [[$INDEX,] $ADDRESS :=], followed by either `index
  // .Upstreams SERVICE` or `.Upstreams.SERVICE`.
  absl::Status OpenBlock(bool range, Words words) {
    if (blocks_.size() == kMaxDepth) return Invalid("actions nest more than 16 deep");
    std::string variable;
    if (const auto sign = std::ranges::find(words, ":="); sign != words.end()) {
      if (!range || sign == words.begin() || !(sign - 1)->starts_with('$'))
        return UnsupportedAction();
      variable = *(sign - 1);
      words.erase(words.begin(), sign + 1);
    }
    std::string service;
    if (words.size() == 3 && words[0] == "index" &&
        (words[1] == ".Upstreams" || words[1] == "$.Upstreams")) {
      service = words[2];
    } else if (words.size() == 1 && words[0].starts_with(".Upstreams.")) {
      service = absl::StrCat("\"", absl::StripPrefix(words[0], ".Upstreams."));
    } else {
      return UnsupportedAction();
    }
    UC_ASSIGN_OR_RETURN(const std::string pool, PoolOf(service));
    blocks_.emplace_back();
    if (range) blocks_.back().variables = {{".", pool}, {variable, pool}};
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ValueOf(const std::string& word) const {
    if (word.starts_with('"')) return word.substr(1);
    if (word == ".Name" || word == "$.Name") {
      if (snippet_.service.empty()) return Invalid("the global snippet must name a service");
      return snippet_.service;
    }
    const auto block = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                    [&](const Block& one) { return one.variables.contains(word); });
    if (block == blocks_.rend()) return UnsupportedAction();
    return block->variables.at(word);
  }

  // Returns the pool of a service, which is written as NAME within the snippet's project, or as
  // NAME.PROJECT.internal.
  absl::StatusOr<std::string> PoolOf(const std::string& word) {
    UC_ASSIGN_OR_RETURN(std::string name, ValueOf(word));
    absl::AsciiStrToLower(&name);
    std::string project = snippet_.project.empty() ? "default" : snippet_.project;
    if (name.ends_with(".internal") && word.starts_with('"')) {
      name.erase(name.rfind('.'));
      if (const size_t dot = name.rfind('.'); dot != std::string::npos) {
        project = name.substr(dot + 1);
        name.erase(dot);
      }
    }
    result_.services.emplace(project, name);
    return routes::PoolName(project, name);
  }

  const routes::RoutingTable::Snippet& snippet_;
  std::vector<Block> blocks_;
  RenderedSnippet result_;
};

}  // namespace

absl::StatusOr<RenderedSnippet> RenderSnippet(const routes::RoutingTable::Snippet& snippet) {
  if (snippet.text.size() > kMaxSnippetBytes) {
    return Invalid(SnippetName(snippet) + " is over the limit of 256 KiB");
  }
  return Annotate(Renderer(snippet).Render(), SnippetName(snippet));
}

std::string SnippetName(const routes::RoutingTable::Snippet& snippet) {
  if (snippet.service.empty()) return "the global snippet";
  return absl::StrCat("the x-caddy of ", snippet.service, ".", snippet.project);
}

}  // namespace uc::snippets
