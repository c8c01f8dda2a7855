#include "client/links.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "grpcpp/create_channel_posix.h"
#include "proto/rpc/rpc.h"

namespace uc {
namespace {

std::shared_ptr<grpc::Channel> ChannelOver(Fd socket) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  return grpc::CreateCustomInsecureChannelFromFd("ucd", socket.Release(), arguments);
}

absl::Status Unreachable(const std::vector<std::string>& failures) {
  if (failures.empty()) return absl::FailedPreconditionError("no connection is given");
  if (failures.size() == 1) return absl::UnavailableError("cannot reach " + failures.front());
  return absl::UnavailableError("cannot reach any machine:\n  " + absl::StrJoin(failures, "\n  "));
}

}  // namespace

struct Links::Link {
  std::string name;
  std::unique_ptr<SshProcess> ssh;
  std::shared_ptr<grpc::Channel> channel;
};

Links::Links(ClientOptions options) : options_(std::move(options)) {}

absl::Status Links::TryOnce(const Attempt& attempt, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<Link> link, Open(cancellation));
  return Run(link, attempt, cancellation);
}

absl::Status Links::TryEach(const Attempt& attempt, const Cancellation& cancellation) {
  // One turn more than there are connections: the first may have broken while it lay idle.
  for (size_t turn = 0;; ++turn) {
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<Link> link, Open(cancellation));
    absl::Status status = Run(link, attempt, cancellation);
    if (!absl::IsUnavailable(status) || turn == options_.connections.size()) return status;
  }
}

absl::StatusOr<std::shared_ptr<Links::Link>> Links::Open(const Cancellation& cancellation) {
  const absl::MutexLock lock(&mutex_);
  if (open_ != nullptr) return open_;
  const std::vector<Connection>& connections = options_.connections;
  std::vector<std::string> failures;
  for (; failures.size() < connections.size(); index_ = (index_ + 1) % connections.size()) {
    const std::string name = connections[index_].ToString();
    absl::StatusOr<DaemonStream> stream = Dial(connections[index_], options_.dial, cancellation);
    if (absl::IsCancelled(stream.status())) return stream.status();
    if (!stream.ok()) {
      failures.push_back(absl::StrCat(name, ": ", stream.status().message()));
      continue;
    }
    for (const std::string& failure : failures) {
      Warn(absl::StrCat("using ", name, " in place of ", failure));
    }
    open_ = std::make_shared<Link>(Link{.name = name,
                                        .ssh = std::move(stream->ssh),
                                        .channel = ChannelOver(std::move(stream->socket))});
    return open_;
  }
  return Unreachable(failures);
}

absl::Status Links::Run(const std::shared_ptr<Link>& link, const Attempt& attempt,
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

void Links::Warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

}  // namespace uc
