#include "client/builder/build_platforms.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "resolver/platforms.h"

namespace uc {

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

std::string FindPlatformObstacle(absl::string_view output) {
  if (absl::StrContains(output, "exec format error"))
    return "this computer's Docker has no emulator for it; install qemu-user-static";
  if (absl::StrContains(output, "no match for platform") ||
      absl::StrContains(output, "InvalidBaseImagePlatform"))
    return "its base image does not have that platform";
  return "";
}

}  // namespace uc
