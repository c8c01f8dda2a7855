#include "client/builder/builds.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/builder/base_images.h"
#include "resolver/image_reference.h"
#include "resolver/local_images.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

using Mode = BuildOptions::Mode;

const v1::ServiceSpec& SpecOf(const ComposeProject& project, const std::string& service) {
  for (const v1::ServiceSpec& spec : project.deployment.services()) {
    if (spec.name() == service) return spec;
  }
  return v1::ServiceSpec::default_instance();
}

// Returns the platforms of the machines that the service may run on.
std::set<std::string> PlatformsFor(const v1::ServiceSpec& spec, const BuildOptions& options) {
  const auto& named = spec.placement().machines();
  std::set<std::string> platforms;
  for (const auto& [machine, platform] : options.machine_platforms) {
    if (named.empty() || std::ranges::count(named, machine) > 0) {
      platforms.insert(platform);
    }
  }
  return platforms;
}

// Returns the name that Docker Compose gives to the image that it builds for the service.
std::string ComposeImageName(const ComposeProject& project, const std::string& service) {
  const std::string& written = project.builds.at(service).image;
  return written.empty() ? project.deployment.project() + "-" + service : written;
}

bool IsSameTag(const std::string& one, const std::string& other) {
  const absl::StatusOr<ImageReference> a = ImageReference::Parse(one);
  const absl::StatusOr<ImageReference> b = ImageReference::Parse(other);
  const auto tag = [](const ImageReference& image) {
    return image.tag.empty() ? "latest" : image.tag;
  };
  return a.ok() && b.ok() && a->SameRepository(*b) && tag(*a) == tag(*b) && a->digest == b->digest;
}

// Returns the services that have a build, each after those that it depends on, even if it does so
// through services that have none.
std::vector<std::string> InBuildOrder(const ComposeProject& project) {
  std::vector<std::string> order;
  std::set<std::string> seen;
  const std::function<void(const std::string&)> visit = [&](const std::string& service) {
    if (!seen.insert(service).second) return;
    for (const v1::Dependency& other : SpecOf(project, service).depends_on())
      visit(other.service());
    if (project.builds.contains(service)) order.push_back(service);
  };
  for (const auto& [service, build] : project.builds) visit(service);
  return order;
}

class Builder {
 public:
  Builder(const LocalDocker& docker, const ComposeProject& project, const BuildOptions& options)
      : docker_(docker), project_(project), options_(options) {}

  absl::StatusOr<ServiceImages> Run() {
    NameFacts facts = {.project = project_.deployment.project(),
                       .git = ReadGitFacts(project_.folder),
                       .now = absl::Now()};
    for (const auto& [service, build] : project_.builds) {
      facts.service = service;
      UC_ASSIGN_OR_RETURN(images_[service].name, RenderImageName(build.image, facts));
    }
    for (const std::string& service : InBuildOrder(project_)) {
      if (options_.skip.contains(service)) continue;
      UC_RETURN_IF_ERROR(options_.mode == Mode::kFind ? Find(images_.at(service)) : Build(service));
    }
    return images_;
  }

 private:
  // A build that has run, without its image's names, and the service that it ran for.
  struct Recipe {
    BuildSpec build;
    std::string service;
  };

  // A missing Docker is no error, because the machines or a registry may have the image.
  absl::Status Find(ServiceImage& image) const {
    if (!docker_.Platform().ok()) return absl::OkStatus();
    absl::StatusOr<OwnImage> found = docker_.Find(image.name.text, "");
    if (absl::IsNotFound(found.status())) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(image.image, std::move(found));
    return absl::OkStatus();
  }

