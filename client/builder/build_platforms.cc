#include "client/builder/build_platforms.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

constexpr char kNoBaseForPlatform[] = "its base image does not have that platform";

// Returns a line of BuildKit's output without a prefix such as "#5 0.215 ".
absl::string_view WithoutStepAndTime(absl::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of("#0123456789. "), line.size()));
  return absl::StripTrailingAsciiWhitespace(line);
}

// Returns whether the container runtime, and not a program of the build, says that it cannot run a
// step's first program.
bool IsRuntimesFormatError(absl::string_view line) {
  return (absl::StartsWith(line, "exec ") || absl::StartsWith(line, "standard_init_linux.go")) &&
         absl::EndsWith(line, ": exec format error");
}

}  // namespace

std::vector<std::string> ChooseBuildPlatforms(
    const v1::ServiceSpec& spec, const BuildSpec& build,
    const std::map<std::string, std::string>& machine_platforms, const std::string& own_platform) {
  if (!spec.container().platform().empty()) return {spec.container().platform()};
  const auto& named = spec.placement().machines();
  std::set<std::string> machines;
  for (const auto& [machine, platform] : machine_platforms) {
    if (named.empty() || std::ranges::count(named, machine) > 0) machines.insert(platform);
  }
  std::vector<std::string> open = build.platforms;
  if (open.empty()) open.assign(machines.begin(), machines.end());
  if (open.empty()) return {own_platform};
  std::stable_partition(open.begin(), open.end(),
                        [&](const std::string& one) { return PlatformsMatch(one, own_platform); });
  std::vector<std::string> wanted = open;
  std::erase_if(wanted, [&](const std::string& one) { return !AnyPlatformMatches(machines, one); });
  return wanted.empty() ? std::vector{open.front()} : wanted;
}

std::string NameForPlatform(const OwnImage& main, const std::string& platform) {
  // With the digest in the name, an image of an earlier build is never taken for this one's.
  return absl::StrCat(main.name.substr(0, main.name.rfind(':')), ":",
                      main.digest.substr(main.digest.find(':') + 1, 12), "-",
                      ArchitectureIn(platform));
}

std::string FindPlatformObstacle(absl::string_view output, bool failed) {
  // After a failure, BuildKit repeats the failed step's output under this heading.
  const size_t summary = output.rfind("------\n > ");
  for (const absl::string_view whole : absl::StrSplit(output, '\n')) {
    const absl::string_view line = WithoutStepAndTime(whole);
    if (!failed) {
      if (absl::StartsWith(line, "WARN: InvalidBaseImagePlatform") ||
          absl::StartsWith(line, "- InvalidBaseImagePlatform"))
        return kNoBaseForPlatform;
    } else if (absl::StartsWithIgnoreCase(whole, "error")) {
      // The error of a RUN step quotes the step's command.
      if (absl::StrContains(line, "no match for platform") &&
          !absl::StrContains(line, "process \""))
        return kNoBaseForPlatform;
    } else if (static_cast<size_t>(whole.data() - output.data()) > summary &&
               IsRuntimesFormatError(line)) {
      return "this computer's Docker has no emulator for it; install qemu-user-static";
    }
  }
  return "";
}

}  // namespace uc
