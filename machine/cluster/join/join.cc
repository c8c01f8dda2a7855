#include "machine/cluster/join/join.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "machine/cluster/join/join_client.h"
#include "machine/cluster/join/prepare_host.h"
#include "machine/host/init/service.h"
#include "machine/host/process/sockets.h"
#include "proto/rpc/rpc.h"
#include "uc/v1/setup.grpc.pb.h"

namespace uc::join {
namespace {

constexpr absl::Duration kDefaultTimeout = absl::Minutes(10);
// How long a closed join port is retried. A restarting daemon closes the port only for a moment,
// but a revocation closes it for good.
constexpr absl::Duration kClosedPortTimeout = absl::Seconds(20);
constexpr absl::Duration kWithdrawalTimeout = absl::Seconds(30);
constexpr absl::Duration kDaemonTimeout = absl::Minutes(2);
constexpr absl::Duration kFirstPause = absl::Milliseconds(500);
constexpr absl::Duration kLongestPause = absl::Seconds(8);
constexpr int kMaxJoins = 3;
constexpr size_t kMaxTokenBytes = 16 << 10;

absl::StatusOr<JoinToken> ReadToken(const JoinFlags& flags) {
  const char* variable = std::getenv(kTokenVariable);
  const std::string inherited = variable == nullptr ? "" : variable;
  // A daemon that this process starts must not inherit the token.
  unsetenv(kTokenVariable);
  if (!flags.token.empty()) return JoinToken::Parse(flags.token);
  if (flags.token_file.empty() && !inherited.empty()) return JoinToken::Parse(inherited);
  std::string text(kMaxTokenBytes, '\0');
  if (!flags.token_file.empty() && flags.token_file != "-") {
    if (JoinToken::Parse(flags.token_file).ok())
      return absl::InvalidArgumentError("--token-file: that is a token, and not a file's name");
    UC_ASSIGN_OR_RETURN(text, ReadFile(flags.token_file, kMaxTokenBytes));
  } else {
    const bool typed = flags.token_file.empty() && isatty(STDIN_FILENO) != 0;
    text.resize(typed ? 0 : std::cin.read(text.data(), std::ssize(text)).gcount());
  }
  if (!text.empty()) return JoinToken::Parse(text);
  return absl::InvalidArgumentError(absl::StrCat("there is no token: give --token-file, set ",
                                                 kTokenVariable, ", or pipe it in"));
}

template <typename Request, typename Response>
absl::StatusOr<Response> CallDaemon(grpc::Status (v1::Setup::Stub::*method)(grpc::ClientContext*,
                                                                            const Request&,
                                                                            Response*),
                                    const Request& request) {
  v1::Setup::Stub stub(
      grpc::CreateChannel("unix:" + init::DaemonSocketPath(), grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kDaemonTimeout));
  Response response;
  UC_RETURN_IF_ERROR(FromGrpc((stub.*method)(&context, request, &response)));
  return response;
}

// Exponential back-off with jitter, so that machines that booted together do not retry in step.
class RetryBackoff {
 public:
  // Sleeps before the next attempt. Returns false without sleeping if the deadline has passed.
  bool Wait(const absl::Status& failure, absl::Time deadline) {
    if (absl::Now() >= deadline) return false;
    if (std::exchange(last_, failure) != failure) LogWarning(failure.message(), "; trying again");
    const double share = std::uniform_real_distribution(0.5, 1.0)(random_);
    absl::SleepFor(std::min(pauses_.Next() * share, deadline - absl::Now()));

    return true;
  }

 private:
  ExponentialBackoff pauses_{kFirstPause, kLongestPause};
  absl::Status last_;
  std::random_device random_;
};

// Runs one `ucd join`: asks the cluster to admit this machine, and passes the ticket to the local
// daemon. If the daemon fails to join, the admission is withdrawn and the join is tried again.
class Joiner {
 public:
  Joiner(JoinToken token, const JoinFlags& flags)
      : token_(std::move(token)),
        options_(flags.machine),
        deadline_(absl::Now() + flags.timeout.value_or(kDefaultTimeout)),
        closed_port_timeout_(flags.timeout.value_or(kClosedPortTimeout)) {}

  absl::StatusOr<std::string> Run() {
    RetryBackoff backoff;
    for (int joins = 1;; ++joins) {
      UC_ASSIGN_OR_RETURN(const v1::DescribeResponse self, Describe(deadline_));
      const v1::Machine& machine = self.machine();
      if (self.has_cluster()) UC_RETURN_IF_ERROR(CheckSameClusterAndInstance(self));
      // A member also asks, because it may have been removed while it was off. It asks only once,
      // because a member must be able to boot without a valid token.
      const bool member = IsActive(self);
      const absl::StatusOr<v1::JoinTicket> ticket =
          Admit(machine, member ? absl::InfinitePast() : deadline_);
      if (member && (ticket.ok() ? ListsAsActive(*ticket, machine)
                                 : !absl::IsFailedPrecondition(ticket.status()))) {
        return absl::StrCat(machine.name(), " is in the cluster already.");
      }
      // An admission whose reply was lost would leave a record in the cluster.
      if (absl::IsUnavailable(ticket.status()))
        Withdraw(machine, absl::InfinitePast()).IgnoreError();
      UC_RETURN_IF_ERROR(ticket.status());

      const absl::StatusOr<v1::Machine> joined = Join(*ticket);
      if (joined.ok()) return absl::StrCat("Joined the cluster as ", joined->name(), ".");
      const absl::Status failure = Annotate(joined.status(), "this machine did not join");
      if (const absl::Status left = Withdraw(machine, absl::Now() + kWithdrawalTimeout);
          !left.ok()) {
        return absl::Status(
            failure.code(),
            absl::StrCat(failure.message(), "\nThe cluster may still list it as joining (",
                         left.message(), "); remove it with: uc machine rm ", machine.id()));
      }
      if (joins == kMaxJoins || !backoff.Wait(failure, deadline_)) return failure;
    }
  }

