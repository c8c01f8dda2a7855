// Builds the images of a project's services, and pins the services to them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/builder/image_name.h"
#include "client/builder/local_docker.h"
#include "client/compose/compose.h"

namespace uc {

struct BuildOptions {
  enum class Mode : uint8_t {
    kBuild,
    // Checks the Dockerfiles, and gives no image.
    kCheck,
    // Builds nothing, and takes the images that the user's Docker holds under those names.
    kFind,
  };

  Mode mode = Mode::kBuild;
  // On top of each service's own.
  std::map<std::string, std::string> args;
  bool no_cache = false;
  bool pull = false;
  // Services to leave out, unless another's build is based on theirs.
  std::set<std::string> skip;
  // By machine name and by id. A service that names no platform is built for these machines.
  std::map<std::string, std::string> machine_platforms;
  std::function<void(const std::string& service, const std::string& name)> on_build;
  std::function<void(const std::string&)> on_warning;
};

struct ServiceImage {
  ImageName name;
  // Always set after a build.
  std::optional<OwnImage> image;
};

// By service.
using ServiceImages = std::map<std::string, ServiceImage>;

// Builds one at a time, each after those that it is based on. A bad name is found before any build.
absl::StatusOr<ServiceImages> BuildImages(const LocalDocker& docker, const ComposeProject& project,
                                          const BuildOptions& options);

// Puts the images into the specs of their services, and of those that name the same image. `pins`
// are the services' present images: one stays if only a generated tag would change. Returns
// warnings.
std::vector<std::string> UseImages(const ServiceImages& images,
                                   const std::map<std::string, std::string>& pins,
                                   ComposeProject& project);

}  // namespace uc
