#include "machine/containers/streams/tasks.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>

#include <cerrno>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/sockets.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/containers/streams/exec_session.h"
#include "machine/containers/streams/frame_splitter.h"
#include "machine/containers/streams/stream_relay.h"
#include "machine/host/docker/errors.h"
#include "machine/host/process/sockets.h"
#include "proto/text.h"

namespace uc::streams {
namespace {

constexpr size_t kPackMessageBytes = 128 << 10;
constexpr absl::Duration kExecStateTimeout = absl::Minutes(1);

absl::StatusOr<docker::StreamTarget> RunningContainer(docker::EngineStreams& engine,
                                                      const std::string& name) {
  absl::StatusOr<docker::StreamTarget> container = engine.InspectTarget(name);
  if (container.ok() ? container->running : !absl::IsNotFound(container.status())) return container;
  return absl::FailedPreconditionError(name + " is not running");
}

// Waits until the command has a process or, with `end`, until it has exited. The engine has no
// event that tells the process, so this function polls. It ignores the loss of the caller, which
// must not leave a command that is just starting unattended.
absl::StatusOr<docker::ExecState> AwaitExec(docker::EngineStreams& engine, const std::string& id,
                                            bool end) {
  const absl::Time deadline = absl::Now() + kExecStateTimeout;
  ExponentialBackoff backoff(absl::Milliseconds(2), absl::Milliseconds(200), 1.5);
  do {
    UC_ASSIGN_OR_RETURN(const docker::ExecState state, engine.InspectExec(id));
    if (state.exit_code || (!end && state.pid != 0)) return state;
  } while (backoff.Wait(deadline));
  return absl::DeadlineExceededError(end ? "Docker has closed the output of a command that runs on"
                                         : "Docker has not started the command in a minute");
}

// Returns the error that the engine wrote in place of a command's output.
std::string ReadStartError(const Fd& socket, bool terminal) {
  const timeval timeout = {.tv_sec = 5, .tv_usec = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  std::string output(8 << 10, '\0');
  output.resize(
      std::max<ssize_t>(recv(socket.get(), output.data(), output.size(), MSG_WAITALL), 0));
  if (terminal) return output;
  std::string text;
  FrameSplitter([&](bool /*error*/, absl::string_view payload) {
    absl::StrAppend(&text, payload);
    return absl::OkStatus();
  })
      .Add(output)
      .IgnoreError();
  return text;
}

absl::StatusOr<Fd> DialPort(const std::string& host, uint16_t port) {
  UC_ASSIGN_OR_RETURN(const process::SocketAddress address,
                      process::SocketAddress::Parse(host, port));
  Fd connection(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  timeval timeout = {.tv_sec = 5, .tv_usec = 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  if (!connection.valid() || connect(connection.get(), address.get(), address.size()) != 0) {
    if (errno == EINPROGRESS) errno = ETIMEDOUT;
    return ErrnoError(absl::StrCat("port ", port));
  }
  timeout = {};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const int on = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return connection;
}

// Connects from a thread that has entered the process's network namespace. The socket stays in that
// namespace.
absl::StatusOr<Fd> DialLoopbackOf(pid_t pid, uint16_t port) {
  absl::StatusOr<Fd> connection;
  std::thread([&] {
    const Fd space(open(absl::StrCat("/proc/", pid, "/ns/net").c_str(), O_RDONLY | O_CLOEXEC));
    if (!space.valid() || setns(space.get(), CLONE_NEWNET) != 0) {
      connection = ErrnoError("entering its network");
      return;
    }
    connection = DialPort("127.0.0.1", port);
    if (connection.ok()) return;
    if (absl::StatusOr<Fd> other = DialPort("::1", port); other.ok()) connection = std::move(other);
  }).join();
  return connection;
}

}  // namespace

v1::StreamEnd CouldNotStart(absl::string_view reason) {
  v1::StreamEnd end;
  end.set_exit_code(docker::ExitCodeOfFailedStart(reason));
  end.set_complaint(reason.empty() ? "the command could not be started"
                                   : ValidUtf8(absl::StripAsciiWhitespace(reason)));
  return end;
}

absl::StatusOr<v1::StreamEnd> RunExec(docker::EngineStreams& engine, StreamCall& call,
                                      const std::string& session_folder) {
  const v1::StreamStart& start = call.start();
  UC_ASSIGN_OR_RETURN(const docker::StreamTarget container,
                      RunningContainer(engine, start.replica()));
  UC_ASSIGN_OR_RETURN(const std::string id, engine.CreateExec(start));
  absl::StatusOr<Fd> socket = engine.StartExec(id, start);
  if (!socket.ok()) {
    const bool refused = engine.InspectExec(id).value_or(docker::ExecState()).exit_code.has_value();
    if (refused) return CouldNotStart(socket.status().message());
    return socket.status();
  }
  if (start.exec().detach()) return v1::StreamEnd();

  // Errors are ignored, because a resize fails for a command that has ended or never began.
  const auto resize = [&](const v1::TerminalSize& size) {
    engine.ResizeExec(id, size).IgnoreError();
  };
  if (start.has_terminal()) resize(start.terminal());
  UC_ASSIGN_OR_RETURN(const docker::ExecState started, AwaitExec(engine, id, /*end=*/false));
  if (started.pid == 0) return CouldNotStart(ReadStartError(*socket, start.has_terminal()));

  const ExecSession session = {.leader = started.pid, .container_id = container.id};
  const SessionFile session_file(session_folder, session);
  const absl::Status relayed = RelayProcess(
      call, {.socket = *std::move(socket), .resize = resize, .signal = [&](int signal) {
               session.Signal(signal);
             }});
  const absl::StatusOr<docker::ExecState> ended =
      relayed.ok() ? AwaitExec(engine, id, /*end=*/true) : relayed;
  if (!ended.ok()) session.HangUp();
  if (absl::IsNotFound(ended.status()))
    return absl::AbortedError(start.replica() + " was removed while the command ran");
  UC_RETURN_IF_ERROR(ended.status());
  v1::StreamEnd end;
  end.set_exit_code(ended->exit_code.value_or(0));
  return end;
}

absl::StatusOr<v1::StreamEnd> ForwardPort(docker::EngineStreams& engine, StreamCall& call) {
  const uint32_t port = call.start().port();
  if (port == 0 || port > UINT16_MAX)
    return absl::InvalidArgumentError(absl::StrCat(port, " is not a port from 1 to 65535"));
  const std::string& name = call.start().replica();
  UC_ASSIGN_OR_RETURN(const docker::StreamTarget container, RunningContainer(engine, name));
  absl::StatusOr<Fd> socket = DialPort(container.address, port);
  if (!socket.ok()) {
    const absl::Status outer = std::exchange(socket, DialLoopbackOf(container.pid, port)).status();
    // A daemon that may not enter namespaces still reports why the first attempt failed.
    if (absl::IsPermissionDenied(socket.status())) {
      socket = absl::PermissionDeniedError(absl::StrCat(
          outer.message(), "; its loopback cannot be tried: ", socket.status().message()));
    }
  }
  if (!socket.ok())
    return absl::FailedPreconditionError(absl::StrCat(name, ": ", socket.status().message()));
  UC_RETURN_IF_ERROR(RelayConnection(call, *socket));
  return v1::StreamEnd();
}

absl::StatusOr<v1::StreamEnd> ServeFiles(docker::EngineStreams& engine, StreamCall& call,
                                         const SpooledTar::Folders& folders) {
  const v1::StreamStart& start = call.start();
  const std::string& name = start.replica();
  if (const absl::Status found = engine.InspectTarget(name).status(); !found.ok())
    return absl::IsNotFound(found) ? absl::FailedPreconditionError(name + " is missing") : found;
  v1::StreamEnd end;
  if (start.has_stat()) {
    UC_ASSIGN_OR_RETURN(*end.mutable_path(), engine.Stat(name, start.stat()));
    return end;
  }
  UC_RETURN_IF_ERROR(call.SendStarted());
  if (start.has_pack()) {
    // The engine's pieces are a few kilobytes each, and every message has a fixed cost.
    std::string pending;
    const auto send = [&](absl::string_view piece) {
      pending.append(piece.data(), piece.size());
      if (pending.size() < kPackMessageBytes) return absl::OkStatus();
      absl::Status sent = call.SendData(pending);
      pending.clear();
      return sent;
    };
    UC_RETURN_IF_ERROR(engine.Pack(name, start.pack(), send, call.lost()));
    if (!pending.empty()) UC_RETURN_IF_ERROR(call.SendData(pending));
    return end;
  }
  UC_ASSIGN_OR_RETURN(SpooledTar tar,
                      SpooledTar::Receive([&] { return call.Read(call.lost()); }, folders));
  // From here on, the loss of the caller must not leave half of a file.
  UC_RETURN_IF_ERROR(engine.Unpack(
      name, start.unpack(), [&] { return tar.Next(); }, Cancellation::Never()));
  return end;
}

absl::Status RunPiped(docker::EngineStreams& engine, const std::string& container,
                      const v1::Arguments& command, const CommandPipes& pipes,
                      const Cancellation& cancellation) {
  constexpr size_t kComplaintBytes = 400;
  UC_ASSIGN_OR_RETURN(const docker::StreamTarget target, RunningContainer(engine, container));
  v1::StreamStart start;
  start.set_replica(container);
  *start.mutable_exec()->mutable_command() = command.values();
  UC_ASSIGN_OR_RETURN(const std::string id, engine.CreateExec(start));
  UC_ASSIGN_OR_RETURN(const Fd socket, engine.StartExec(id, start));
  UC_ASSIGN_OR_RETURN(const docker::ExecState started, AwaitExec(engine, id, /*end=*/false));
  if (started.pid == 0)
    return absl::FailedPreconditionError("could not start: " + ReadStartError(socket, false));
  SetBlocking(socket, true);
  const auto cut = [&] { shutdown(socket.get(), SHUT_RDWR); };
  const Cancellation::Hook hook(cancellation, cut);

  absl::Status fed;
  bool refused = false;
  TaskGroup feeder;
  feeder.Run([&](const Cancellation&) {
    const auto send = [&](absl::string_view piece) {
      absl::Status sent = SendAll(socket, piece);
      refused = !sent.ok();
      return sent;
    };
    if (pipes.input) fed = pipes.input(send);
    shutdown(socket.get(), fed.ok() || refused ? SHUT_WR : SHUT_RDWR);
  });
  std::string complaint;
  FrameSplitter frames([&](bool error, absl::string_view payload) {
    if (!error && pipes.output) return pipes.output(payload);
    absl::StrAppend(&complaint, payload);
    complaint.erase(0, complaint.size() - std::min(complaint.size(), kComplaintBytes));
    return absl::OkStatus();
  });
  absl::Status status;
  std::string buffer(kPackMessageBytes, '\0');
  for (ssize_t count = -1; status.ok() && count != 0;) {
    count = recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (count > 0) status = frames.Add({buffer.data(), static_cast<size_t>(count)});
    // Docker resets the connection if the command ends with input unread.
    if (count < 0 && errno == ECONNRESET && pipes.input) break;
    if (count < 0 && errno != EINTR) status = ErrnoError("reading the command's output");
  }
  cut();
  feeder.Wait();
  if (!refused) status.Update(fed);
  if (cancellation.cancelled()) status = absl::CancelledError("it was cancelled");
  if (!status.ok()) {
    ExecSession{.leader = started.pid, .container_id = target.id}.HangUp();
    return status;
  }
  UC_ASSIGN_OR_RETURN(const docker::ExecState ended, AwaitExec(engine, id, /*end=*/true));
  const int code = ended.exit_code.value_or(-1);
  if (code == 0 && !refused) return absl::OkStatus();
  complaint = ValidUtf8(absl::StripAsciiWhitespace(complaint));
  return absl::FailedPreconditionError(absl::StrCat("exited ", code,
                                                    code == 0 ? " before the end of its input" : "",
                                                    complaint.empty() ? "" : ": ", complaint));
}

}  // namespace uc::streams
