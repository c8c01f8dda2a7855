#include <random>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "client/client.h"
#include "resolver/resolver.h"
#include "resolver/validate.h"

namespace uc {
namespace {

constexpr char kMayGoOnPayload[] = "uc/rollout-may-go-on";
constexpr absl::Duration kReconnectPause = absl::Milliseconds(500);

class BroadcastImageSource : public ImageSource {
 public:
  BroadcastImageSource(Client& client, const Cancellation& cancellation)
      : client_(client), cancellation_(cancellation) {}

  absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override {
    return client_.Broadcast(request, on_reply, cancellation_);
  }

 private:
  Client& client_;
  const Cancellation& cancellation_;
};

v1::DeployRequest MakeRequest(const PlannedDeploy& planned) {
  v1::DeployRequest request;
  *request.mutable_deployment() = planned.deployment;
  request.set_plan_hash(planned.plan.hash());
  request.set_idempotency_key(RandomId());
  return request;
}

// What a client knows of a rollout from its calls so far.
struct Sighting {
  int requests_sent = 0;
  std::optional<uint64_t> started_revision;
  std::optional<v1::Outcome> outcome;
};

// Whether the error is the daemon's word that no rollout began.
bool IsRefusal(const absl::Status& status, const Sighting& seen) {
  if (seen.started_revision) return false;
  if (seen.requests_sent == 0) return true;
  // A repeated request would have followed its rollout, not planned again.
  if (absl::IsAborted(status)) return true;
  return seen.requests_sent == 1 && !absl::IsUnavailable(status) && !absl::IsCancelled(status);
}

absl::Status LostSight(const absl::Status& cause, const Sighting& seen) {
  const std::string standing =
      seen.started_revision
          ? absl::StrCat("The rollout of revision ", *seen.started_revision, " goes on")
          : "The rollout may have started, and if so it goes on";
  absl::Status status(cause.code(), absl::StrCat(cause.message(), "\n", standing,
                                                 " without this client. See how it stands: uc ls"));
  status.SetPayload(kMayGoOnPayload, absl::Cord());
  return status;
}

}  // namespace

absl::StatusOr<PlannedDeploy> Client::Plan(const v1::Deployment& deployment,
                                           const PlanOptions& options,
                                           const Cancellation& cancellation) {
  // A fault in the input is worth hearing of before, and without, a connection.
  UC_RETURN_IF_ERROR(ValidateProjectName(deployment.project()));
  for (const v1::ServiceSpec& spec : deployment.services()) UC_RETURN_IF_ERROR(ValidateSpec(spec));

  BroadcastImageSource images(*this, cancellation);
  ResolveOptions resolve = {.images = &images,
                            .pull = options.pull,
                            .seed = options.seed.value_or(std::random_device()())};
  while (true) {
    UC_ASSIGN_OR_RETURN(resolve.context, GetResolveContext(deployment.project(), cancellation));
    UC_ASSIGN_OR_RETURN(Resolution resolution, Resolve(deployment, resolve));
    UC_ASSIGN_OR_RETURN(v1::Plan plan, MakePlan(resolution.deployment, cancellation));
    plan.mutable_notices()->Add(resolution.notices.begin(), resolution.notices.end());
    PlannedDeploy planned = {.deployment = std::move(resolution.deployment),
                             .plan = std::move(plan)};
    if (planned.plan.open_rollout() == 0 || !options.wait) return planned;

    // With no hash this can start nothing. That rollout may change the pins, so all is done again.
    if (options.on_waiting) options.on_waiting(planned.plan.open_rollout());
    const absl::Status waited = StreamDeploy(
        MakeRequest(planned), [] {}, [](const v1::DeployEvent&) {}, cancellation);
    if (!absl::IsAborted(waited)) UC_RETURN_IF_ERROR(waited);
  }
}

absl::StatusOr<v1::Outcome> Client::Deploy(const PlannedDeploy& planned, const OnEvent& on_event,
                                           const Cancellation& cancellation) {
  const v1::DeployRequest request = MakeRequest(planned);

  Sighting seen;
  const auto on_sending = [&] { ++seen.requests_sent; };
  const auto observe = [&](const v1::DeployEvent& event) {
    if (event.has_started()) seen.started_revision = event.started().revision();
    if (event.has_outcome()) seen.outcome = event.outcome();
    if (on_event) on_event(event);
  };
  std::optional<absl::Time> give_up;
  while (true) {
    const absl::Time began = absl::Now();
    const int sent_before = seen.requests_sent;
    absl::Status status = StreamDeploy(request, on_sending, observe, cancellation);
    if (seen.outcome) return *std::move(seen.outcome);
    if (IsRefusal(status, seen)) return status;

    const bool held_up =
        seen.requests_sent > sent_before && absl::Now() - began > reconnect_window_;
    if (!give_up || held_up) give_up = absl::Now() + reconnect_window_;
    if (!absl::IsUnavailable(status) || absl::Now() >= *give_up) return LostSight(status, seen);
    if (!cancellation.Sleep(kReconnectPause)) {
      return LostSight(absl::CancelledError("interrupted"), seen);
    }
  }
}

bool RolloutMayGoOn(const absl::Status& status) {
  return status.GetPayload(kMayGoOnPayload).has_value();
}

}  // namespace uc
