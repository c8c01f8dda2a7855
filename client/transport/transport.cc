#include "client/transport/transport.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/transport/calls.h"
#include "client/transport/dial.h"
#include "grpcpp/create_channel_posix.h"
#include "proto/rpc/rpc.h"
#include "uc/v1/cluster.grpc.pb.h"

namespace uc {
namespace {

// A machine takes 5 s to find that it has lost the store.
constexpr absl::Duration kProbeTimeout = absl::Seconds(12);

std::shared_ptr<grpc::Channel> ChannelOver(Fd socket) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  return grpc::CreateCustomInsecureChannelFromFd("ucd", socket.Release(), arguments);
}

// Returns whether the machine is out of touch with the others. After an error, the connection must
// not be used.
absl::StatusOr<bool> IsDetached(const std::shared_ptr<grpc::Channel>& channel,
                                const Connection& connection, const Cancellation& cancellation) {
  CallContext call(kProbeTimeout, cancellation);
  v1::GetClusterResponse cluster;
  UC_RETURN_IF_ERROR(FromGrpc(v1::Cluster::Stub(channel).GetCluster(&call.context, {}, &cluster)));
  if (!connection.machine_id.empty() && connection.machine_id != cluster.machine().id()) {
    return absl::FailedPreconditionError(
        "it has been set up anew since it was saved, perhaps in another cluster; `uc ctx add` "
        "saves it again");
  }
  return cluster.detached();
}

absl::Status Unreachable(const std::vector<std::string>& failures) {
  if (failures.empty()) return absl::FailedPreconditionError("no connection is given");
  if (failures.size() == 1) return absl::UnavailableError("cannot reach " + failures.front());
  return absl::UnavailableError("cannot reach any machine:\n  " + absl::StrJoin(failures, "\n  "));
}

}  // namespace

struct Transport::Link {
  size_t index = 0;
  std::string name;
  std::unique_ptr<SshProcess> ssh;
  std::shared_ptr<grpc::Channel> channel;
  bool detached = false;
};

Transport::Transport(ClientOptions options) : options_(std::move(options)) {}

absl::Status Transport::TryOnce(const Attempt& attempt, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<Link> link, Open(cancellation));
  return Run(link, attempt, cancellation);
}

absl::Status Transport::TryEach(const Attempt& attempt, const Cancellation& cancellation) {
  // There is one more attempt than connections, because the open one may have broken while idle.
  for (size_t tried = 0;; ++tried) {
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<Link> link, Open(cancellation));
    absl::Status status = Run(link, attempt, cancellation);
    if (!absl::IsUnavailable(status) || tried == options_.connections.size()) return status;
  }
}

void Transport::Avoid(const std::string& machine_id) {
  const absl::MutexLock lock(&mutex_);
  avoided_ = machine_id;
  if (open_ != nullptr && options_.connections[index_].machine_id == machine_id) open_ = nullptr;
}

std::vector<size_t> Transport::Order() const {
  const std::vector<Connection>& connections = options_.connections;
  std::vector<size_t> order(connections.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = (index_ + i) % order.size();
  std::stable_partition(order.begin(), order.end(), [&, avoided = avoided_](size_t index) {
    return connections[index].machine_id != avoided;
  });
  return order;
}

absl::StatusOr<std::shared_ptr<Transport::Link>> Transport::Connect(
    size_t index, const Cancellation& cancellation) const {
  const Connection& connection = options_.connections[index];
  UC_ASSIGN_OR_RETURN(DaemonStream stream, Dial(connection, options_.dial, cancellation));
  auto link = std::make_shared<Link>(Link{.index = index,
                                          .name = connection.ToString(),
                                          .ssh = std::move(stream.ssh),
                                          .channel = ChannelOver(std::move(stream.socket))});
  // With only one connection there is no choice to make, so the probe is skipped.
  if (options_.connections.size() > 1) {
    UC_ASSIGN_OR_RETURN(link->detached, IsDetached(link->channel, connection, cancellation));
  }
  return link;
}

absl::StatusOr<std::shared_ptr<Transport::Link>> Transport::ConnectToBest(
    const std::vector<size_t>& order, const Cancellation& cancellation) const {
  std::shared_ptr<Link> best;
  std::vector<std::string> passed;
  size_t passed_before_best = 0;
  for (const size_t index : order) {
    const absl::StatusOr<std::shared_ptr<Link>> link = Connect(index, cancellation);
    if (cancellation.cancelled()) return absl::CancelledError("interrupted");
    if (link.ok() && (best == nullptr || !(*link)->detached)) {
      best = *link;
      passed_before_best = passed.size();
      if (!best->detached) break;
    }
    passed.push_back(absl::StrCat(
        options_.connections[index].ToString(), ": ",
        link.ok() ? "it is out of touch with the other machines" : link.status().message()));
  }
  if (best == nullptr) return Unreachable(passed);
  passed.resize(passed_before_best);
  for (const std::string& one : passed)
    Warn(absl::StrCat("using ", best->name, " in place of ", one));
  return best;
}

absl::StatusOr<std::shared_ptr<Transport::Link>> Transport::Open(const Cancellation& cancellation) {
  std::vector<size_t> order;
  std::optional<std::string> avoided;
  {
    bool cancelled = false;
    const Cancellation::Hook hook(cancellation, [&] {
      const absl::MutexLock lock(&mutex_);
      cancelled = true;
    });
    const auto may_go_on = [&]()
                               ABSL_NO_THREAD_SAFETY_ANALYSIS { return cancelled || !connecting_; };
    const absl::MutexLock lock(&mutex_, absl::Condition(&may_go_on));
    if (cancelled) return absl::CancelledError("interrupted");
    if (open_ != nullptr) return open_;
    connecting_ = true;
    order = Order();
    avoided = avoided_;
  }
  absl::StatusOr<std::shared_ptr<Link>> link = ConnectToBest(order, cancellation);
  const absl::MutexLock lock(&mutex_);
  connecting_ = false;
  if (link.ok() && avoided == avoided_) {
    open_ = *link;
    index_ = open_->index;
  }
  return link;
}

absl::Status Transport::Run(const std::shared_ptr<Link>& link, const Attempt& attempt,
                            const Cancellation& cancellation) {
  absl::Status status = attempt(link->channel);
  if (status.ok()) return status;
  if (cancellation.cancelled()) return absl::CancelledError("interrupted");
  if (absl::IsDeadlineExceeded(status)) return Annotate(status, link->name);
  if (absl::IsUnimplemented(status) && status.message().empty()) {
    return absl::UnimplementedError(link->name + ": its daemon is too old for this; upgrade it");
  }
  if (!absl::IsUnavailable(status)) return status;

  const absl::MutexLock lock(&mutex_);
  if (open_ == link) {
    open_ = nullptr;
    index_ = (index_ + 1) % options_.connections.size();
  }
  const std::string errors = link->ssh == nullptr ? "" : link->ssh->Errors();
  return absl::UnavailableError(absl::StrCat(link->name, ": ", status.message(),
                                             errors.empty() ? "" : "; ssh says: ", errors));
}

void Transport::Warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

}  // namespace uc
