#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/archive/image_archive.h"
#include "base/cancellation.h"
#include "client/compose/build_spec.h"

namespace uc {

// An image in the user's Docker.
struct OwnImage {
  std::string name;
  // The engine's id for the image. With containerd's image store, it differs from the digest.
  std::string id;
  // The digest, platform and layers are the same as in the image's archive.
  std::string digest;
  std::string platform;
  std::vector<std::string> layers;
  // The archive is set if the image had to be exported to learn its digest.
  std::optional<ImageArchive> archive;
};

// Builds, finds and exports images with the Docker on this computer. It runs the docker command, so
// that the user's contexts, builders and logins apply.
class LocalDocker {
 public:
  struct Options {
    std::string program = "docker";
    // The descriptor that gets the output of builds and pushes. With -1 the output is dropped.
    int output_fd = -1;
    // The folder that holds an image's archive while it is being pushed.
    std::string spool_folder = "/var/tmp";
  };

  LocalDocker(Options options, const Cancellation& cancellation)
      : options_(std::move(options)), cancellation_(cancellation) {}

  // Returns the engine's platform, such as linux/arm64.
  absl::StatusOr<std::string> Platform() const;

  bool HasBuildx() const;

  // Builds `spec`, which names at most one platform, as `name`. With `check`, it only checks the
  // Dockerfile. If `output` is given, it receives what the build prints, in place of `output_fd`.
  absl::Status Build(const BuildSpec& spec, const std::string& name, bool check,
                     std::string* output = nullptr) const;

  // Writes what a build has printed to where it would have gone, had it not been captured.
  void Show(absl::string_view output) const;

  // Gives the image one more name.
  absl::Status Tag(const OwnImage& image, const std::string& name) const;

  absl::Status Untag(const std::string& name) const;

  // Returns NotFound if no image has this name, or if `platform` is given and the image is for
  // another.
  absl::StatusOr<OwnImage> Find(const std::string& name, const std::string& platform) const;

  absl::StatusOr<ImageArchive> Save(const OwnImage& image) const;

  absl::Status PushToRegistry(const std::string& name) const;

 private:
  struct Command {
    std::vector<std::string> arguments;
    std::map<std::string, std::string> environment;
    int input_fd = -1;
    // These two are Options::output_fd unless they are set.
    int output_fd = -1;
    int error_fd = -1;
  };

  static Command BuildCommand(const BuildSpec& spec, const std::string& name);
  absl::StatusOr<std::string> Ask(std::vector<std::string> arguments) const;
  absl::Status Run(Command command) const;
  absl::StatusOr<ImageArchive> Export(const std::string& image, const std::string& platform) const;

  const Options options_;
  const Cancellation& cancellation_;
};

}  // namespace uc
