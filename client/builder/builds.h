// Builds the images of a project's services, and pins the services to them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/builder/image_name.h"
#include "client/builder/local_docker.h"
#include "client/compose/compose.h"
#include "uc/v1/image.pb.h"

namespace uc {

// How the build of one service has ended.
struct BuildReport {
  std::string service;
  absl::Status status;
  absl::Duration took;
  // What Docker has printed, if BuildOptions::capture_output is set.
  std::string output;
  // If not empty, nothing was built: the service has the same build as this one, and its image.
  std::string same_as;
};

struct BuildOptions {
  enum class Mode : uint8_t {
    kBuild,
    // Checks the Dockerfiles, and produces no image.
    kCheck,
    // Builds nothing, and uses the images that the user's Docker already has under the same names.
    kFind,
  };

  Mode mode = Mode::kBuild;
  // Build arguments that are added to each service's own.
  std::map<std::string, std::string> args;
  bool no_cache = false;
  bool pull = false;
  // Services that are not built, unless another service's build is based on their image.
  std::set<std::string> skip;
  // The machines' platforms, by machine name and by id. A service that names no platform is built
  // for these machines.
  std::map<std::string, std::string> machine_platforms;
  // Puts what a build prints into its report, and not on LocalDocker::Options::output_fd.
  bool capture_output = false;
  // Called before each run of `docker build`.
  std::function<void(const std::string& service, const std::string& name)> on_build;
  // Called after each such run, and for each service that shares an earlier one.
  std::function<void(const BuildReport&)> on_built;
  std::function<void(const std::string&)> on_warning;
};

struct ServiceImage {
  // Returns the digest that pins the service: the image's own, or one that stands for it and
  // `other_platforms` together. `image` must be set.
  std::string Digest() const;
  // Returns `image` and `other_platforms`.
  std::vector<OwnImage> AllPlatforms() const;
  // Returns the request that sends one of those to the machines of its platform. Only the request
  // for the last of them replaces pins.
  v1::DistributeRequest DistributionOf(const OwnImage& one) const;

  ImageName name;
  // The image is always set after a build.
  std::optional<OwnImage> image;
  // The same build for the other platforms of the service's machines.
  std::vector<OwnImage> other_platforms;
};

// The images by service name.
using ServiceImages = std::map<std::string, ServiceImage>;

// Builds the images one at a time, each after the images that it is based on, and otherwise in the
// order of `depends_on`. Services with the same build share one image, under the name of each. All
// names are checked before the first build. A service whose machines differ in platform is then
// built for the other platforms too, if Docker has buildx.
absl::StatusOr<ServiceImages> BuildImages(const LocalDocker& docker, const ComposeProject& project,
                                          const BuildOptions& options);

// Puts each image into the spec of its service, and of any service that names the same image.
// `pins` are the services' deployed images; a pin is kept if only its generated tag would change.
// Returns warnings.
std::vector<std::string> UseImages(const ServiceImages& images,
                                   const std::map<std::string, std::string>& pins,
                                   ComposeProject& project);

}  // namespace uc
