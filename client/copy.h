// Copies files to and from a container, running or not, by the rules of `docker cp`.
#pragma once

#include <functional>
#include <string>

#include "client/client.h"
#include "client/streams.h"

namespace uc {

struct CopyOptions {
  // If the source is a symbolic link, copies the link's target.
  bool follow_link = false;
  // Keeps the files' owners. Otherwise copies belong to root in a container, and to the caller on
  // this computer.
  bool keep_owners = false;
  // Is told about each file that is skipped, such as a device. It may run on another thread.
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
};

// Copies files between this computer and a container. `replica` is the container's name, and paths
// in the container are relative to its root. After an error, each file has either its old content
// or all of the new content.
//
// The class is thread-safe, and must not outlive the client.
class Copier {
 public:
  explicit Copier(Client& client) : streams_(client) {}

  absl::Status ToContainer(const std::string& local, const std::string& replica,
                           const std::string& path, const CopyOptions& options = {},
                           const Cancellation& cancellation = Cancellation::Never());

  // Whatever the container sends, this writes nothing outside the copy, and leaves no partial file.
  absl::Status FromContainer(const std::string& replica, const std::string& path,
                             const std::string& local, const CopyOptions& options = {},
                             const Cancellation& cancellation = Cancellation::Never());

  // Unpacks a tar, which may be compressed, into an existing folder. `source` works like
  // StreamIo::in.
  absl::Status WriteTar(const decltype(StreamIo::in)& source, const std::string& replica,
                        const std::string& folder,
                        const Cancellation& cancellation = Cancellation::Never());

  absl::Status ReadTar(const std::string& replica, const std::string& path,
                       const StreamIo::Sink& sink, const CopyOptions& options = {},
                       const Cancellation& cancellation = Cancellation::Never());

 private:
  // With `follow_link`, sets `path` to the link's target, even if the target does not exist.
  absl::StatusOr<v1::PathInfo> Stat(const std::string& replica, std::string& path, bool follow_link,
                                    const Cancellation& cancellation);

  Streams streams_;
};

}  // namespace uc
