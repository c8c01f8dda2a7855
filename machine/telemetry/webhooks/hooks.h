// The webhooks that the store keeps.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

// Ids in ClusterView::webhooks, before a webhook's name.
inline constexpr char kHookIds[] = "hook/";              // WebhookRecord
inline constexpr char kHookProgressIds[] = "progress/";  // WebhookProgress
// Its holder delivers.
inline constexpr char kWebhookLock[] = ".webhooks";

// Whether the cluster's policy has turned them off, as a restore does.
inline bool AreWebhooksOff(const ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return policy.has_webhooks() && !policy.webhooks();
}

// As the calls of the same names in event.proto. No error repeats a URL, which may hold a secret.
absl::StatusOr<v1::WebhookInfo> AddWebhook(const Mirror& mirror,
                                           const v1::AddWebhookRequest& request, absl::Time now);
v1::ListWebhooksResponse ListWebhooks(const ClusterView& view);
absl::StatusOr<v1::ListWebhooksResponse> RemoveWebhooks(const Mirror& mirror,
                                                        const v1::RemoveWebhooksRequest& request);

}  // namespace uc
