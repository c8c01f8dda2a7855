// Implements the service Streams of stream.proto, for clients and for other daemons.
#include "absl/strings/str_cat.h"
#include "base/threads.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/streams/exec_session.h"
#include "machine/containers/streams/logs.h"
#include "machine/containers/streams/tasks.h"
#include "machine/server/api/services.h"
#include "machine/server/api/stream_relay.h"
#include "machine/server/daemon/one_offs.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc::api {
namespace {

using DuplexStream = grpc::ServerReaderWriter<v1::StreamOutput, v1::StreamInput>;

// Streams may take half of a server's calls, which leaves room for deploys and their commands.
constexpr int kMaxStreams = 512;
// Each container log that is being read has a thread, and a connection to the engine.
constexpr int kMaxLogsRead = 2048;

std::string ExecSessionFolder(const daemon::Member& member) {
  return member.folders().run + "/execs";
}

// Returns the id of the container's machine, or an empty string if the cluster has no such
// container.
std::string MachineOfContainer(const daemon::Member& member, const std::string& name) {
  return member.mirror().Read([&](const store::ClusterView& view) {
    for (const auto& [id, row] : view.one_offs.rows) {
      if (row.value.name() == name) return row.value.machine_id();
    }
    return view.replicas.Get(name).machine_id();
  });
}

absl::Status NoContainerError(const std::string& name) {
  return absl::FailedPreconditionError(absl::StrCat("the cluster has no container ", name));
}

// Runs the task of a stream whose container is on this machine.
absl::StatusOr<v1::StreamEnd> ServeStream(daemon::Member& member, streams::StreamCall& call) {
  const v1::StreamStart& start = call.start();
  docker::EngineStreams* engine = member.engine().streams();
  if (engine == nullptr) return absl::UnimplementedError("the engine carries no streams");
  if (start.has_one_off()) return daemon::RunOneOff(member, call);
  if (MachineOfContainer(member, start.replica()) != member.machine().id())
    return NoContainerError(start.replica());
  if (start.has_exec()) return streams::RunExec(*engine, call, ExecSessionFolder(member));
  if (start.has_port()) return streams::ForwardPort(*engine, call);
  if (start.has_stat() || start.has_pack() || start.has_unpack()) {
    UC_ASSIGN_OR_RETURN(const docker::EngineInfo info, member.engine().Info());
    return streams::ServeFiles(*engine, call,
                               {.spool = member.folders().data, .engine = info.data_folder});
  }
  return absl::UnimplementedError(member.machine().name() +
                                  " does not know the task; run: uc machine upgrade");
}

streams::LogSink SinkOf(grpc::ServerWriter<v1::LogBatch>& writer) {
  return [&writer](const v1::LogBatch& batch) {
    return writer.Write(batch) ? absl::OkStatus() : absl::CancelledError("the reader is gone");
  };
}

// Does the work of the clients' and the peers' stream services. Each instance enforces its own
// limits on streams and logs.
class StreamServer {
 public:
  using Handler = std::function<absl::Status(const Cancellation& gone)>;

