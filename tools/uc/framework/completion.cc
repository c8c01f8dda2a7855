#include "tools/uc/framework/completion.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace uc::cli {
namespace {

// The state of a command line that has been typed in part.
struct TypedLine {
  const CommandInfo* command = nullptr;
  size_t arguments = 0;
  // The flag whose value comes next.
  const Parameter* flag = nullptr;
  // Whether no further word can be a flag.
  bool flags_ended = false;
  TypedFlags typed;
};

void NoteValue(const Parameter& flag, const std::string& value, TypedFlags& typed) {
  if (flag.HasName("--connect")) typed.settings.connect = value;
  if (flag.HasName("--context")) typed.settings.context = value;
  if (flag.HasName("--config")) typed.settings.config_path = value;
  if (flag.HasName("--file")) typed.compose_files.push_back(value);
}

TypedLine ReadTypedLine(const CommandInfo& root, const std::vector<std::string>& words) {
  TypedLine line = {.command = &root};
  for (const std::string& word : words) {
    if (line.flag != nullptr) {
      NoteValue(*std::exchange(line.flag, nullptr), word, line.typed);
    } else if (word == "--" && !line.flags_ended) {
      line.flags_ended = true;
    } else if (word.size() > 1 && word.front() == '-' && !line.flags_ended) {
      const size_t equals = word.find('=');
      const Parameter* flag = line.command->FindFlag(word.substr(0, equals));
      if (flag == nullptr || flag->value.empty()) continue;
      if (equals == std::string::npos) {
        line.flag = flag;
      } else {
        NoteValue(*flag, word.substr(equals + 1), line.typed);
      }
    } else if (line.arguments == 0 && line.command->FindCommand(word) != nullptr) {
      line.command = line.command->FindCommand(word);
    } else if (word != "help" || line.command != &root) {
      ++line.arguments;
      line.flags_ended |= line.command->takes_container_command;
    }
  }
  return line;
}

std::optional<NameKind> KindOf(const Parameter& parameter) {
  if (parameter.completes) return parameter.completes;
  using enum NameKind;
  // The keys are the names of flags, and the names of values.
  static const auto& kinds = *new std::map<std::string, NameKind>{

      {"--context", kContext}, {"--machine", kMachine}, {"--project-name", kProject},
      {"--service", kService}, {"MACHINE", kMachine},   {"PROJECT", kProject},
      {"ROLLOUT", kProject},   {"SERVICE", kService},   {"VOLUME", kVolume},
  };
  const std::string value = parameter.value.substr(0, parameter.value.find('['));
  std::vector<std::string> keys = parameter.names;
  keys.push_back(value);
  for (const std::string& key : keys) {
    if (kinds.contains(key)) return kinds.at(key);
  }
  return std::nullopt;
}

bool IsPlainWord(absl::string_view word) {
  return !word.empty() && word.front() != '-' && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || absl::StrContains("._-", c);
  });
}

Completions ValuesOf(const TypedLine& line, const Parameter& parameter, const NameLookup& lookup) {
  std::set<std::string> names;
  if (const std::optional<NameKind> kind = KindOf(parameter)) {
    const std::vector<std::string> found = lookup(*kind, line.typed);
    names.insert(found.begin(), found.end());
  } else {
    // In a value such as "auto|none|IP", the words in lower case are literal choices.
    for (const absl::string_view choice : absl::StrSplit(parameter.value, '|')) {
      if (choice == absl::AsciiStrToLower(choice)) names.emplace(choice);
    }
  }
  Completions values = {.files = parameter.value == "FILE" || parameter.value == "FOLDER"};
  for (const std::string& name : names) {
    if (IsPlainWord(name)) values.candidates.push_back({.word = name});
  }
  return values;
}

Completions FlagsOf(const CommandInfo& command) {
  Completions flags;
  for (const Parameter& flag : command.flags) {
    const bool has_both = flag.names.size() > 1 && !absl::StartsWith(flag.names[0], "--");
    flags.candidates.push_back({.word = flag.names[has_both ? 1 : 0], .help = flag.help});
  }
  return flags;
}

Completions NextWords(const TypedLine& line, const NameLookup& lookup) {
  const std::vector<Parameter>& arguments = line.command->arguments;
  if (line.arguments < arguments.size()) return ValuesOf(line, arguments[line.arguments], lookup);
  if (!arguments.empty() && arguments.back().repeats) {
    return ValuesOf(line, arguments.back(), lookup);
  }
  Completions commands;
  if (line.arguments > 0) return commands;
  for (const CommandInfo& below : line.command->commands) {
    commands.candidates.push_back({.word = below.name, .help = below.help});
  }
  return commands;
}

}  // namespace

Completions Complete(const CommandInfo& root, std::vector<std::string> words,
                     const NameLookup& lookup) {
  std::string current = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  TypedLine line = ReadTypedLine(root, words);
  const bool at_flag = line.flag == nullptr && !line.flags_ended && absl::StartsWith(current, "-");

  // A leading "--flag=", and the finished items of a list, stay in front of each candidate.
  size_t kept = 0;
  if (const size_t equals = current.find('='); at_flag && equals != std::string::npos) {
    line.flag = line.command->FindFlag(current.substr(0, equals));
    kept = equals + 1;
  }
  if (line.flag != nullptr) kept = std::max(kept, current.rfind(',') + 1);

  Completions all = line.flag != nullptr ? ValuesOf(line, *line.flag, lookup)
                    : at_flag            ? FlagsOf(*line.command)
                                         : NextWords(line, lookup);
  for (auto& candidate : all.candidates) candidate.word.insert(0, current, 0, kept);
  std::erase_if(all.candidates, [&](const Completions::Candidate& candidate) {
    return !absl::StartsWith(candidate.word, current);
  });
  return all;
}

}  // namespace uc::cli
