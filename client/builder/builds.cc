#include "client/builder/builds.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "client/builder/base_images.h"
#include "client/builder/build_platforms.h"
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

// Builds each service for its main platform. A further Builder does so for each other platform.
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
      UC_RETURN_IF_ERROR(options_.mode == Mode::kFind ? Find(service) : Build(service));
    }
    for (const auto& [platform, services] : other_platforms_)
      UC_RETURN_IF_ERROR(AddPlatform(platform, services));
    return images_;
  }

 private:
  // A build that has run, without its image's names, and the service that it ran for.
  struct Recipe {
    BuildSpec build;
    std::string service;
  };

  // A missing Docker is no error, because the machines or a registry may have the image.
  absl::Status Find(const std::string& service) {
    if (!LearnOwnPlatform().ok()) return absl::OkStatus();
    ServiceImage& image = images_.at(service);
    absl::StatusOr<OwnImage> found = docker_.Find(image.name.text, "");
    if (absl::IsNotFound(found.status())) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(image.image, std::move(found));
    for (const std::string& platform : PlatformsOf(service)) {
      if (PlatformsMatch(platform, image.image->platform)) continue;
      found = docker_.Find(NameForPlatform(*image.image, platform), "");
      if (found.ok()) {
        AddImage(service, *std::move(found));
      } else if (options_.on_warning) {
        options_.on_warning(absl::StrCat(
            service, " has no image for ", platform,
            " here, and will not run on such machines; deploy without --no-build to make one"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status LearnOwnPlatform() {
    if (!own_platform_.empty()) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(own_platform_, docker_.Platform());
    return absl::OkStatus();
  }

  std::vector<std::string> PlatformsOf(const std::string& service) const {
    return ChooseBuildPlatforms(SpecOf(project_, service), project_.builds.at(service),
                                options_.machine_platforms, own_platform_);
  }

  // The machines know the images of all platforms by one name.
  void AddImage(const std::string& service, OwnImage other) {
    ServiceImage& image = images_.at(service);
    other.name = image.name.text;
    image.other_platforms.push_back(std::move(other));
  }

  // Builds the services for one more platform, and their bases with them.
  absl::Status AddPlatform(const std::string& platform, const std::vector<std::string>& services) {
    Builder other(docker_, project_, options_);
    other.only_platform_ = platform;
    other.own_platform_ = own_platform_;
    for (const auto& [service, main] : images_)
      other.images_[service].name.text = main.image ? NameForPlatform(*main.image, platform) : "";
    const bool has_buildx = docker_.HasBuildx();
    for (const std::string& service : services) {
      other.begun_ = other.built_;
      other.obstacle_ = has_buildx ? "" : "this computer's Docker has no buildx";
      const absl::Status status = has_buildx ? other.Build(service) : absl::OkStatus();
      if (other.obstacle_.empty()) {
        UC_RETURN_IF_ERROR(Annotate(
            status, absl::StrCat("building for ", platform, ", which `platform: ",
                                 images_.at(service).image->platform, "` would leave out")));
        AddImage(service, *other.images_.at(service).image);
      } else if (options_.on_warning) {
        options_.on_warning(absl::StrCat(service, " is not built for ", platform,
                                         ", and will not run on such machines: ", other.obstacle_));
      }
    }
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
      const ServiceImage& built = base->second;
      if (!only_platform_.empty()) {
        build.additional_contexts[name] = "docker-image://" + built.name.text;
      } else if (built.image && built.name.text != name) {
        UC_RETURN_IF_ERROR(docker_.Tag(*built.image, name));
      }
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
    UC_RETURN_IF_ERROR(LearnOwnPlatform());
    const std::vector<std::string> platforms =
        only_platform_.empty() ? PlatformsOf(service) : std::vector{only_platform_};
    const std::string& platform = platforms.front();
    if (!only_platform_.empty()) build.tags.clear();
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
    for (size_t i = 1; i < platforms.size(); ++i) other_platforms_[platforms[i]].push_back(service);
    return absl::OkStatus();
  }

  absl::Status RunBuild(const std::string& service, const BuildSpec& build) {
    const std::string& name = images_.at(service).name.text;
    const bool main = only_platform_.empty();
    BuildReport report = {.service =
                              main ? service : absl::StrCat(service, " for ", only_platform_)};
    if (options_.on_build) options_.on_build(report.service, name);
    const absl::Time began = absl::Now();
    report.status = docker_.Build(build, name, options_.mode == Mode::kCheck,
                                  options_.capture_output || !main ? &report.output : nullptr);
    report.took = absl::Now() - began;
    if (!main) obstacle_ = FindPlatformObstacle(report.output, !report.status.ok());
    if (!options_.capture_output) docker_.Show(std::exchange(report.output, ""));
    if (!obstacle_.empty()) {
      if (report.status.ok()) docker_.Untag(name).IgnoreError();
      report.status = absl::FailedPreconditionError(obstacle_);
      report.output.clear();
    }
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
    if (options_.on_built && only_platform_.empty())
      options_.on_built({.service = service, .same_as = first});
    return absl::OkStatus();
  }

  const LocalDocker& docker_;
  const ComposeProject& project_;
  const BuildOptions& options_;
  std::string own_platform_;
  ServiceImages images_;
  std::set<std::string> begun_;
  std::set<std::string> built_;
  std::vector<Recipe> recipes_;
  // The services that are still to be built for each further platform.
  std::map<std::string, std::vector<std::string>> other_platforms_;
  // In a Builder for a further platform: that platform, and why the last build cannot be for it.
  std::string only_platform_;
  std::string obstacle_;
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
        step.set_image(absl::StrCat(image.name.text, "@", image.Digest()));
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

std::vector<OwnImage> ServiceImage::AllPlatforms() const {
  std::vector<OwnImage> all = other_platforms;
  if (image) all.insert(all.begin(), *image);
  return all;
}

v1::DistributeRequest ServiceImage::DistributionOf(const OwnImage& one) const {
  v1::DistributeRequest request;
  request.set_image(absl::StrCat(one.name, "@", one.digest));
  request.set_platform(one.platform);
  if (other_platforms.empty()) return request;
  request.set_shared_digest(Digest());
  request.set_keep_pins(one.digest != other_platforms.back().digest);
  for (const OwnImage& other : AllPlatforms()) {
    if (other.digest != one.digest) request.add_other_platforms(other.platform);
  }
  return request;
}

std::string ServiceImage::Digest() const {
  if (other_platforms.empty()) return image->digest;
  // Sorted, so that the digest is the same whichever platform is the main one.
  std::set<std::string> digests;
  for (const OwnImage& one : AllPlatforms()) digests.insert(one.digest);
  return "sha256:" + Sha256Hex(absl::StrJoin(digests, " "));
}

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
      const bool same = retagged && old->digest == built->Digest();
      image = same ? pin : absl::StrCat(image, "@", built->Digest());
      for (const OwnImage& one : built->AllPlatforms())
        spec.mutable_placement()->add_platforms(one.platform);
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