  // Runs `handle` unless the limit on streams is reached. The handler's argument is cancelled when
  // the caller is gone or the member closes.
  absl::Status RunWithinLimit(daemon::Member& member, grpc::ServerContext& context,
                              const Handler& handle) {
    const streams::ConcurrencyLimit::Permit permit = streams_.TryAcquire();
    if (permit == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the daemon of ", member.machine().name(), " is at its limit of ",
                       kMaxStreams, " streams; end some of uc logs, exec, proxy and cp"));
    }
    Cancellation gone;
    const Cancellation::Hook closing(member.closing(), [&] {
      context.TryCancel();
      gone.Cancel();
    });
    const Worker watcher([&](const Cancellation&) {
      if (context.IsCancelled()) gone.Cancel();
      return absl::Milliseconds(500);
    });
    return handle(gone);
  }

  absl::Status ServeLocalLogs(daemon::Member& member, const v1::ReadLogsRequest& request,
                              const streams::LogSink& send, const Cancellation& gone) {
    return streams::ReadLocalLogs({.engine = member.engine(),
                                   .mirror = member.mirror(),
                                   .machine_id = member.machine().id(),
                                   .label = replicas::kProjectLabel,
                                   .reader_limit = logs_,
                                   .archive = &member.log_archive(),
                                   .access_log = member.folders().AccessLog(),
                                   .replicas = member.replicas().Replicas()},
                                  request, send, gone);
  }

  // Serves an OpenStream call. Without `relay`, it serves only this machine's containers.
  absl::Status Open(daemon::Member& member, grpc::ServerContext& context, DuplexStream& stream,
                    bool relay) {
    return RunWithinLimit(member, context, [&](const Cancellation& gone) {
      v1::StreamInput first;
      if (!stream.Read(&first) || !first.has_start())
        return absl::InvalidArgumentError("a stream begins with `start`");
      std::string machine_id = first.start().machine_id();
      if (machine_id.empty()) machine_id = MachineOfContainer(member, first.start().replica());
      if (machine_id.empty()) return NoContainerError(first.start().replica());
      const streams::StreamLink link = {
          .read = [&](v1::StreamInput& input) { return stream.Read(&input); },
          .write = [&](const v1::StreamOutput& output) { return stream.Write(output); },
          .gone = [&] { return gone.cancelled(); },
          .disconnect = [&] { context.TryCancel(); }};
      if (relay && machine_id != member.machine().id())
        return RelayStream(member, machine_id, first, link, gone);

      streams::StreamCall call(link, first.start());
      call.End(ServeStream(member, call));
      return absl::OkStatus();
    });
  }

 private:
  streams::ConcurrencyLimit streams_{kMaxStreams};
  streams::ConcurrencyLimit logs_{kMaxLogsRead};
};

// Serves clients. It relays a call to the machines that have its containers.
class ClientStreamService final : public DaemonService<v1::Streams::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status ReadLogs(grpc::ServerContext* context, const v1::ReadLogsRequest* request,
                        grpc::ServerWriter<v1::LogBatch>* writer) override {
    return RunAsMember([&](daemon::Member& member) {
      const auto read_machine =
          [&](const std::string& id, const v1::ReadLogsRequest& machine_request,
              const streams::LogSink& sink, const Cancellation& cancellation) {
            return id == member.machine().id()
                       ? server_.ServeLocalLogs(member, machine_request, sink, cancellation)
                       : RelayLogs(member, id, machine_request, sink, cancellation);
          };
      return server_.RunWithinLimit(member, *context, [&](const Cancellation& gone) {
        return streams::GatherLogs(member.mirror(), read_machine, *request, SinkOf(*writer), gone);
      });
    });
  }

  grpc::Status OpenStream(grpc::ServerContext* context, DuplexStream* stream) override {
    return RunAsMember([&](daemon::Member& member) {
      return server_.Open(member, *context, *stream, /*relay=*/true);
    });
  }

 private:
  StreamServer server_;
};

// Serves other daemons, for this machine's containers only.
class PeerStreamService final : public v1::Streams::Service {
 public:
  explicit PeerStreamService(daemon::Member& member) : member_(member) {
    // End the exec sessions that are left over. Their clients were lost with the previous daemon.
    for (const streams::ExecSession& session : streams::TakeSessionFiles(ExecSessionFolder(member)))
      hang_ups_.Run([session](const Cancellation&) { session.HangUp(); });
  }

  grpc::Status ReadLogs(grpc::ServerContext* context, const v1::ReadLogsRequest* request,
                        grpc::ServerWriter<v1::LogBatch>* writer) override {
    const absl::Status authorized = AuthorizePeer(member_, *context);
    if (!authorized.ok()) return ToGrpc(authorized);
    return ToGrpc(server_.RunWithinLimit(member_, *context, [&](const Cancellation& gone) {
      return server_.ServeLocalLogs(member_, *request, SinkOf(*writer), gone);
    }));
  }

  grpc::Status OpenStream(grpc::ServerContext* context, DuplexStream* stream) override {
    const absl::Status authorized = AuthorizePeer(member_, *context);
    return ToGrpc(authorized.ok() ? server_.Open(member_, *context, *stream, /*relay=*/false)
                                  : authorized);
  }

 private:
  daemon::Member& member_;
  StreamServer server_;
  TaskGroup hang_ups_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeStreamService(daemon::Daemon& daemon) {
  return std::make_unique<ClientStreamService>(daemon);
}

std::unique_ptr<grpc::Service> MakeStreamPeerService(daemon::Member& member) {
  return std::make_unique<PeerStreamService>(member);
}

}  // namespace uc::api
