#include "client/events.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "client/transport/calls.h"
#include "proto/convert.h"
#include "resolver/quote.h"
#include "uc/v1/event.grpc.pb.h"

namespace uc {
namespace {

using EventsStub = v1::Events::Stub;

// Protobuf has no times after the end of the year 9999.
constexpr absl::Duration kMaxSpan = absl::Seconds(253402300799);

// The text must begin with a digit, because Abseil also accepts signs and "inf".
bool ParseSpan(const std::string& text, absl::Duration& span) {
  return absl::ascii_isdigit(text.front()) && absl::ParseDuration(text, &span) && span <= kMaxSpan;
}

}  // namespace

absl::StatusOr<v1::EventStart> ParseEventStart(const std::string& text, absl::TimeZone zone) {
  if (text.empty()) return absl::InvalidArgumentError("the value is empty");
  v1::EventStart start;
  absl::Duration span;
  const size_t number = std::min(text.find_first_not_of("0123456789."), text.size());
  if (text.size() > 1 && text[0] == 'c' && absl::ascii_isdigit(text[1]) &&
      std::ranges::all_of(text, absl::ascii_isgraph)) {
    start.set_cursor(text);
  } else if (number == text.size()) {
    if (ParseSpan(text + "s", span)) *start.mutable_time() = ToProto(absl::UnixEpoch() + span);
  } else if (text.substr(number) == "d") {
    if (ParseSpan(text.substr(0, number) + "h", span) && span * 24 <= kMaxSpan)
      *start.mutable_age() = ToProto(span * 24);
  } else if (ParseSpan(text, span)) {
    *start.mutable_age() = ToProto(span);
  } else if (number == 4) {
    for (const char* format : {absl::RFC3339_full, "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S",
                               "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
      if (absl::Time time; absl::ParseTime(format, text, zone, &time, nullptr))
        *start.mutable_time() = ToProto(time);
    }
  }
  if (start.start_case() != v1::EventStart::START_NOT_SET) return start;
  return absl::InvalidArgumentError(absl::StrCat(QuoteInput(text),
                                                 " is not a cursor, or a time such as 10m, 2d, "
                                                 "2026-03-01, 2026-03-01T12:00:00Z or 1772366400"));
}

absl::Status Events::Read(v1::ReadEventsRequest request, const Reader& reader,
                          const Cancellation& cancellation) {
  const auto on_batch = [&](const v1::EventBatch& batch) {
    for (const v1::Event& event : batch.events()) UC_RETURN_IF_ERROR(reader.on_event(event));
    request.mutable_since()->set_cursor(batch.cursor());
    return absl::OkStatus();
  };
  const auto on_outage = [&](const absl::Status& cause) {
    if (reader.on_outage) reader.on_outage(cause);
    return absl::OkStatus();
  };
  return ReadResuming(transport_, &EventsStub::ReadEvents, request, on_batch, on_outage,
                      LateErrors::kOutage, cancellation);
}

std::string Webhooks::NewSecret() { return RandomId() + RandomId(); }

absl::StatusOr<v1::WebhookInfo> Webhooks::Add(const v1::AddWebhookRequest& request,
                                              const Cancellation& cancellation) {
  return Call(transport_, &EventsStub::AddWebhook, request, cancellation);
}

absl::StatusOr<v1::ListWebhooksResponse> Webhooks::List(const Cancellation& cancellation) {
  return Call(transport_, &EventsStub::ListWebhooks, v1::ListWebhooksRequest(), cancellation);
}

absl::Status Webhooks::Remove(const std::vector<std::string>& names,
                              const Cancellation& cancellation) {
  v1::RemoveWebhooksRequest request;
  request.mutable_names()->Add(names.begin(), names.end());
  return Call(transport_, &EventsStub::RemoveWebhooks, request, cancellation).status();
}

absl::StatusOr<v1::WebhookInfo> Webhooks::Test(const std::string& name,
                                               const Cancellation& cancellation) {
  v1::TestWebhookRequest request;
  request.set_name(name);
  return Call(transport_, &EventsStub::TestWebhook, request, cancellation);
}

}  // namespace uc
