// Delivers the stream of events to the webhooks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/threads.h"
#include "machine/cluster/store/session.h"
#include "machine/telemetry/events/merge.h"
#include "machine/telemetry/webhooks/posts.h"

namespace uc::webhooks {

// Delivers the webhooks, each on a thread of its own. Every machine runs a dispatcher, and the one
// that gets the lock does the work, from the progress that its predecessor saved in the store. The
// sources and the session must outlive the dispatcher.
class WebhookDispatcher {
 public:
  // Says how posts are sent and retried.
  struct Transport {
    SendFunction send;
    // The delay before the first retry. It doubles with each failure, up to a minute.
    absl::Duration first_delay;
  };

  WebhookDispatcher(const events::EventSources& sources, store::Session& session,
                    Transport transport = {SendHttp, absl::Milliseconds(500)});

 private:
  absl::Status Reconcile();

  const events::EventSources& sources_;
  store::Session& session_;
  const Transport transport_;

  // Only the worker's thread uses `lock_` and `senders_`.
  std::unique_ptr<store::Session::Lock> lock_;
  // The senders' threads, by the webhook's name and the store revision that added the webhook.
  std::map<std::pair<std::string, int64_t>, Worker> senders_;

  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::webhooks
