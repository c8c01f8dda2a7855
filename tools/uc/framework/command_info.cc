#include "tools/uc/framework/command_info.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/spelling.h"

namespace uc::cli {
namespace {

// Other tools' names for our commands, each with our own.
constexpr std::array<std::pair<absl::string_view, absl::string_view>, 14> kSynonyms = {{
    {"apply", "deploy"},
    {"context", "ctx"},
    {"delete", "rm"},
    {"info", "status"},
    {"kill", "stop"},
    {"list", "ls"},
    {"node", "machine"},
    {"port-forward", "proxy"},
    {"remove", "rm"},
    {"shell", "exec"},
    {"stack", "deploy"},
    {"stats", "top"},
    {"undo", "rollback"},
    {"up", "deploy"},
}};

// Returns the only candidate that begins with `word`, or else one that `word` may be a typo of.
std::string SuggestWord(const std::string& word, const std::vector<std::string>& candidates) {
  std::vector<std::string> longer;
  std::ranges::copy_if(candidates, std::back_inserter(longer), [&](const std::string& candidate) {
    return absl::StartsWith(candidate, word);
  });
  return longer.size() == 1 ? longer.front() : ClosestMatch(word, candidates);
}

}  // namespace

const CommandInfo* CommandInfo::FindCommand(absl::string_view word) const {
  const auto found = std::ranges::find(commands, word, &CommandInfo::name);
  return found == commands.end() ? nullptr : &*found;
}

const Parameter* CommandInfo::FindFlag(absl::string_view word) const {
  const auto found =
      std::ranges::find_if(flags, [&](const Parameter& flag) { return flag.HasName(word); });
  return found == flags.end() ? nullptr : &*found;
}

std::vector<const CommandInfo*> AllCommands(const CommandInfo& root) {
  std::vector<const CommandInfo*> all = {&root};
  for (const CommandInfo& command : root.commands) {
    const std::vector<const CommandInfo*> below = AllCommands(command);
    all.insert(all.end(), below.begin(), below.end());
  }
  return all;
}

std::string SuggestCommand(const CommandInfo& root, const CommandInfo& command,
                           const std::string& word) {
  for (const auto& [theirs, ours] : kSynonyms) {
    if (word == theirs && command.FindCommand(ours)) return command.FindCommand(ours)->path;
  }
  // The word may be right but in the wrong group, as in `uc drain`.
  std::vector<const CommandInfo*> elsewhere = AllCommands(root);
  std::erase_if(elsewhere, [&](const CommandInfo* other) { return other->name != word; });
  if (elsewhere.size() == 1) return elsewhere.front()->path;

  std::vector<std::string> names;
  for (const CommandInfo& below : command.commands) names.push_back(below.name);
  const std::string meant = SuggestWord(word, names);
  return meant.empty() ? "" : absl::StrCat(command.path, " ", meant);
}

std::string SuggestFlag(const CommandInfo& command, const std::string& word) {
  if (!absl::StartsWith(word, "--")) return "";
  std::vector<std::string> names;
  for (const Parameter& flag : command.flags) {
    std::ranges::copy_if(flag.names, std::back_inserter(names),
                         [](const std::string& name) { return absl::StartsWith(name, "--"); });
  }
  return SuggestWord(word, names);
}

}  // namespace uc::cli
