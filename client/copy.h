// Copies files to and from a container, running or not, by the rules of `docker cp`.
#pragma once

#include <functional>
#include <string>

#include "client/client.h"
#include "client/streams.h"

namespace uc {

struct CopyOptions {
  // If the source is a symbolic link, copies what it leads to.
  bool follow_link = false;
  // Keeps the owners. Otherwise the copies are root's in a container, and the caller's here.
  bool keep_owners = false;
  // Told of each file that is left out, such as a device. It may run on another thread.
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
};

// Thread-safe. It must not outlive the client. `replica` is a container's name, and a path in it
// starts from its root. After an error, each file is the old one or the whole new one.
class Copier {
 public:
  explicit Copier(Client& client) : streams_(client) {}

  absl::Status ToContainer(const std::string& local, const std::string& replica,
                           const std::string& path, const CopyOptions& options = {},
                           const Cancellation& cancellation = Cancellation::Never());

  // Whatever the container sends, nothing is written outside the copy, and no file by half.
  absl::Status FromContainer(const std::string& replica, const std::string& path,
                             const std::string& local, const CopyOptions& options = {},
                             const Cancellation& cancellation = Cancellation::Never());

  // Unpacks a tar, which may be compressed, into a folder that exists. `source` is as StreamIo::in.
  absl::Status WriteTar(const decltype(StreamIo::in)& source, const std::string& replica,
                        const std::string& folder,
                        const Cancellation& cancellation = Cancellation::Never());

  absl::Status ReadTar(const std::string& replica, const std::string& path,
                       const StreamIo::Sink& sink, const CopyOptions& options = {},
                       const Cancellation& cancellation = Cancellation::Never());

 private:
  // With `follow_link`, `path` becomes that of a link's target, also if that is NotFound.
  absl::StatusOr<v1::PathInfo> Stat(const std::string& replica, std::string& path, bool follow_link,
                                    const Cancellation& cancellation);

  Streams streams_;
};

}  // namespace uc
