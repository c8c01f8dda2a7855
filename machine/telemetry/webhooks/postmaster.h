#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/http/http.h"
#include "base/threads.h"
#include "machine/cluster/store/session.h"
#include "machine/telemetry/events/merge.h"

namespace uc {

// The post of an event, signed as at `now`.
HttpRequest SignedPost(const v1::AddWebhookRequest& hook, const v1::Event& event, absl::Time now);

// Delivers the webhooks, each on a thread of its own. Every machine has one; whichever gets the
// lock does the work, from where the store says that the last one had got to.
class Postmaster {
 public:
  struct Post {
    std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)> send;
    // It doubles with each failure, up to a minute.
    absl::Duration first_delay;
  };

  Postmaster(const EventSources& sources, Session& session,
             Post post = {SendHttp, absl::Milliseconds(500)});

 private:
  absl::Status Tend();

  const EventSources& sources_;
  Session& session_;
  const Post post_;

  // These two are the worker's own. Couriers go by name, and the revision that added it.
  std::unique_ptr<Session::Lock> lock_;
  std::map<std::pair<std::string, int64_t>, Worker> couriers_;

  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc
