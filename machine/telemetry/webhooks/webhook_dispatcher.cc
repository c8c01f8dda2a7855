#include "machine/telemetry/webhooks/webhook_dispatcher.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/telemetry/webhooks/webhooks.h"
#include "proto/convert.h"

namespace uc::webhooks {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Minutes(1);
constexpr absl::Duration kMaxDelay = absl::Minutes(1);
// How often the cursor is saved while it only skips events that the webhook does not want.
constexpr absl::Duration kIdleSaveInterval = absl::Minutes(1);

// Delivers the events of one webhook, in order, on one thread. A guarded write comes before every
// post, so a machine that has lost the lock, or whose webhook is gone, stops posting.
class WebhookSender {
 public:
  WebhookSender(const events::EventSources& sources, const WebhookDispatcher::Transport& transport,
                std::string name, std::vector<store::Transaction::Guard> guards)
      : sources_(sources),
        transport_(transport),
        name_(std::move(name)),
        guards_(std::move(guards)) {}

  // Delivers events until something fails. It may then be called again.
  absl::Status Run(const Cancellation& stopping) {
    UC_RETURN_IF_ERROR(sources_.mirror.Sync());
    sources_.mirror.Read([&](const store::ClusterView& view) {
      cluster_ = view.settings.Get("");
      webhook_ = view.webhooks.Get(name_).request();
      progress_ = view.webhook_progress.Get(name_);
      revision_ = view.webhook_progress.ModRevision(name_);
    });
    if (revision_ == 0) return absl::OkStatus();
    if (webhook_.style() == v1::WEBHOOK_STYLE_HEARTBEAT) return Beat(stopping);
    if (progress_.has_pending()) {
      UC_RETURN_IF_ERROR(DeliverPending(stopping));
      UC_RETURN_IF_ERROR(Save());
    }
    UC_ASSIGN_OR_RETURN(const events::Cursor start,
                        events::Cursor::Parse(progress_.cursor(), cluster_.id()));
    return events::MergeEvents(
        sources_,
        {.start = start,
         .selector = webhook_.selector(),
         .follow = true,
         .send = [&](const v1::EventBatch& batch) { return DeliverBatch(batch, stopping); }},
        stopping);
  }

 private:
  // The write before each post shows that the cluster has quorum.
  absl::Status Beat(const Cancellation& stopping) {
    do {
      v1::Event& beat = *progress_.mutable_pending();
      *beat.mutable_time() = ToProto(absl::Now());
      beat.set_id(absl::StrCat("heartbeat-", absl::ToUnixMicros(absl::Now())));
      UC_RETURN_IF_ERROR(DeliverPending(stopping));
      UC_RETURN_IF_ERROR(Save());
    } while (stopping.Sleep(kHeartbeatInterval));
    return absl::OkStatus();
  }

  absl::Status DeliverBatch(const v1::EventBatch& batch, const Cancellation& stopping) {
    for (const v1::Event& event : batch.events()) {
      if (!IsWorthPosting(webhook_, event)) continue;
      *progress_.mutable_pending() = event;
      progress_.set_cursor(event.cursor());
      UC_RETURN_IF_ERROR(DeliverPending(stopping));
    }
    if (batch.events().empty() && absl::Now() < saved_at_ + kIdleSaveInterval)
      return absl::OkStatus();
    progress_.set_cursor(batch.cursor());
    return Save();
  }

  // Posts the pending event until the receiver accepts it. The next Save records the success.
  absl::Status DeliverPending(const Cancellation& stopping) {
    while (progress_.pending().id() != last_accepted_id_) {
      UC_RETURN_IF_ERROR(Save());
      const absl::Status posted =
          Post(webhook_, progress_.pending(), cluster_, transport_.send, stopping);
      if (posted.ok()) {
        last_accepted_id_ = progress_.pending().id();
      } else {
        UC_RETURN_IF_ERROR(BackOff(posted, stopping));
      }
    }
    progress_.clear_pending();
    progress_.clear_failures();
    progress_.clear_error();
    progress_.set_delivered(progress_.delivered() + 1);
    *progress_.mutable_delivered_at() = ToProto(absl::Now());
    return absl::OkStatus();
  }

