#include "machine/cluster/peers/relay.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/cord.h"
#include "base/queue.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc::peers {
namespace {

constexpr char kUnansweredPayload[] = "uc/unanswered";
// After this long, the direct link is tried again.
constexpr absl::Duration kRelayLifetime = absl::Seconds(30);
// The second attempt gets at least this long, even if the first has used up the call's timeout.
constexpr absl::Duration kSecondTryTimeout = absl::Seconds(2);

Peers::Call SecondTry(Peers::Call call, absl::Duration elapsed) {
  call.timeout = std::max(call.timeout - elapsed, kSecondTryTimeout);
  return call;
}

const v1::Answer& PayloadOf(const v1::RelayResponse& response, const v1::Answer& /*kind*/) {
  return response.answer();
}

const v1::CommandResult& PayloadOf(const v1::RelayResponse& response,
                                   const v1::CommandResult& /*kind*/) {
  return response.result();
}

}  // namespace

absl::Status MarkUnanswered(absl::Status status) {
  status.SetPayload(kUnansweredPayload, absl::Cord());
  return status;
}

bool IsUnanswered(const absl::Status& status) {
  return status.GetPayload(kUnansweredPayload).has_value();
}

template <typename Response>
void RelayRouter::SendThrough(const std::string& relay_id, const Peers::Call& call,
                              v1::RelayRequest request, Peers::Done<Response> done) {
  request.set_machine_id(call.machine_id);
  *request.mutable_timeout() = ToProto(call.timeout);
  send_to_relay_({relay_id, call.timeout, call.cancellation}, request,
                 [this, relay_id, call, done](absl::StatusOr<v1::RelayResponse> relayed) {
                   if (!call.cancellation->cancelled())
                     RecordResult(call.machine_id, relay_id, relayed.ok());
                   if (!relayed.ok()) return done(MarkUnanswered(relayed.status()));
                   const absl::Status status = FromProto(relayed->status());
                   if (!status.ok()) return done(status);
                   done(PayloadOf(*relayed, Response::default_instance()));
                 });
}

template <typename Response>
void RelayRouter::Route(const Peers::Call& call, const v1::RelayRequest& request,
                        SendDirectly<Response> direct, Peers::Done<Response> done) {
  const absl::Time started = now_();
  if (const std::string relay_id = CurrentRelay(call.machine_id); !relay_id.empty()) {
    return SendThrough<Response>(relay_id, call, request,
                                 [=, this](absl::StatusOr<Response> relayed) {
                                   if (!IsUnanswered(relayed.status()))
                                     return done(std::move(relayed));
                                   direct(SecondTry(call, now_() - started), done);
                                 });
  }
  direct(call, [=, this](absl::StatusOr<Response> result) {
    const bool lost = IsUnanswered(result.status()) && !call.cancellation->cancelled();
    const std::string relay_id = lost ? ChooseRelay(call.machine_id) : "";
    if (relay_id.empty()) return done(std::move(result));
    SendThrough<Response>(relay_id, SecondTry(call, now_() - started), request,
                          [done, failure = result.status()](absl::StatusOr<Response> relayed) {
                            if (IsUnanswered(relayed.status())) return done(failure);
                            done(std::move(relayed));
                          });
  });
}

void RelayRouter::SendQuery(const Peers::Call& call, const v1::Query& query,
                            SendDirectly<v1::Answer> direct, Peers::Done<v1::Answer> done) {
  if (call.direct || query.has_ping()) return direct(call, std::move(done));
  v1::RelayRequest request;
  *request.mutable_query() = query;
  Route(call, request, std::move(direct), std::move(done));
}

void RelayRouter::Send(const Peers::Call& call, const v1::MachineCommand& command,
                       SendDirectly<v1::CommandResult> direct,
                       Peers::Done<v1::CommandResult> done) {
  if (call.direct) return direct(call, std::move(done));
  v1::RelayRequest request;
  *request.mutable_command() = command;
  Route(call, request, std::move(direct), std::move(done));
}

