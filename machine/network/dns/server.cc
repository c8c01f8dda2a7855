#include "machine/network/dns/server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/process/build_id.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/dns_process.h"
#include "machine/network/dns/socket_exchange.h"
#include "machine/network/dns/table_file.h"

namespace uc::dns {
namespace {

using process::ManagedProcess;

constexpr char kProcessName[] = "dns";
// Release 0.1 kept the sockets in a process of this name, which spoke the same exchange.
constexpr char kReleasedHolderName[] = "ucd-sockets";
constexpr absl::Duration kStartTimeout = absl::Seconds(10);
constexpr absl::Duration kAdoptionTimeout = absl::Seconds(5);
constexpr absl::Duration kProbeTimeout = absl::Seconds(2);

// Only root may enter this folder.
std::string RunFolder(const process::Folders& folders) { return folders.run + "/dns"; }
std::string ControlPath(const process::Folders& folders) {
  return RunFolder(folders) + "/holder.sock";
}
std::string TablePath(const process::Folders& folders) { return RunFolder(folders) + "/table"; }

// Connects to the process, retrying until `timeout` in case it has only just been started.
absl::StatusOr<Fd> ConnectToProcess(const process::Folders& folders, absl::Duration timeout) {
  UC_ASSIGN_OR_RETURN(const auto address, process::SocketAddress::Unix(ControlPath(folders)));
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    absl::StatusOr<Fd> connection = process::Connect(address, SOCK_SEQPACKET);
    if (connection.ok() || absl::Now() >= deadline) {
      return Annotate(std::move(connection), ControlPath(folders));
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
}

absl::StatusOr<SocketBundle> FetchSockets(const process::Folders& folders) {
  UC_ASSIGN_OR_RETURN(const Fd connection, ConnectToProcess(folders, absl::ZeroDuration()));
  return ReceiveBundle(connection, kAdoptionTimeout);
}

absl::Status EndProcesses(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(ManagedProcess::Terminate(kReleasedHolderName, folders.run));
  return ManagedProcess::Terminate(kProcessName, folders.run);
}

class SupervisedServer final : public Server {
 public:
  explicit SupervisedServer(const Options& options)
      : folders_(options.folders),
        address_(options.address),
        command_line_(ProcessCommandLine(ControlPath(folders_),
                                         {.table_path = TablePath(folders_),
                                          .address = address_,
                                          .machine_id = options.machine_id,
                                          .resolv_conf = options.resolv_conf,
                                          .queries_per_second = options.queries_per_second})),
        sockets_label_(absl::StrCat("dns ", Responder::kSocketsVersion, " ", address_.ToString())),
        label_(absl::StrCat(sockets_label_, " ",
                            Sha256Hex(process::BuildId() + absl::StrJoin(command_line_, " ")))),
        routes_(options.routes ? options.routes : std::make_shared<routes::RoutingTable>()),
        table_(TablePath(folders_)) {}

  absl::Status Open() {
    UC_RETURN_IF_ERROR(MakeFolders(RunFolder(folders_)));
    UC_RETURN_IF_ERROR(AcquireSockets());
    UC_RETURN_IF_ERROR(WriteTable());
    const auto argv = [this]() -> absl::StatusOr<std::vector<std::string>> {
      UC_RETURN_IF_ERROR(RemoveAll(ControlPath(folders_)));
      return command_line_;
    };
    UC_ASSIGN_OR_RETURN(
        process_,
        ManagedProcess::Start({
            .name = kProcessName,
            .run_folder = folders_.run,
            .log_folder = folders_.log,
            .argv = argv,
            .on_restart = [this] { LogIfError("starting DNS", OfferSockets(kStartTimeout)); },
            .probe = [this] { return Probe(); },
        }));
    return Annotate(OfferSockets(kStartTimeout), "starting DNS");
  }

  void SetRoutes(std::shared_ptr<const routes::RoutingTable> routes) override {
    {
      const absl::MutexLock lock(&mutex_);
      routes_ = std::move(routes);
    }
    LogIfError("writing the DNS table", WriteTable());
  }

  void PauseIngressLookups(absl::Duration duration) override {
    {
      const absl::MutexLock lock(&mutex_);
      paused_until_ = absl::Now() + duration;
    }
    LogIfError("writing the DNS table", WriteTable());
  }

 private:
  // Takes over the sockets of the running process if they suit, and otherwise opens new ones.
  // Leaves that process running only if it is of this build and has these options.
  absl::Status AcquireSockets() {
    absl::StatusOr<SocketBundle> held = FetchSockets(folders_);
    if (!held.ok() || !absl::StartsWith(held->label + " ", sockets_label_ + " ")) {
      held = SocketBundle();
      UC_RETURN_IF_ERROR(EndProcesses(folders_));
      UC_ASSIGN_OR_RETURN(sockets_, Responder::OpenSockets(address_));
      return absl::OkStatus();
    }
    sockets_ = std::move(held->sockets);
    if (held->label == label_) return absl::OkStatus();
    // The old process may take seconds to finish its forwarded queries, and no other should wait.
    UC_RETURN_IF_ERROR(ManagedProcess::Dismiss(kProcessName, folders_.run));
    return ManagedProcess::Terminate(kReleasedHolderName, folders_.run);
  }

  // Gives the process the sockets if it has none. Fails if the process does not respond.
  absl::Status OfferSockets(absl::Duration timeout) const {
    const absl::Time deadline = absl::Now() + timeout;
    UC_ASSIGN_OR_RETURN(const Fd connection, ConnectToProcess(folders_, timeout));
    UC_ASSIGN_OR_RETURN(
        const SocketBundle held,
        ReceiveBundle(connection, std::max(deadline - absl::Now(), absl::Seconds(1))));
    return held.sockets.empty() ? SendBundle(connection, label_, sockets_) : absl::OkStatus();
  }

  absl::Status Probe() {
    // This repeats a write that has failed.
    LogIfError("writing the DNS table", WriteTable());
    return OfferSockets(kProbeTimeout);
  }

  absl::Status WriteTable() {
    const absl::MutexLock lock(&mutex_);
    return table_.Write({routes_, DescribeReleasedCaddy(folders_, *routes_, paused_until_)});
  }

  const process::Folders folders_;
  const Ipv4Address address_;
  const std::vector<std::string> command_line_;
  // The first label names the sockets. The second also names the process's build and options.
  const std::string sockets_label_;
  const std::string label_;
  std::vector<Fd> sockets_;
  absl::Mutex mutex_;
  std::shared_ptr<const routes::RoutingTable> routes_ ABSL_GUARDED_BY(mutex_);
  absl::Time paused_until_ ABSL_GUARDED_BY(mutex_) = absl::UnixEpoch();
  TableWriter table_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<ManagedProcess> process_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Options options) {
  auto server = std::make_unique<SupervisedServer>(options);
  UC_RETURN_IF_ERROR(server->Open());
  return server;
}

bool Server::HasHostCaller(const process::Folders& folders) {
  return PathExists(TablePath(folders) + Responder::kHostLookupSuffix);
}

absl::Status Server::NoteHostCaller(const process::Folders& folders) {
  return WriteFileAtomically(TablePath(folders) + Responder::kHostLookupSuffix, "");
}

absl::Status Server::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(EndProcesses(folders));
  return RemoveAll(RunFolder(folders));
}

}  // namespace uc::dns