  absl::Status Build(const std::string& service) {
    if (built_.contains(service)) return absl::OkStatus();
    if (!begun_.insert(service).second) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the build of ", service, " is based on itself, through additional_contexts"));
    }
    BuildSpec build = project_.builds.at(service);
    for (const auto& [name, value] : options_.args) build.args[name] = value;
    build.no_cache = build.no_cache || options_.no_cache;
    // Building a base turns this off, or Docker would ask a registry for what was just built here.
    build.pull = build.pull || options_.pull;
    UC_RETURN_IF_ERROR(BuildDockerfileBases(service, build));
    UC_RETURN_IF_ERROR(BuildBases(service, build));
    UC_RETURN_IF_ERROR(Annotate(BuildOne(service, std::move(build)), "service " + service));
    built_.insert(service);
    return absl::OkStatus();
  }

  // Builds the services whose images the Dockerfile names, and gives their images those names.
  absl::Status BuildDockerfileBases(const std::string& service, BuildSpec& build) {
    for (const std::string& name : BaseImagesOf(build)) {
      // A build that is named after its base, as `image: nginx` may be, means the registry's.
      if (build.additional_contexts.contains(name) ||
          IsSameTag(name, ComposeImageName(project_, service))) {
        continue;
      }
      const auto base = std::ranges::find_if(images_, [&](const auto& entry) {
        return IsSameTag(name, ComposeImageName(project_, entry.first));
      });
      if (base == images_.end() || (begun_.contains(base->first) && !built_.contains(base->first)))
        continue;
      UC_RETURN_IF_ERROR(Build(base->first));
      build.pull = false;
      if (const ServiceImage& built = base->second; built.image && built.name.text != name)
        UC_RETURN_IF_ERROR(docker_.Tag(*built.image, name));
    }
    return absl::OkStatus();
  }

  absl::Status BuildBases(const std::string& service, BuildSpec& build) {
    for (auto& [name, address] : build.additional_contexts) {
      absl::string_view rest = address;
      if (!absl::ConsumePrefix(&rest, "service:")) continue;
      const std::string base(rest);
      if (!project_.builds.contains(base)) {
        return absl::InvalidArgumentError(absl::StrCat("the build of ", service,
                                                       " is based on that of ", base,
                                                       ", which is not among those to build"));
      }
      UC_RETURN_IF_ERROR(Build(base));
      build.pull = false;
      address = "docker-image://" + images_.at(base).name.text;
    }
    return absl::OkStatus();
  }

  absl::Status BuildOne(const std::string& service, BuildSpec build) {
    ServiceImage& image = images_.at(service);
    if (own_platform_.empty()) {
      UC_ASSIGN_OR_RETURN(own_platform_, docker_.Platform());
    }
    const std::string platform = ChoosePlatform(service, build);
    // The engine's own platform is left unnamed, which suits an engine without BuildKit best.
    build.platforms.assign(platform == own_platform_ ? 0 : 1, platform);

    // Only the names may differ between two services that share a build.
    BuildSpec recipe = build;
    recipe.image.clear();
    recipe.tags.clear();
    const auto earlier = std::ranges::find(recipes_, recipe, &Recipe::build);
    if (earlier == recipes_.end()) {
      UC_RETURN_IF_ERROR(RunBuild(service, build));
      recipes_.push_back({std::move(recipe), service});
    } else {
      UC_RETURN_IF_ERROR(ShareBuild(earlier->service, service, build));
    }
    if (options_.mode == Mode::kCheck) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(image.image, docker_.Find(image.name.text, ""));
    return absl::OkStatus();
  }

  absl::Status RunBuild(const std::string& service, const BuildSpec& build) const {
    const std::string& name = images_.at(service).name.text;
    if (options_.on_build) options_.on_build(service, name);
    BuildReport report = {.service = service};
    const absl::Time began = absl::Now();
    report.status = docker_.Build(build, name, options_.mode == Mode::kCheck,
                                  options_.capture_output ? &report.output : nullptr);
    report.took = absl::Now() - began;
    if (options_.on_built) options_.on_built(report);
    return report.status;
  }

  // Gives the image that was built for `first` the names that `service` wants for it.
  absl::Status ShareBuild(const std::string& first, const std::string& service,
                          const BuildSpec& build) const {
    if (const std::optional<OwnImage>& image = images_.at(first).image) {
      UC_RETURN_IF_ERROR(docker_.Tag(*image, images_.at(service).name.text));
      for (const std::string& tag : build.tags) UC_RETURN_IF_ERROR(docker_.Tag(*image, tag));
    }
    if (options_.on_built) options_.on_built({.service = service, .same_as = first});
    return absl::OkStatus();
  }

  // Chooses among the build's platforms. It prefers the machines', and then this computer's.
  std::string ChoosePlatform(const std::string& service, const BuildSpec& build) const {
    const v1::ServiceSpec& spec = SpecOf(project_, service);
    if (!spec.container().platform().empty()) return spec.container().platform();
    const std::set<std::string> machines = PlatformsFor(spec, options_);
    std::vector<std::string> open = build.platforms;
    if (open.empty()) open.assign(machines.begin(), machines.end());
    if (open.empty()) return own_platform_;
    const auto rank = [&](const std::string& one) {
      return std::pair(AnyPlatformMatches(machines, one), PlatformsMatch(one, own_platform_));
    };
    std::string chosen = *std::max_element(
        open.begin(), open.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
    if (open.size() > 1 && machines.size() != 1 && options_.on_warning) {
      options_.on_warning(absl::StrCat(service, " is built for one platform, ", chosen,
                                       "; `platform` chooses another"));
    }
    return chosen;
  }

  const LocalDocker& docker_;
  const ComposeProject& project_;
  const BuildOptions& options_;
  std::string own_platform_;
  ServiceImages images_;
  std::set<std::string> begun_;
  std::set<std::string> built_;
  std::vector<Recipe> recipes_;
};

