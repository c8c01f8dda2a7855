#include "machine/cluster/store/etcd/etcd_server.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "base/version_order.h"
#include "machine/cluster/store/etcd/etcd_probe.h"
#include "machine/cluster/store/etcd/program/etcd_program.h"
#include "machine/cluster/store/store.h"
#include "machine/host/tls/channel.h"
#include "re2/re2.h"

namespace uc::store {
namespace {

constexpr char kProcessName[] = "etcd";
// A removed member logs this and exits before its machine has read the new list of members.
constexpr char kRemovedMessage[] = "the member has been permanently removed from the cluster";

std::string DataFolder(const process::Folders& folders) { return folders.data + "/etcd"; }
std::string ProgramFolder(const process::Folders& folders) {
  return folders.data + "/etcd-program";
}
std::string AuthorityFile(const process::Folders& folders) { return folders.data + "/tls/ca.pem"; }
// The file holds the private key too, so that one rename replaces both.
std::string CertificateFile(const process::Folders& folders) {
  return folders.data + "/tls/machine.pem";
}

std::vector<std::string> Arguments(const EtcdServerOptions& options) {
  const std::string client_url = "https://" + options.client_address;
  const std::string peer_url = "https://" + options.peer_address;
  const bool founding = options.initial_cluster.empty();
  std::vector<std::string> arguments = {
      EtcdProgramPath(ProgramFolder(options.folders)),
      "--name=" + options.machine_id,
      "--data-dir=" + DataFolder(options.folders),
      "--listen-client-urls=" + client_url,
      "--advertise-client-urls=" + client_url,
      "--listen-peer-urls=" + peer_url,
      "--initial-advertise-peer-urls=" + peer_url,
      "--initial-cluster=" +
          (founding ? options.machine_id + "=" + peer_url : options.initial_cluster),
      absl::StrCat("--initial-cluster-state=", founding ? "new" : "existing"),
      "--initial-cluster-token=" + options.epoch_id,
      // A machine that returns from a partition must not depose a working leader.
      "--pre-vote=true",
      // Members join as learners, which cannot cost quorum; the check would only add waits, during
      // which the cluster has two voters and can lose neither.
      "--strict-reconfig-check=false",
      "--auto-compaction-mode=periodic",
      "--auto-compaction-retention=10m",
      // The limit in capacity.h is reached first. The rest of the quota is for ten minutes of
      // history.
      absl::StrCat("--quota-backend-bytes=", int64_t{8} << 30),
      // Frequent snapshots shorten the log that etcd holds in memory.
      "--snapshot-count=5000",
      absl::StrCat("--max-txn-ops=", 2 * Transaction::kMaxWrites),
      absl::StrCat("--max-request-bytes=", 2 * Transaction::kMaxBytes),
      "--grpc-keepalive-min-time=1s",
      "--enable-grpc-gateway=false",
      "--logger=zap",
      "--log-level=warn",
  };
  for (const std::string side : {"--", "--peer-"}) {
    arguments.push_back(side + "client-cert-auth=true");
    arguments.push_back(side + "trusted-ca-file=" + AuthorityFile(options.folders));
    arguments.push_back(side + "cert-file=" + CertificateFile(options.folders));
    arguments.push_back(side + "key-file=" + CertificateFile(options.folders));
  }
  return arguments;
}

// Runs an etcd program, and returns its version without the patch number, such as "3.5".
absl::StatusOr<std::string> SeriesOf(const std::string& program) {
  // etcd 3.4 runs on arm64 only with this variable.
  UC_ASSIGN_OR_RETURN(
      const std::string printed,
      RunChecked({program, "--version"}, {.environment = {{"ETCD_UNSUPPORTED_ARCH", "arm64"}}}));
  std::string series;
  if (RE2::PartialMatch(printed, R"(etcd Version: (\d+\.\d+))", &series)) return series;
  return absl::InternalError(program + " does not print its version");
}

}  // namespace

absl::Status WriteEtcdCredentials(const process::Folders& folders,
                                  const tls::Credentials& credentials) {
  UC_RETURN_IF_ERROR(MakeFolders(folders.data + "/tls"));
  UC_RETURN_IF_ERROR(WriteFileAtomically(AuthorityFile(folders), credentials.ca_certificate));
  return WriteFileAtomically(CertificateFile(folders), credentials.certificate + credentials.key);
}

absl::StatusOr<std::unique_ptr<process::ManagedProcess>> RunEtcd(const EtcdServerOptions& options) {
  const auto argv = [options = options]() mutable -> absl::StatusOr<std::vector<std::string>> {
    if (std::exchange(options.has_run, true) &&
        !PathExists(DataFolder(options.folders) + "/member/wal")) {
      return absl::DataLossError("its data is gone");
    }
    UC_RETURN_IF_ERROR(UnpackEtcdProgram(ProgramFolder(options.folders)));
    return Arguments(options);
  };
  process::ManagedProcess::Options process = {.name = kProcessName,
                                              .run_folder = options.folders.run,
                                              .log_folder = options.folders.log,
                                              .argv = argv,
                                              .fatal_log_text = kRemovedMessage,
                                              .urgent = true};
  UC_ASSIGN_OR_RETURN(const std::string authority, ReadFile(AuthorityFile(options.folders)));
  UC_ASSIGN_OR_RETURN(const std::string certificate, ReadFile(CertificateFile(options.folders)));
  process.probe =
      EtcdProbe(absl::StrCat(options.folders.run, "/", kProcessName, ".pid"),
                tls::OpenChannel(options.client_address, tls::StoreTlsName(options.epoch_id),
                                 {authority, certificate, certificate}));
  return process::ManagedProcess::Start(std::move(process));
}

bool IsOtherEtcd(const process::Folders& folders, pid_t pid) {
  // A process that has exited has no command line.
  const std::string words = ReadFile(absl::StrCat("/proc/", pid, "/cmdline")).value_or("");
  return !words.empty() && !words.starts_with(EtcdProgramPath(ProgramFolder(folders)));
}

absl::Status CheckCanReplaceEtcd(const process::Folders& folders, pid_t pid) {
  UC_RETURN_IF_ERROR(UnpackEtcdProgram(ProgramFolder(folders)));
  UC_ASSIGN_OR_RETURN(const std::string own, SeriesOf(EtcdProgramPath(ProgramFolder(folders))));
  UC_ASSIGN_OR_RETURN(const std::string running, SeriesOf(absl::StrCat("/proc/", pid, "/exe")));
  if (!IsOlderVersion(own, running)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the store runs on etcd ", running, ", whose data etcd ", own,
      " cannot open; move the cluster with `uc cluster backup` and `uc cluster restore`"));
}

absl::Status StopEtcd(const process::Folders& folders) {
  return process::ManagedProcess::Terminate(kProcessName, folders.run);
}

absl::Status RemoveEtcd(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(StopEtcd(folders));
  UC_RETURN_IF_ERROR(RemoveAll(DataFolder(folders)));
  return RemoveAll(ProgramFolder(folders));
}

}  // namespace uc::store
