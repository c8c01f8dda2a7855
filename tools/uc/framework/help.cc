#include "tools/uc/framework/help.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/version.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

struct HelpSection {
  std::string heading;
  // Each entry is a term and its meaning.
  std::vector<std::pair<std::string, std::string>> entries;
};

std::string TermOf(const Parameter& parameter) {
  if (parameter.names.empty()) return parameter.value;
  // Any further name is an alias, which the help leaves out.
  const bool has_short = !absl::StartsWith(parameter.names.front(), "--");
  std::string term = parameter.names.front();
  if (has_short && parameter.names.size() > 1) absl::StrAppend(&term, ", ", parameter.names[1]);
  return parameter.value.empty() ? term : absl::StrCat(term, " ", parameter.value);
}

std::vector<std::string> UsagesOf(const CommandInfo& command) {
  std::vector<std::string> usages;
  if (command.runs) {
    std::string usage = command.path + " [FLAGS]";
    for (const Parameter& argument : command.arguments) {
      const std::string word = argument.value + (argument.repeats ? "..." : "");
      absl::StrAppend(&usage, " ", argument.required ? word : "[" + word + "]");
    }
    usages.push_back(usage);
  }
  if (!command.commands.empty()) usages.push_back(command.path + " COMMAND");
  return usages;
}

std::vector<HelpSection> SectionsOf(const CommandInfo& command) {
  std::vector<HelpSection> sections;
  const auto add = [&](const std::string& heading, std::string term, std::string meaning) {
    auto section = std::ranges::find(sections, heading, &HelpSection::heading);
    if (section == sections.end()) section = sections.insert(section, {.heading = heading});
    section->entries.emplace_back(std::move(term), std::move(meaning));
  };
  for (const CommandInfo& below : command.commands) add(below.heading, below.name, below.help);
  for (const Parameter& one : command.arguments) add("Arguments", TermOf(one), one.help);
  for (const bool global : {false, true}) {
    for (const Parameter& flag : command.flags) {
      if (flag.global != global) continue;
      add(global ? "Flags of every command" : "Flags", TermOf(flag),
          flag.help + (flag.repeats ? " (repeatable)" : ""));
    }
  }
  return sections;
}

std::string FormatSection(const HelpSection& section, size_t columns) {
  constexpr size_t kWidestTerm = 26;
  size_t margin = 0;
  for (const auto& [term, meaning] : section.entries) {
    if (term.size() <= kWidestTerm) margin = std::max(margin, term.size());
  }
  margin += 4;
  std::string text = absl::StrCat("\n", section.heading, ":\n");
  for (const auto& [term, meaning] : section.entries) {
    std::string start = "  " + term;
    if (term.size() > kWidestTerm) absl::StrAppend(&text, std::exchange(start, ""), "\n");
    for (const std::string& line : WrapWords(meaning, columns - margin)) {
      absl::StrAppend(&text, PadRight(std::exchange(start, ""), margin), line, "\n");
    }
  }
  return text;
}

// A group with no examples of its own shows the first example of its first few commands.
std::vector<std::string> ExamplesOf(const CommandInfo& command) {
  constexpr size_t kOfAGroup = 4;
  std::vector<std::string> examples = command.examples;
  if (!examples.empty()) return examples;
  for (const CommandInfo& below : command.commands) {
    if (examples.size() < kOfAGroup && !below.examples.empty()) {
      examples.push_back(below.examples.front());
    }
  }
  return examples;
}

// Escapes one line of text for roff.
std::string Roff(absl::string_view text) {
  return absl::StrCat(
      "\\&",
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}}),
      "\n");
}

}  // namespace

std::string FormatHelp(const CommandInfo& command, size_t columns) {
  columns = std::clamp<size_t>(columns, 50, 100);
  std::string text = absl::StrCat(absl::StrJoin(WrapWords(command.help + ".", columns), "\n"),
                                  "\n\nUsage:\n  ", absl::StrJoin(UsagesOf(command), "\n  "), "\n");
  for (const HelpSection& section : SectionsOf(command)) text += FormatSection(section, columns);
  absl::StrAppend(&text, "\nExamples:\n  ", absl::StrJoin(ExamplesOf(command), "\n  "), "\n");
  if (!command.commands.empty()) {
    absl::StrAppend(&text, "\n`", command.path, " COMMAND --help` tells more.\n");
  }
  return text;
}

std::string ManualName(const CommandInfo& command) {
  return absl::StrReplaceAll(command.path, {{" ", "-"}});
}

std::string ManualPage(const CommandInfo& command) {
  const std::string name = ManualName(command);
  std::string page = absl::StrCat(".TH ", absl::AsciiStrToUpper(name), " 1 \"\" \"uc ", Version(),
                                  "\"\n.SH NAME\n", name, " \\- ", Roff(command.help));
  page += ".SH SYNOPSIS\n.nf\n";
  for (const std::string& usage : UsagesOf(command)) page += Roff(usage);
  page += ".fi\n";
  for (const HelpSection& section : SectionsOf(command)) {
    absl::StrAppend(&page, ".SH ", absl::AsciiStrToUpper(section.heading), "\n");
    for (const auto& [term, meaning] : section.entries) {
      absl::StrAppend(&page, ".TP\n.B\n", Roff(term), Roff(meaning));
    }
  }
  page += ".SH EXAMPLES\n.nf\n";
  for (const std::string& example : ExamplesOf(command)) page += Roff(example);
  page += ".fi\n.SH SEE ALSO\n";

  std::vector<std::string> related;
  const size_t last_word = command.path.rfind(' ');
  if (last_word != std::string::npos) related.push_back(name.substr(0, last_word));
  for (const CommandInfo& below : command.commands) related.push_back(ManualName(below));
  return absl::StrCat(page, ".nh\n.ad l\n.BR ", absl::StrJoin(related, " (1),\n.BR "), " (1)\n");
}

}  // namespace uc::cli
