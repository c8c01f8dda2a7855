// The cluster's events and webhooks: the calls of event.proto.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/client.h"
#include "uc/v1/event.pb.h"

namespace uc {

// Parses where to start reading. The text is a cursor, an age such as 90s, 1h30m or 7d, a Unix
// time, an RFC 3339 time, or a date with an optional time in `zone`.
absl::StatusOr<v1::EventStart> ParseEventStart(const std::string& text, absl::TimeZone zone);

// Reads and follows the events of a cluster. The class is thread-safe, and must not outlive the
// client.
class Events {
 public:
  struct Reader {
    // An error from this callback ends the reading, and Read returns the error.
    std::function<absl::Status(const v1::Event&)> on_event;
    // If set, this is called once for each outage, when a follower loses its connection.
    std::function<void(const absl::Status&)> on_outage;
  };

  explicit Events(Client& client) : transport_(TransportOf(client)) {}

  // If the connection breaks, Read resumes from its cursor on the next connection, so no event
  // arrives twice. Once a follower has had a response, it keeps trying until it is cancelled.
  absl::Status Read(v1::ReadEventsRequest request, const Reader& reader,
                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

// Manages the webhooks to which the cluster posts its events. The class is thread-safe, and must
// not outlive the client.
class Webhooks {
 public:
  explicit Webhooks(Client& client) : transport_(TransportOf(client)) {}

  // Makes a random secret for a webhook. Keep it, because the cluster never returns a secret.
  static std::string NewSecret();

  absl::StatusOr<v1::WebhookInfo> Add(const v1::AddWebhookRequest& request,
                                      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListWebhooksResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  absl::Status Remove(const std::vector<std::string>& names,
                      const Cancellation& cancellation = Cancellation::Never());
  // Has the cluster post a made-up problem, and fails unless the receiver accepts it.
  absl::StatusOr<v1::WebhookInfo> Test(const std::string& name,
                                       const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
