// The calls of event.proto.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/client.h"
#include "uc/v1/event.pb.h"

namespace uc {

// Reads a cursor; an age, as 90s, 1h30m or 7d; Unix time; RFC 3339; or a date, or a date and a
// time, in `zone`.
absl::StatusOr<v1::EventStart> ParseEventStart(const std::string& text, absl::TimeZone zone);

// Thread-safe. It must not outlive the client.
class Events {
 public:
  struct Reader {
    // An error ends the reading, and is returned.
    std::function<absl::Status(const v1::Event&)> on_event;
    // If set, it is told when a follower has lost its connection, once for each outage.
    std::function<void(const absl::Status&)> on_outage;
  };

  explicit Events(Client& client) : links_(LinksOf(client)) {}

  // When its connection breaks it goes on from its cursor through the next, so no event comes
  // twice. A follower that has once been served keeps trying until it is cancelled.
  absl::Status Read(v1::ReadEventsRequest request, const Reader& reader,
                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

// Thread-safe. It must not outlive the client.
class Webhooks {
 public:
  explicit Webhooks(Client& client) : links_(LinksOf(client)) {}

  // The cluster never gives a secret back.
  static std::string NewSecret();

  absl::StatusOr<v1::WebhookInfo> Add(const v1::AddWebhookRequest& request,
                                      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListWebhooksResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  absl::Status Remove(const std::vector<std::string>& names,
                      const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
