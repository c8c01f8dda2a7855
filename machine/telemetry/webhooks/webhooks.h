// Adds, lists and removes the webhooks that the store keeps.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::webhooks {

// The machine that holds this lock delivers all the webhooks.
inline constexpr char kWebhookLock[] = ".webhooks";

// Returns whether the cluster's policy has turned the webhooks off, as a restore does.
inline bool AreWebhooksOff(const store::ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return policy.has_webhooks() && !policy.webhooks();
}

// These functions implement the calls of the same names in event.proto. No error repeats a URL,
// because a URL may hold a secret.
absl::StatusOr<v1::WebhookInfo> AddWebhook(const store::Mirror& mirror,
                                           const v1::AddWebhookRequest& request, absl::Time now);
v1::ListWebhooksResponse ListWebhooks(const store::ClusterView& view);
absl::StatusOr<v1::ListWebhooksResponse> RemoveWebhooks(const store::Mirror& mirror,
                                                        const v1::RemoveWebhooksRequest& request);
absl::StatusOr<v1::WebhookInfo> TestWebhook(const store::Mirror& mirror, const std::string& name,
                                            const Cancellation& cancellation);

}  // namespace uc::webhooks
