// Makes the HTTP requests with which webhooks are told of events.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/http/http.h"
#include "uc/v1/event.pb.h"
#include "uc/v1/machine.pb.h"

namespace uc::webhooks {

using SendFunction = std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)>;

// Returns the HTTP request that posts an event, signed with the webhook's secret and the time
// `now`.
HttpRequest MakeSignedRequest(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                              absl::Time now);

// Returns whether a webhook that selects the event is to be told of it.
bool IsWorthPosting(const v1::AddWebhookRequest& webhook, const v1::Event& event);

// Returns the request in the webhook's style. A message for people names the cluster.
HttpRequest MakeRequest(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                        const v1::ClusterSettings& cluster, absl::Time now);

// Sends that request once, and fails unless the receiver accepts it.
absl::Status Post(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                  const v1::ClusterSettings& cluster, const SendFunction& send,
                  const Cancellation& cancellation);

}  // namespace uc::webhooks
