#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "machine/server/api/services.h"
#include "machine/telemetry/events/cluster_journal.h"
#include "machine/telemetry/events/merge.h"
#include "machine/telemetry/events/reporter.h"
#include "machine/telemetry/events/selection.h"
#include "machine/telemetry/webhooks/webhooks.h"
#include "uc/v1/event.grpc.pb.h"
#include "uc/v1/event_journal.grpc.pb.h"

namespace uc::api {
namespace {

constexpr int kMaxReaders = 128;
// A reader that has gone is noticed only when a write fails, so an idle stream gets empty batches.
constexpr absl::Duration kHeartbeat = absl::Seconds(5);

// Implements the service Events of event.proto, for clients.
class EventService final : public DaemonService<v1::Events::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status ReadEvents(grpc::ServerContext* context, const v1::ReadEventsRequest* request,
                          grpc::ServerWriter<v1::EventBatch>* writer) override {
    const absl::Cleanup leave = [this] { --readers_; };
    if (++readers_ > kMaxReaders) {
      return ToGrpc(absl::ResourceExhaustedError(
          absl::StrCat("this machine has ", kMaxReaders, " readers of events already")));
    }
    return ToGrpc(Read(*context, *request, *writer));
  }

  grpc::Status AddWebhook(grpc::ServerContext*, const v1::AddWebhookRequest* request,
                          v1::WebhookInfo* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::webhooks::AddWebhook(member.mirror(), *request, absl::Now());
    });
  }

  grpc::Status ListWebhooks(grpc::ServerContext*, const v1::ListWebhooksRequest*,
                            v1::ListWebhooksResponse* response) override {
    return RespondFromView(response, uc::webhooks::ListWebhooks);
  }

  grpc::Status RemoveWebhooks(grpc::ServerContext*, const v1::RemoveWebhooksRequest* request,
                              v1::ListWebhooksResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::webhooks::RemoveWebhooks(member.mirror(), *request);
    });
  }

  grpc::Status TestWebhook(grpc::ServerContext*, const v1::TestWebhookRequest* request,
                           v1::WebhookInfo* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return uc::webhooks::TestWebhook(member.mirror(), request->name(), member.closing());
    });
  }

 private:
  absl::Status Read(grpc::ServerContext& context, const v1::ReadEventsRequest& request,
                    grpc::ServerWriter<v1::EventBatch>& writer) {
    const absl::Time now = absl::Now();
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<daemon::Member> member, source().member());
    const Cancellation::Hook hook = CancelOnClosing(*member, context);
    const store::Mirror::WakeLock awake(member->mirror());
    if (member->mirror().Read([](const store::ClusterView& view) { return view.connected; }))
      member->event_recorder().CatchUp().IgnoreError();
    events::MergeOptions options;
    options.follow = request.follow();
    options.heartbeat = kHeartbeat;
    options.send = [&](const v1::EventBatch& batch) {
      return writer.Write(batch) ? absl::OkStatus() : absl::CancelledError("the reader has gone");
    };
    UC_RETURN_IF_ERROR(member->mirror().Read([&](const store::ClusterView& view) -> absl::Status {
      UC_ASSIGN_OR_RETURN(options.start, events::ResolveStart(view, request.since(), now));
      UC_ASSIGN_OR_RETURN(options.selector, events::ResolveSelector(view, request.selector()));
      return absl::OkStatus();
    }));
    return events::MergeEvents(member->event_sources(), options, member->closing());
  }

  std::atomic<int> readers_ = 0;
};

// Lets other daemons read this machine's journal. See event_journal.proto.
class EventPeerService final : public v1::EventPeer::Service {
 public:
  explicit EventPeerService(daemon::Member& member) : member_(member) {}

  grpc::Status ReadJournal(grpc::ServerContext* context, const v1::ReadJournalRequest* request,
                           v1::JournalPage* page) override {
    const absl::Status authorized = AuthorizePeer(member_, *context);
    if (!authorized.ok()) return ToGrpc(authorized);
    return control::Respond(member_.reporter().journal().Read(*request, member_.closing()), page);
  }

 private:
  daemon::Member& member_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeEventService(daemon::Daemon& daemon) {
  return std::make_unique<EventService>(daemon);
}

std::unique_ptr<grpc::Service> MakeEventPeerService(daemon::Member& member) {
  return std::make_unique<EventPeerService>(member);
}

}  // namespace uc::api
