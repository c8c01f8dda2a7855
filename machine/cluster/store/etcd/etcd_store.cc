#include "machine/cluster/store/etcd/etcd_store.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/cluster/store/etcd/connection.h"
#include "machine/cluster/store/etcd/lease_stream.h"
#include "machine/cluster/store/etcd/pager.h"
#include "machine/host/process/priority.h"

namespace uc::store {
namespace {

namespace pb = etcdserverpb;

// Returns etcd's special key "\0", which is the lowest key and, as the end of a range, means no
// end.
const std::string& Unbounded() {
  static const auto& key = *new std::string(1, '\0');
  return key;
}

// The timeout allows for a slow link. The channel's keepalive detects a dead member sooner.
constexpr absl::Duration kPageTimeout = absl::Seconds(30);
// A large write gets more time, or it would be sent again while its first copy is still under way.
constexpr absl::Duration kTimePerMegabyte = absl::Seconds(1);

// Moves the value out of `kv`.
StoreEntry ToEntry(pb::KeyValue& kv) {
  return {.key = kv.key(),
          .value = std::move(*kv.mutable_value()),
          .create_revision = kv.create_revision(),
          .mod_revision = kv.mod_revision()};
}

void TakeChanges(pb::WatchResponse& response, std::vector<StoreEntry>& changes) {
  for (auto& event : *response.mutable_events()) {
    changes.push_back(ToEntry(*event.mutable_kv()));
    if (event.type() == pb::WatchResponse::Event::DELETE) changes.back().value.reset();
  }
}

pb::RangeRequest ToRequest(const Pager::Page& page, int64_t revision) {
  pb::RangeRequest request;
  request.set_key(page.first_key);
  request.set_range_end(page.end_key.empty() ? Unbounded() : page.end_key);
  request.set_limit(page.limit);
  request.set_revision(revision);
  return request;
}

pb::TxnRequest ToRequest(const Transaction& transaction) {
  pb::TxnRequest request;
  for (const Transaction::Guard& guard : transaction.guards) {
    pb::Compare& compare = *request.add_compare();
    compare.set_key(guard.key);
    if (guard.kind == Transaction::Guard::kCreatedAt) {
      compare.set_target(pb::Compare::CREATE);
      compare.set_create_revision(guard.revision);
    } else {
      compare.set_target(pb::Compare::MOD);
      compare.set_mod_revision(guard.revision);
    }
  }
  for (const Transaction::Put& put : transaction.puts) {
    pb::Operation::Put& operation = *request.add_success()->mutable_put();
    operation.set_key(put.key);
    operation.set_value(put.value);
    operation.set_lease(put.lease);
  }
  for (const Transaction::Delete& deletion : transaction.deletes) {
    pb::Operation::DeleteRange& operation = *request.add_success()->mutable_delete_range();
    operation.set_key(deletion.key);
    if (deletion.prefix) operation.set_range_end(deletion.key + "\xff");
  }
  return request;
}

template <typename Message, typename Id>
Message WithId(Id id) {
  Message message;
  message.set_id(id);
  return message;
}

}  // namespace

EtcdStore::EtcdStore(tls::Credentials credentials, const std::string& epoch_id)
    : connection_(
          std::make_unique<EtcdConnection>(std::move(credentials), tls::StoreTlsName(epoch_id))) {}

EtcdStore::~EtcdStore() = default;

void EtcdStore::SetAddresses(std::vector<std::string> addresses) {
  connection_->SetAddresses(std::move(addresses));
}

void EtcdStore::Close() { connection_->Close(); }

absl::StatusOr<Store::Listing> EtcdStore::List() {
  Listing listing;
  // This short call also finds a member that answers.
  UC_ASSIGN_OR_RETURN(listing.revision, Revision());
  for (Pager pager; !pager.done();) {
    absl::StatusOr<pb::RangeResponse> page = connection_->Call(
        &pb::KV::Stub::Range, ToRequest(pager.Next(), listing.revision), kPageTimeout);
    if (absl::IsResourceExhausted(page.status()) && pager.Shrink()) continue;
    UC_RETURN_IF_ERROR(page.status());
    size_t largest = 0;
    for (pb::KeyValue& kv : *page->mutable_kvs()) {
      largest = std::max(largest, kv.value().size());
      listing.entries.push_back(ToEntry(kv));
    }
    pager.Advance(page->kvs().empty() ? "" : listing.entries.back().key, largest, page->more());
  }
  return listing;
}

absl::StatusOr<int64_t> EtcdStore::Revision() {
  pb::RangeRequest request;
  request.set_key(Unbounded());
  request.set_count_only(true);
  UC_ASSIGN_OR_RETURN(const auto response, connection_->Call(&pb::KV::Stub::Range, request));
  return response.header().revision();
}

absl::StatusOr<int64_t> EtcdStore::Commit(const Transaction& transaction) {
  const pb::TxnRequest request = ToRequest(transaction);
  const absl::Duration allowance = kTimePerMegabyte * request.ByteSizeLong() / (1 << 20);
  UC_ASSIGN_OR_RETURN(const auto response,
                      connection_->Call(&pb::KV::Stub::Txn, request, allowance));
  if (!response.succeeded()) return absl::AbortedError("the cluster changed at the same moment");
  return response.header().revision();
}

absl::Status EtcdStore::Watch(int64_t revision, const std::vector<std::string>& prefixes,
                              absl::Duration duration, const Watcher& watcher,
                              const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto endpoint, connection_->Current());
  grpc::ClientContext context;
  EtcdConnection::Prepare(context, duration);
  const Cancellation::Hook on_cancel(cancellation, [&] { context.TryCancel(); });
  const Cancellation::Hook on_abandon(endpoint->abandoned, [&] { context.TryCancel(); });
  const auto stream = pb::Watch::NewStub(endpoint->channel)->Watch(&context);