  absl::Status BackOff(const absl::Status& failure, const Cancellation& stopping) {
    if (stopping.cancelled()) return failure;
    LogIfError("posting to the webhook " + name_, failure);
    const absl::Duration delay =
        transport_.first_delay * (1 << std::min(progress_.failures(), 20U));
    progress_.set_failures(progress_.failures() + 1);
    progress_.set_error(std::string(failure.message()));
    UC_RETURN_IF_ERROR(Save());
    return stopping.Sleep(std::min(delay, kMaxDelay)) ? absl::OkStatus() : failure;
  }

  absl::Status Save() {
    const store::Key key = store::keys::kWebhookProgress + name_;
    store::Transaction write = {.guards = guards_,
                                .puts = {sources_.mirror.codec().Put(key, progress_)}};
    write.guards.push_back({key, store::Transaction::Guard::kChangedAt, revision_});
    UC_ASSIGN_OR_RETURN(revision_, sources_.mirror.store().Commit(write));
    saved_at_ = absl::Now();
    return absl::OkStatus();
  }

  const events::EventSources& sources_;
  const WebhookDispatcher::Transport& transport_;
  const std::string name_;
  const std::vector<store::Transaction::Guard> guards_;

  v1::ClusterSettings cluster_;
  v1::AddWebhookRequest webhook_;
  v1::WebhookProgress progress_;
  int64_t revision_ = 0;
  absl::Time saved_at_ = absl::InfinitePast();
  // The id of the last event that the receiver accepted. It prevents a second post if the success
  // could not be saved.
  std::string last_accepted_id_;
};

}  // namespace

WebhookDispatcher::WebhookDispatcher(const events::EventSources& sources, store::Session& session,
                                     Transport transport)
    : sources_(sources),
      session_(session),
      transport_(std::move(transport)),
      worker_(RetryOnFailure("taking over the webhooks",
                             [this](const Cancellation&) { return Reconcile(); })),
      subscription_(sources.mirror,
                    {store::keys::kWebhooks, store::keys::kLocks + kWebhookLock,
                     store::keys::kSettings, store::keys::kLive, store::keys::kEtcdMembers},
                    [this] { worker_.Wake(); }) {}

absl::Status WebhookDispatcher::Reconcile() {
  std::set<std::pair<std::string, int64_t>> webhooks;
  bool connected = false;
  int64_t locked_at = 0;
  sources_.mirror.Read([&](const store::ClusterView& view) {
    connected = view.connected;
    locked_at = view.locks.ModRevision(kWebhookLock);
    if (AreWebhooksOff(view) || !view.MayCoordinate(session_.machine_id())) return;
    for (const auto& [name, row] : view.webhooks.rows) webhooks.emplace(name, row.create_revision);
  });
  if (lock_ != nullptr && (webhooks.empty() || locked_at != lock_->guard().revision)) {
    senders_.clear();
    lock_ = nullptr;
  }
  if (lock_ == nullptr) {
    if (webhooks.empty() || !connected || locked_at != 0) return absl::OkStatus();
    auto lock = session_.TryLock(kWebhookLock);
    if (!lock.ok()) return absl::IsAlreadyExists(lock.status()) ? absl::OkStatus() : lock.status();
    lock_ = *std::move(lock);
  }

  std::erase_if(senders_, [&](const auto& entry) { return !webhooks.contains(entry.first); });
  for (const auto& webhook : webhooks) {
    if (senders_.contains(webhook)) continue;
    const auto& [name, added_at] = webhook;
    const store::Transaction::Guard exists = {store::keys::kWebhooks + name,
                                              store::Transaction::Guard::kCreatedAt, added_at};
    const auto sender = std::make_shared<WebhookSender>(sources_, transport_, name,
                                                        std::vector{lock_->guard(), exists});
    senders_.try_emplace(
        webhook,
        RetryOnFailure("delivering the webhook " + name, [sender](const Cancellation& stopping) {
          const absl::Status status = sender->Run(stopping);
          return stopping.cancelled() ? absl::OkStatus() : status;
        }));
  }
  return absl::OkStatus();
}

}  // namespace uc::webhooks
