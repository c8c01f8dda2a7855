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
  // The engine's own, which with containerd's image store is not the digest.
  std::string id;
  // These three are as in its archive.
  std::string digest;
  std::string platform;
  std::vector<std::string> layers;
  // Set if it took this to know them.
  std::optional<ImageArchive> archive;
};

// The user's Docker, through its command line, so that their contexts, builders and logins count.
class LocalDocker {
 public:
  struct Options {
    std::string program = "docker";
    // Gets what builds and pushes print; -1 drops it.
    int output_fd = -1;
    // Where an image lies while it is being pushed.
    std::string spool_folder = "/var/tmp";
  };

  LocalDocker(Options options, const Cancellation& cancellation)
      : options_(std::move(options)), cancellation_(cancellation) {}

  // The engine's, such as linux/arm64.
  absl::StatusOr<std::string> Platform() const;

  // Builds `spec` as `name`, for its one platform if it has any. With `check` it only checks.
  absl::Status Build(const BuildSpec& spec, const std::string& name, bool check) const;

  // NotFound if there is none of that name, for `platform` if that is given.
  absl::StatusOr<OwnImage> Find(const std::string& name, const std::string& platform) const;

  absl::StatusOr<ImageArchive> Save(const OwnImage& image) const;

  absl::Status PushToRegistry(const std::string& name) const;

 private:
  struct Command {
    std::vector<std::string> arguments;
    std::map<std::string, std::string> environment;
    int input_fd = -1;
    int output_fd = -1;
  };

  static Command BuildCommand(const BuildSpec& spec, const std::string& name);
  absl::StatusOr<std::string> Ask(std::vector<std::string> arguments) const;
  absl::Status Run(Command command) const;
  absl::StatusOr<ImageArchive> Export(const std::string& image, const std::string& platform) const;

  const Options options_;
  const Cancellation& cancellation_;
};

}  // namespace uc