  const auto watch_range = [&](const std::string& first, const std::string& end) {
    pb::WatchRequest request;
    request.mutable_create()->set_key(first);
    request.mutable_create()->set_range_end(end);
    request.mutable_create()->set_start_revision(revision + 1);
    request.mutable_create()->set_fragment(true);
    stream->Write(request);
  };
  if (prefixes.empty()) watch_range(Unbounded(), Unbounded());
  for (const std::string& prefix : prefixes) watch_range(prefix, prefix + "\xff");

  absl::Status status;
  pb::WatchResponse response;
  std::vector<StoreEntry> changes;
  while (status.ok() && stream->Read(&response)) {
    if (response.canceled()) {
      status = absl::OutOfRangeError("the store no longer keeps those changes");
    } else if (response.created() || !response.events().empty()) {
      TakeChanges(response, changes);
      // A fragment may end in the middle of a revision.
      if (!response.fragment()) status = watcher(std::exchange(changes, {}));
    }
  }
  if (!status.ok()) context.TryCancel();
  const grpc::Status ending = stream->Finish();
  UC_RETURN_IF_ERROR(status);
  if (cancellation.cancelled()) return absl::CancelledError("cancelled");
  // etcd knows the deadline too. If etcd sees the deadline pass first, it ends the stream without
  // an error.
  if (ending.error_code() == grpc::DEADLINE_EXCEEDED ||
      absl::Now() >= absl::FromChrono(context.deadline())) {
    return absl::DeadlineExceededError("the watch's time is up");
  }
  connection_->Abandon(endpoint);
  return absl::UnavailableError("the cluster's store does not answer");
}

absl::StatusOr<int64_t> EtcdStore::GrantLease(absl::Duration lifetime) {
  pb::LeaseGrantRequest request;
  request.set_ttl(absl::ToInt64Seconds(lifetime));
  UC_ASSIGN_OR_RETURN(const auto lease, connection_->Call(&pb::Lease::Stub::LeaseGrant, request));
  return lease.id();
}

absl::Status EtcdStore::RenewLease(int64_t lease) {
  // The caller is the thread that does nothing else.
  process::RaiseThreadPriority();
  pb::LeaseState state;
  const absl::MutexLock lock(&lease_mutex_);
  UC_RETURN_IF_ERROR(connection_->Call(
      [&](const auto& channel, grpc::ClientContext& context) ABSL_NO_THREAD_SAFETY_ANALYSIS {
        if (lease_stream_ == nullptr || lease_stream_->channel() != channel)
          lease_stream_ = std::make_unique<LeaseStream>(channel);
        if (lease_stream_->Renew(lease, context.deadline(), state)) return grpc::Status::OK;
        lease_stream_ = nullptr;
        const bool late = absl::Now() >= absl::FromChrono(context.deadline());
        return grpc::Status(late ? grpc::DEADLINE_EXCEEDED : grpc::UNAVAILABLE, "no answer");
      }));
  return state.ttl() > 0 ? absl::OkStatus() : absl::NotFoundError("the lease has expired");
}

absl::Status EtcdStore::RevokeLease(int64_t lease) {
  return connection_->Call(&pb::Lease::Stub::LeaseRevoke, WithId<pb::LeaseId>(lease)).status();
}

absl::StatusOr<std::vector<EtcdStore::Member>> EtcdStore::Members() {
  // A member lists only the changes that it has applied. A consistent read makes it catch up first.
  UC_RETURN_IF_ERROR(Revision().status());
  UC_ASSIGN_OR_RETURN(const auto response,
                      connection_->Call(&pb::Cluster::Stub::MemberList, pb::Nothing()));
  std::vector<Member> members;
  for (const pb::Member& member : response.members()) {
    members.push_back({.id = member.id(),
                       .peer_url = member.peer_urls().empty() ? "" : member.peer_urls(0),
                       .learner = member.is_learner(),
                       .started = !member.name().empty()});
  }
  return members;
}

absl::Status EtcdStore::AddLearner(const std::string& peer_url) {
  pb::MemberAddRequest request;
  request.add_peer_urls(peer_url);
  request.set_is_learner(true);
  return connection_->Call(&pb::Cluster::Stub::MemberAdd, request).status();
}

absl::Status EtcdStore::Promote(uint64_t member_id) {
  return connection_->Call(&pb::Cluster::Stub::MemberPromote, WithId<pb::MemberId>(member_id))
      .status();
}

absl::Status EtcdStore::RemoveMember(uint64_t member_id) {
  const absl::Status status =
      connection_->Call(&pb::Cluster::Stub::MemberRemove, WithId<pb::MemberId>(member_id)).status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::StatusOr<EtcdStore::Health> EtcdStore::Inspect(const std::string& address) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(2)));
  pb::StatusResponse response;
  UC_RETURN_IF_ERROR(FromGrpc(
      pb::Maintenance::NewStub(connection_->ChannelTo(address))->Status(&context, {}, &response)));
  return Health{.member_id = response.header().member_id(),
                .leader_id = response.leader(),
                .file_bytes = response.db_size(),
                .used_bytes = response.db_size_in_use()};
}

absl::Status EtcdStore::Defragment(const std::string& address) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Minutes(1)));
  pb::Nothing response;
  return FromGrpc(pb::Maintenance::NewStub(connection_->ChannelTo(address))
                      ->Defragment(&context, {}, &response));
}

absl::Status EtcdStore::ClearSpaceAlarm(uint64_t member_id) {
  pb::AlarmRequest request;
  request.set_action(pb::AlarmRequest::DEACTIVATE);
  request.set_member_id(member_id);
  request.set_alarm(pb::NOSPACE);
  return connection_->Call(&pb::Maintenance::Stub::Alarm, request).status();
}

}  // namespace uc::store
