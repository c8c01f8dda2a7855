// What the daemon needs of a container engine to carry streams to and from containers.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/fd.h"
#include "machine/host/docker/engine.h"
#include "machine/host/docker/removal_holds.h"
#include "uc/v1/stream.pb.h"

namespace uc {

struct ContainerAccess {
  std::string id;
  bool running = false;
  // With a terminal, its output is not in frames.
  bool terminal = false;
  // While it runs. It has no address on the machine's network, or on none.
  pid_t pid = 0;
  std::string address;
};

struct LogQuery {
  // In the engine's records, of which a long line takes several. It is applied before `since`.
  std::optional<uint64_t> tail;
  absl::Time since = absl::InfinitePast();
  // Until the container's run ends.
  bool follow = false;
};

struct ExecState {
  // On the machine. Zero until it has started, and for good if it cannot.
  pid_t pid = 0;
  // Set once it has ended, or has failed to start.
  std::optional<int> exit_code;
};

// Thread-safe. Errors are as in Engine. A returned socket takes the process's input, and gives its
// output: in frames, unless it has a terminal.
class EngineStreams {
 public:
  virtual ~EngineStreams() = default;

  virtual absl::StatusOr<ContainerAccess> Access(const std::string& name) = 0;

  // Each record begins with its time. Unimplemented if the log driver cannot be read.
  virtual absl::Status ReadLog(const std::string& name, const LogQuery& query,
                               const Engine::ByteSink& sink, const Cancellation& cancellation) = 0;

  // Returns the id of the command in `start.exec()`, for the three calls after it.
  virtual absl::StatusOr<std::string> CreateExec(const v1::StreamStart& start) = 0;
  // A command that cannot start gives the reason as its output. A detached one gives no socket.
  virtual absl::StatusOr<Fd> StartExec(const std::string& id, const v1::StreamStart& start) = 0;
  virtual absl::StatusOr<ExecState> InspectExec(const std::string& id) = 0;
  virtual absl::Status ResizeExec(const std::string& id, const v1::TerminalSize& size) = 0;

  // To the container's own process. Attach before starting it, or output is missed.
  virtual absl::StatusOr<Fd> Attach(const std::string& name) = 0;
  virtual absl::Status Resize(const std::string& name, const v1::TerminalSize& size) = 0;

  // These work on a stopped container too.
  virtual absl::StatusOr<v1::PathInfo> Stat(const std::string& name, const std::string& path) = 0;
  virtual absl::Status Pack(const std::string& name, const std::string& path,
                            const Engine::ByteSink& sink, const Cancellation& cancellation) = 0;
  virtual absl::Status Unpack(const std::string& name, const std::string& folder,
                              const Engine::ByteSource& source,
                              const Cancellation& cancellation) = 0;

  // Engine::RemoveContainer waits for these.
  RemovalHolds& holds() { return holds_; }

 private:
  RemovalHolds holds_;
};

}  // namespace uc