 private:
  static bool IsActive(const v1::DescribeResponse& self) {
    return self.has_cluster() && self.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
  }

  static bool ListsAsActive(const v1::JoinTicket& ticket, const v1::Machine& machine) {
    return std::any_of(ticket.machines().begin(), ticket.machines().end(), [&](const auto& one) {
      return one.id() == machine.id() && one.membership() == v1::Machine::MEMBERSHIP_ACTIVE;
    });
  }

  absl::Status CheckSameClusterAndInstance(const v1::DescribeResponse& self) const {
    const v1::Machine& machine = self.machine();
    if (self.cluster().id() != token_.cluster_id) {
      return absl::AlreadyExistsError(
          absl::StrCat("this host is in another cluster, as ", machine.name(),
                       "; take it out with `uc machine rm`, or `uc machine reset`"));
    }
    const auto had = machine.labels().find(kInstanceIdLabel);
    const auto has = options_.labels().find(kInstanceIdLabel);
    if (had == machine.labels().end() || has == options_.labels().end() ||
        had->second == has->second)
      return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "this host is the instance ", has->second, ", but has the identity of ", machine.name(),
        ", the instance ", had->second, "; make disk images from a host that is in no cluster"));
  }

  // Retries until the deadline, because at boot both Docker and the daemon may still be starting.
  absl::StatusOr<v1::DescribeResponse> Describe(absl::Time deadline) const {
    v1::DescribeRequest request;
    *request.mutable_options() = options_;
    for (RetryBackoff backoff;;) {
      absl::StatusOr<v1::DescribeResponse> self = CallDaemon(&v1::Setup::Stub::Describe, request);
      const bool transient =
          IsTransient(self.status()) || absl::IsFailedPrecondition(self.status());
      if (!transient || !backoff.Wait(self.status(), deadline)) return self;
    }
  }

  absl::StatusOr<v1::JoinTicket> Call(const v1::JoinCall& call, absl::Time deadline) {
    absl::Time closed_since = absl::InfiniteFuture();
    for (RetryBackoff backoff;;) {
      absl::StatusOr<v1::JoinTicket> ticket = CallJoinServer(token_, call);
      const bool closed = absl::IsNotFound(ticket.status());
      closed_since = closed ? std::min(closed_since, absl::Now()) : absl::InfiniteFuture();
      if ((!closed && !absl::IsUnavailable(ticket.status())) ||
          !backoff.Wait(ticket.status(), std::min(deadline, closed_since + closed_port_timeout_))) {
        return ticket;
      }
    }
  }

  absl::StatusOr<v1::JoinTicket> Admit(const v1::Machine& machine, absl::Time deadline) {
    v1::JoinCall call;
    *call.mutable_admit()->mutable_candidate() = machine;
    call.mutable_admit()->set_rename_if_taken(options_.name().empty());
    return Call(call, deadline);
  }

  absl::Status Withdraw(const v1::Machine& machine, absl::Time deadline) {
    v1::JoinCall call;
    call.mutable_withdraw()->set_machine_id(machine.id());
    return Call(call, deadline).status();
  }

  absl::StatusOr<v1::Machine> Join(const v1::JoinTicket& ticket) const {
    v1::JoinRequest request;
    *request.mutable_ticket() = ticket;
    *request.mutable_options() = options_;
    const absl::StatusOr<v1::JoinResponse> joined = CallDaemon(&v1::Setup::Stub::Join, request);
    if (joined.ok()) return joined->machine();
    if (!IsTransient(joined.status())) return joined.status();
    // The daemon may have restarted during the call and joined anyway.
    const absl::StatusOr<v1::DescribeResponse> now = Describe(absl::Now() + kWithdrawalTimeout);
    if (now.ok() && IsActive(*now)) return now->machine();
    return joined.status();
  }

  JoinToken token_;
  const v1::MachineOptions options_;
  const absl::Time deadline_;
  const absl::Duration closed_port_timeout_;
};

}  // namespace

absl::StatusOr<std::string> JoinByToken(JoinFlags flags) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  UC_ASSIGN_OR_RETURN(JoinToken token, ReadToken(flags));
  if (!flags.addresses.empty()) token.addresses = flags.addresses;
  auto& labels = *flags.machine.mutable_labels();
  if (!labels.contains(kInstanceIdLabel)) {
    if (const std::string id = FindInstanceId(); !id.empty()) labels[kInstanceIdLabel] = id;
  }
  if (geteuid() != 0) return absl::PermissionDeniedError("ucd join needs root: run it with sudo");

  UC_RETURN_IF_ERROR(MakeFolders(process::Folders().run, 0755));
  const std::string lock_path = process::Folders().run + "/join.lock";
  const Fd lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.valid() || flock(lock.get(), LOCK_EX) != 0) return ErrnoError(lock_path);
  UC_RETURN_IF_ERROR(PrepareHost(flags.machine));
  // A running daemon is left alone, because it may be of a newer release than this program.
  UC_ASSIGN_OR_RETURN(const process::SocketAddress daemon,
                      process::SocketAddress::Unix(init::DaemonSocketPath()));
  if (!process::Connect(daemon, SOCK_STREAM).ok()) UC_RETURN_IF_ERROR(init::Install());
  return Joiner(std::move(token), flags).Run();
}

}  // namespace uc::join
