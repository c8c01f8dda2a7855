#include "resolver/local_images.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "resolver/image_reference.h"

namespace uc {

bool NamesNoRegistry(const std::string& image) {
  const absl::StatusOr<ImageReference> parsed = ImageReference::Parse(image);
  return parsed.ok() && parsed->domain == "docker.io" && !image.starts_with("docker.io/") &&
         !image.starts_with("index.docker.io/");
}

bool IsBuildOnlyName(const std::string& image, const std::string& project,
                     const std::string& service) {
  if (!NamesNoRegistry(image)) return false;
  const std::string name = ImageReference::Parse(image)->FamiliarName();
  return !absl::StrContains(name, '/') ||
         absl::EqualsIgnoreCase(name, absl::StrCat(project, "/", service));
}

bool StaysLocal(const v1::ServiceSpec& spec, const v1::ResolveContext& context) {
  if (spec.local_image()) return true;
  const std::string& image = spec.container().image();
  if (spec.pull_policy() == v1::PULL_POLICY_ALWAYS || !NamesNoRegistry(image)) return false;
  const ImageReference wanted = *ImageReference::Parse(image);
  return std::ranges::any_of(context.local_pins(), [&](const std::string& service) {
    const auto pin = context.pins().find(service);
    return pin != context.pins().end() &&
           ImageReference::Parse(pin->second).value_or(ImageReference()).SameRepository(wanted);
  });
}

}  // namespace uc