std::string RelayRouter::CurrentRelay(const std::string& machine_id) const {
  ActiveRelay relay;
  {
    const absl::MutexLock lock(&mutex_);
    const auto found = active_relays_.find(machine_id);
    if (found == active_relays_.end() || found->second.until < now_()) return "";
    relay = found->second;
  }
  const bool usable = mirror_.Read([&](const store::ClusterView& view) {
    return view.connected && view.IsLive(machine_id) && view.IsLive(relay.relay_id);
  });
  return usable ? relay.relay_id : "";
}

std::string RelayRouter::ChooseRelay(const std::string& machine_id) {
  std::vector<std::string> candidates;
  mirror_.Read([&](const store::ClusterView& view) {
    // Only a lease shows that the target is up and that some other machines can reach it.
    if (!view.connected || !view.IsLive(machine_id) || machine_id == machine_id_) return;
    for (const auto& [id, row] : view.live.rows) {
      if (id != machine_id && id != machine_id_) candidates.push_back(id);
    }
  });
  std::erase_if(candidates, [&](const std::string& id) { return !CurrentRelay(id).empty(); });
  // The target renews its lease with a voter, so it can reach at least that one.
  mirror_.Read([&](const store::ClusterView& view) {
    const auto votes = [&](const std::string& id) { return view.IsVoter(id); };
    if (std::ranges::count_if(candidates, votes) >= 2)
      std::erase_if(candidates, std::not_fn(votes));
  });
  const absl::MutexLock lock(&mutex_);
  return candidates.empty() ? "" : candidates[next_candidate_++ % candidates.size()];
}

void RelayRouter::RecordResult(const std::string& machine_id, const std::string& relay_id,
                               bool answered) {
  const absl::Time now = now_();
  const absl::MutexLock lock(&mutex_);
  std::erase_if(active_relays_, [&](const auto& entry) {
    return entry.second.until < now || (!answered && entry.first == machine_id);
  });
  if (answered) active_relays_.try_emplace(machine_id, ActiveRelay{relay_id, now + kRelayLifetime});
}

absl::StatusOr<v1::RelayResponse> ForwardRequest(Peers& peers, const v1::RelayRequest& request,
                                                 const Cancellation& cancellation) {
  const Peers::Call call = {request.machine_id(), FromProto(request.timeout()), &cancellation,
                            /*direct=*/true};
  v1::RelayResponse response;
  const auto ended = std::make_shared<Queue<absl::Status>>();
  if (request.has_command()) {
    peers.Send(call, request.command(), [&, ended](absl::StatusOr<v1::CommandResult> result) {
      if (result.ok()) *response.mutable_result() = *result;
      ended->Push(result.status());
    });
  } else {
    peers.SendQuery(call, request.query(), [&, ended](absl::StatusOr<v1::Answer> answer) {
      if (answer.ok()) *response.mutable_answer() = *answer;
      ended->Push(answer.status());
    });
  }
  const absl::Status status = ended->PopAll().front();
  if (IsUnanswered(status)) return status;
  *response.mutable_status() = ToProto(status);
  return response;
}

absl::Status ForwardImage(Peers& peers, const v1::ExportImageRequest& request,
                          absl::Duration timeout, const Cancellation& cancellation,
                          const std::function<absl::Status(absl::string_view)>& sink) {
  const auto forward = [&](const Peers::ByteSource& source) -> absl::Status {
    while (true) {
      UC_ASSIGN_OR_RETURN(const std::string piece, source());
      if (piece.empty()) return absl::OkStatus();
      UC_RETURN_IF_ERROR(sink(piece));
    }
  };
  return peers.ReadImage({request.relay_from(), timeout, &cancellation, /*direct=*/true}, request,
                         forward);
}

}  // namespace uc::peers
