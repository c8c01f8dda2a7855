#include "client/builder/base_images.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace uc {
namespace {

using BuildArgs = std::map<std::string, std::string>;

constexpr size_t kMaxDockerfileBytes = 1 << 20;

// Fills in $NAME, ${NAME} and ${NAME:-DEFAULT}, and drops quotes.
std::string ExpandArgs(absl::string_view text, const BuildArgs& args) {
  std::string result;
  for (size_t dollar = text.find('$'); dollar != absl::string_view::npos; dollar = text.find('$')) {
    result.append(text.begin(), text.begin() + dollar);
    text.remove_prefix(dollar + 1);
    const bool braced = absl::ConsumePrefix(&text, "{");
    const size_t length =
        std::ranges::find_if(
            text, [&](char c) { return braced ? c == '}' : !absl::ascii_isalnum(c) && c != '_'; }) -
        text.begin();
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(text.substr(0, length), absl::MaxSplits(":-", 1));
    const auto value = args.find(parts.first);
    result += value == args.end() || value->second.empty() ? parts.second : value->second;
    text.remove_prefix(std::min(text.size(), length + (braced ? 1 : 0)));
  }
  result.append(text.begin(), text.end());
  return absl::StrReplaceAll(result, {{"\"", ""}, {"'", ""}});
}

}  // namespace

std::vector<std::string> BaseImagesIn(absl::string_view dockerfile, const BuildArgs& args) {
  BuildArgs values = args;
  std::set<std::string> stages;
  std::vector<std::string> images;
  const auto add = [&](absl::string_view word) {
    std::string image = ExpandArgs(word, values);
    if (!stages.contains(absl::AsciiStrToLower(image))) images.push_back(std::move(image));
  };
  const std::string joined = absl::StrReplaceAll(dockerfile, {{"\\\n", " "}, {"\\\r\n", " "}});
  for (const absl::string_view line : absl::StrSplit(joined, '\n')) {
    std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() < 2) continue;
    const std::string instruction = absl::AsciiStrToUpper(words.front());
    words.erase(words.begin());
    for (absl::string_view word : words) {
      if (instruction == "COPY" && absl::ConsumePrefix(&word, "--from=")) add(word);
      if (instruction != "ARG" || !images.empty()) continue;
      const std::pair<std::string, std::string> arg = absl::StrSplit(word, absl::MaxSplits('=', 1));
      values.emplace(arg.first, ExpandArgs(arg.second, values));
    }
    std::erase_if(words, [](absl::string_view word) { return absl::StartsWith(word, "--"); });
    if (instruction != "FROM" || words.empty()) continue;
    add(words.front());
    if (words.size() == 3) stages.insert(absl::AsciiStrToLower(words.back()));
  }
  return images;
}

std::vector<std::string> BaseImagesOf(const BuildSpec& build) {
  if (!build.dockerfile_inline.empty()) return BaseImagesIn(build.dockerfile_inline, build.args);
  const std::filesystem::path path = std::filesystem::path(build.context) /
                                     (build.dockerfile.empty() ? "Dockerfile" : build.dockerfile);
  std::error_code error;
  // Reading a pipe would take its content away from Docker.
  if (!path.is_absolute() || !std::filesystem::is_regular_file(path, error)) return {};
  return BaseImagesIn(ReadFile(path, kMaxDockerfileBytes).value_or(""), build.args);
}

}  // namespace uc
