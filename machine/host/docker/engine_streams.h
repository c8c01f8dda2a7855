// The interface through which the daemon streams logs, commands and files to and from containers.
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

namespace uc::docker {

// What the daemon must know about a container to open a stream to it.
struct StreamTarget {
  std::string id;
  bool running = false;
  // Whether the container has a terminal. If so, its output is not split into frames.
  bool terminal = false;
  // The pid and the address are set only while the container runs. The address is empty if the
  // container uses the host's network or no network.
  pid_t pid = 0;
  std::string address;
};

// Selects a part of a container's log.
struct LogQuery {
  // How many of the engine's last log records to read. A long line takes several records. This
  // limit is applied before `since`.
  std::optional<uint64_t> tail;
  absl::Time since = absl::InfinitePast();
  // Whether to keep reading until the container exits.
  bool follow = false;
};

// The state of a command that CreateExec has created.
struct ExecState {
  // The command's pid on the machine. It is zero until the command starts, and stays zero if the
  // command cannot start.
  pid_t pid = 0;
  // The exit code, once the command has ended or has failed to start.
  std::optional<int> exit_code;
};

// The streaming part of a container engine's API. It is thread-safe, and reports errors as Engine
// does. A returned socket takes the process's input and gives its output, which is in Docker's
// frames unless the process has a terminal.
class EngineStreams {
 public:
  virtual ~EngineStreams() = default;

  virtual absl::StatusOr<StreamTarget> InspectTarget(const std::string& name) = 0;

  // Passes the log to `sink`, with a timestamp at the start of each record. Returns Unimplemented
  // if the log driver cannot be read.
  virtual absl::Status ReadLog(const std::string& name, const LogQuery& query,
                               const Engine::ByteSink& sink, const Cancellation& cancellation) = 0;

  // Creates the command in `start.exec()`, and returns its id for StartExec, InspectExec and
  // ResizeExec.
  virtual absl::StatusOr<std::string> CreateExec(const v1::StreamStart& start) = 0;
  // Starts the command and returns its socket, which is invalid for a detached command. A command
  // that cannot start gives the reason as its output.
  virtual absl::StatusOr<Fd> StartExec(const std::string& id, const v1::StreamStart& start) = 0;
  virtual absl::StatusOr<ExecState> InspectExec(const std::string& id) = 0;
  virtual absl::Status ResizeExec(const std::string& id, const v1::TerminalSize& size) = 0;

  // Attaches to the container's main process. Attach before starting the container, or output is
  // missed.
  virtual absl::StatusOr<Fd> Attach(const std::string& name) = 0;
  virtual absl::Status Resize(const std::string& name, const v1::TerminalSize& size) = 0;

  // Stat describes a path in the container, Pack reads a path as a tar, and Unpack extracts a tar
  // into a folder. All three also work on a stopped container.
  virtual absl::StatusOr<v1::PathInfo> Stat(const std::string& name, const std::string& path) = 0;
  virtual absl::Status Pack(const std::string& name, const std::string& path,
                            const Engine::ByteSink& sink, const Cancellation& cancellation) = 0;
  virtual absl::Status Unpack(const std::string& name, const std::string& folder,
                              const Engine::ByteSource& source,
                              const Cancellation& cancellation) = 0;

  // Returns the holds that Engine::RemoveContainer waits for.
  RemovalHolds& holds() { return holds_; }

 private:
  RemovalHolds holds_;
};

}  // namespace uc::docker
