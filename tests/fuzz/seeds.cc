#include "tests/fuzz/seeds.h"

#include <re2/re2.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/files.h"

namespace uc::fuzz {
namespace {

std::vector<std::string> TextsIn(const std::string& folder) {
  std::vector<std::string> texts;
  std::error_code absent;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(UC_TESTS_FOLDER "/" + folder, absent)) {
    if (entry.is_regular_file()) texts.push_back(ReadFile(entry.path()).value());
  }
  return texts;
}

}  // namespace

std::set<std::string> SeedsOf(const Target& target) {
  static const RE2 literal(R"re((?s)R"\w*\((.*?)\)\w*"|"((?:[^"\\\n]|\\.)*)")re");
  std::set<std::string> seeds;
  for (const std::string& source : TextsIn(target.seed_folder)) {
    re2::StringPiece rest = source;
    for (std::string raw, escaped; RE2::FindAndConsume(&rest, literal, &raw, &escaped);) {
      if (!escaped.empty() && !absl::CUnescape(escaped, &raw)) continue;
      seeds.insert(raw);
      // The tests of Compose often give only a service's keys.
      if (target.name == "compose" && absl::StrContains(raw, ": "))
        seeds.insert("services: {web: {image: app, " + raw + "}}");
    }
  }
  for (const std::string& input : TextsIn("fuzz/found/" + target.name)) seeds.insert(input);
  return seeds;
}

}  // namespace uc::fuzz