// Returns the service whose built image is `named`, either as that service names it or as Docker
// Compose would. Returns an empty string if there is none.
std::string BuilderOf(const std::string& named, const ServiceImages& images,
                      const ComposeProject& project) {
  for (const auto& [service, image] : images) {
    if (named == image.name.text || named == ComposeImageName(project, service)) return service;
  }
  return "";
}

// Returns the service's own image, or else another service's image that it names.
const ServiceImage* ImageFor(const v1::ServiceSpec& spec, const ServiceImages& images,
                             const ComposeProject& project) {
  const auto found = images.find(images.contains(spec.name())
                                     ? spec.name()
                                     : BuilderOf(spec.container().image(), images, project));
  return found == images.end() ? nullptr : &found->second;
}

// Gives each step of `pre_start` that names a built image the image of the service that builds it.
void UseImagesInSteps(const ServiceImages& images, ComposeProject& project) {
  for (v1::ServiceSpec& spec : *project.deployment.mutable_services()) {
    for (v1::Hook& step : *spec.mutable_container()->mutable_pre_start()) {
      const std::string builder = BuilderOf(step.image(), images, project);
      if (builder.empty()) continue;
      const v1::ServiceSpec& built = SpecOf(project, builder);
      const ServiceImage& image = images.at(builder);
      if (!built.name().empty()) {
        step.set_image(built.container().image());
        step.set_local_image(built.local_image());
      } else if (image.image) {
        step.set_image(absl::StrCat(image.name.text, "@", image.image->digest));
        step.set_local_image(true);
      }
    }
  }
}

bool IsBuildOnly(const std::string& name, const ServiceImages& images,
                 const ComposeProject& project) {
  return std::ranges::any_of(images, [&](const auto& one) {
    return one.second.name.text == name &&
           (project.builds.at(one.first).image.empty() ||
            IsBuildOnlyName(name, project.deployment.project(), one.first));
  });
}

}  // namespace

absl::StatusOr<ServiceImages> BuildImages(const LocalDocker& docker, const ComposeProject& project,
                                          const BuildOptions& options) {
  return Builder(docker, project, options).Run();
}

std::vector<std::string> UseImages(const ServiceImages& images,
                                   const std::map<std::string, std::string>& pins,
                                   ComposeProject& project) {
  std::vector<std::string> warnings;
  const auto& optional = project.deployment.if_missing();
  for (v1::ServiceSpec& spec : *project.deployment.mutable_services()) {
    const ServiceImage* built = ImageFor(spec, images, project);
    if (built == nullptr) continue;
    const std::string pin = pins.contains(spec.name()) ? pins.at(spec.name()) : "";
    const absl::StatusOr<ImageReference> old = ImageReference::Parse(pin);
    const absl::StatusOr<ImageReference> next = ImageReference::Parse(built->name.text);
    const bool retagged =
        built->name.generated && old.ok() && next.ok() && old->SameRepository(*next);

    std::string image = built->name.text;
    if (built->image) {
      const bool same = retagged && old->digest == built->image->digest;
      image = same ? pin : absl::StrCat(image, "@", built->image->digest);
      spec.mutable_placement()->add_platforms(built->image->platform);
    } else if (old.ok() && std::ranges::count(optional, spec.name()) > 0) {
      image = pin;
    } else if (retagged && built->name.from_clock) {
      image = pin;
      warnings.push_back(absl::StrCat(spec.name(),
                                      " keeps its image: it was not built, and its tag "
                                      "is the present time, which no earlier build has"));
    }
    spec.mutable_container()->set_image(image);
    spec.set_local_image(built->image || IsBuildOnly(built->name.text, images, project));
  }
  UseImagesInSteps(images, project);
  return warnings;
}

}  // namespace uc
