#include <algorithm>
#include <random>
#include <type_traits>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "client/client.h"
#include "client/deploy/cluster_images.h"
#include "client/deploy/event_filter.h"
#include "client/transport/calls.h"
#include "proto/project_files.h"
#include "resolver/pinning.h"
#include "resolver/resolver.h"
#include "resolver/validate.h"
#include "uc/v1/cluster.grpc.pb.h"

namespace uc {
namespace {

constexpr char kMayGoOnPayload[] = "uc/rollout-may-go-on";
constexpr absl::Duration kReconnectPause = absl::Milliseconds(500);

v1::DeployRequest MakeRequest(const PlannedDeploy& planned) {
  v1::DeployRequest request;
  *request.mutable_deployment() = planned.deployment;
  request.set_plan_hash(planned.plan.hash());
  request.set_idempotency_key(RandomId());
  return request;
}

absl::Status CheckHasListings(const v1::Plan& plan) {
  if (plan.missing_listings().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the deployment has a large local path, which only Projects::Deploy can push");
}

// What the client knows about a rollout from its calls so far.
struct FollowedRollout {
  int requests_sent = 0;
  // The revision is zero until the rollout has started.
  uint64_t revision = 0;
};

// Returns true if the error proves that no rollout began.
bool IsRefusal(const absl::Status& status, const FollowedRollout& seen) {
  if (seen.revision != 0) return false;
  if (seen.requests_sent == 0) return true;
  // If an earlier request had started the rollout, the daemon would have attached to it.
  if (absl::IsAborted(status)) return true;
  return seen.requests_sent == 1 && !IsTransient(status) && !absl::IsCancelled(status);
}

using WantsMore = std::function<bool(const v1::DeployEvent&)>;

auto OpenEvents(v1::Cluster::Stub& stub, CallContext& call, const v1::DeployRequest& request) {
  return stub.Deploy(&call.context, request);
}

auto OpenEvents(v1::Cluster::Stub& stub, CallContext& call, const v1::RolloutName& request) {
  return stub.AttachRollout(&call.context, request);
}

// Makes one streaming call, and repeats it on each connection while it is Unavailable. Before each
// attempt it calls `on_sending`, and reads `request` again.
template <typename Request>
absl::Status StreamEvents(Transport& transport, const Request& request,
                          const std::function<void()>& on_sending, const WantsMore& on_event,
                          const Cancellation& cancellation) {
  bool ended = false;
  const auto until_end = [&](const v1::DeployEvent& event) {
    ended = !on_event(event) || event.has_outcome();
    return !ended;
  };
  const auto attempt = [&](const Channel& channel) {
    on_sending();
    // The call has no deadline, because the daemon gives each step of the rollout its own.
    CallContext call(absl::InfiniteDuration(), cancellation);
    v1::Cluster::Stub stub(channel);
    absl::Status status = ReadStream(call.context, *OpenEvents(stub, call, request), until_end);
    // A daemon that shuts down may cancel its calls, or just end them.
    if (!ended && (status.ok() || absl::IsCancelled(status)))
      return absl::UnavailableError("the daemon ended the call");
    return status;
  };
  return transport.TryEach(attempt, cancellation);
}

// Calls StreamEvents again after each break, until the rollout ends or `on_event` returns false.
template <typename Request>
absl::Status Follow(Transport& transport, absl::Duration reconnect_window,
                    const std::string& project, const Request& request, const WantsMore& on_event,
                    const Cancellation& cancellation) {
  FollowedRollout seen;
  EventFilter filter;
  const auto on_sending = [&] { ++seen.requests_sent; };
  const auto observe = [&](const v1::DeployEvent& event) {
    if (event.has_started()) seen.revision = event.started().revision();
    const std::optional<v1::DeployEvent> fresh = filter.Pass(event);
    return !fresh || on_event(*fresh);
  };
  std::optional<absl::Time> give_up;
  while (true) {
    const absl::Time began = absl::Now();
    const int sent_before = seen.requests_sent;
    absl::Status status = StreamEvents(transport, request, on_sending, observe, cancellation);
    if (status.ok() || IsRefusal(status, seen)) return status;
    // A failed attempt to attach cannot have started a rollout.
    if (std::is_same_v<Request, v1::RolloutName> && seen.revision == 0) return status;

    const v1::RolloutName rollout = NameRollout(project, seen.revision);
    const bool held_up = seen.requests_sent > sent_before && absl::Now() - began > reconnect_window;
    if (!give_up || held_up) give_up = absl::Now() + reconnect_window;
    // After a timeout, only repeating the request with the same key reveals whether a rollout
    // began.
    const bool repeats = seen.revision == 0 ? IsTransient(status) : absl::IsUnavailable(status);
    if (!repeats || absl::Now() >= *give_up) return LostSightOf(rollout, status);
    if (!cancellation.Sleep(kReconnectPause)) {
      return LostSightOf(rollout, absl::CancelledError("interrupted"));
    }
  }
}

// A plan takes long if it compares a large local path with its volume, as a rollback's may too.
absl::Duration PlanTimeout(const v1::Deployment& deployment) {
  const auto has_blobs = [](const v1::ServiceSpec& spec) { return !BlobsOf(spec).empty(); };
  return deployment.has_reversion() || std::ranges::any_of(deployment.services(), has_blobs)
             ? absl::Minutes(5)
             : kCallTimeout;
}

}  // namespace

absl::StatusOr<PlannedDeploy> Client::Plan(const v1::Deployment& deployment,
                                           const PlanOptions& options,
                                           const Cancellation& cancellation) {
  // Faults in the input are reported first, even if no machine can be reached.
  UC_RETURN_IF_ERROR(ValidateProjectName(deployment.project()));
  for (const v1::ServiceSpec& spec : deployment.services()) UC_RETURN_IF_ERROR(ValidateSpec(spec));

  ClusterImages images(*this, options.docker_config, cancellation);
  ResolveOptions resolve = {.images = &images,
                            .pull = options.pull,
                            .seed = options.seed.value_or(std::random_device()())};
  while (true) {
    UC_ASSIGN_OR_RETURN(resolve.context,
                        GetResolveContext(*this, deployment.project(), cancellation));
    v1::Deployment inspected = deployment;
    UC_RETURN_IF_ERROR(InspectPinnedImages(inspected, resolve.context, images));
    UC_ASSIGN_OR_RETURN(Resolution resolution, Resolve(std::move(inspected), resolve));
    v1::MakePlanRequest request;
    request.set_show_values(options.show_values);
    *request.mutable_deployment() = resolution.deployment;
    UC_ASSIGN_OR_RETURN(v1::Plan plan, Call(*transport_, &v1::Cluster::Stub::MakePlan, request,
                                            cancellation, PlanTimeout(deployment)));
    plan.mutable_notices()->Add(resolution.notices.begin(), resolution.notices.end());
    images.TryLoginsFor(plan);
    PlannedDeploy planned = {.deployment = std::move(resolution.deployment),
                             .plan = std::move(plan),
                             .logins = images.logins()};
    for (const v1::Login& login : planned.logins) {
      if (planned.plan.steps().empty()) break;
      *planned.plan.add_notices() = LoginNotice(login);
    }
    if (planned.plan.open_rollout() == 0 || !options.wait) return planned;

    // The plan has no hash, so this request only waits, and starts nothing. The open rollout may
    // change the pins, so the deployment is then resolved again.
    if (options.on_waiting) options.on_waiting(planned.plan.open_rollout());
    const absl::Status waited = StreamEvents(
        *transport_, MakeRequest(planned), [] {}, [](const v1::DeployEvent&) { return true; },
        cancellation);
    if (!absl::IsAborted(waited)) UC_RETURN_IF_ERROR(waited);
  }
}

absl::StatusOr<v1::Deployment> Client::Pin(const v1::Deployment& deployment,
                                           const std::string& docker_config,
                                           const Cancellation& cancellation) {
  ClusterImages images(*this, docker_config, cancellation);
  ResolveOptions resolve = {.images = &images};
  UC_ASSIGN_OR_RETURN(resolve.context,
                      GetResolveContext(*this, deployment.project(), cancellation));
  UC_ASSIGN_OR_RETURN(Resolution resolution, Resolve(deployment, resolve));
  return std::move(resolution.deployment);
}

absl::StatusOr<v1::Outcome> Client::Deploy(const PlannedDeploy& planned, const OnEvent& on_event,
                                           const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(CheckHasListings(planned.plan));
  UC_RETURN_IF_ERROR(SaveLogins(planned.logins, cancellation));
  v1::Outcome outcome;
  const auto observe = [&](const v1::DeployEvent& event) {
    if (event.has_outcome()) outcome = event.outcome();
    if (on_event) on_event(event);
    return true;
  };
  UC_RETURN_IF_ERROR(Follow(*transport_, reconnect_window_, planned.deployment.project(),
                            MakeRequest(planned), observe, cancellation));
  return outcome;
}

absl::StatusOr<v1::RolloutName> Client::DeployDetached(const PlannedDeploy& planned,
                                                       const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(CheckHasListings(planned.plan));
  UC_RETURN_IF_ERROR(SaveLogins(planned.logins, cancellation));
  v1::RolloutName rollout = NameRollout(planned.deployment.project());
  const auto until_started = [&](const v1::DeployEvent& event) {
    if (event.has_started()) rollout.set_revision(event.started().revision());
    if (event.has_outcome()) rollout.set_revision(event.outcome().revision());
    return !event.has_started();
  };
  UC_RETURN_IF_ERROR(Follow(*transport_, reconnect_window_, planned.deployment.project(),
                            MakeRequest(planned), until_started, cancellation));
  return rollout;
}

absl::StatusOr<v1::Outcome> Client::AttachRollout(const v1::RolloutName& rollout,
                                                  const OnEvent& on_event,
                                                  const Cancellation& cancellation) {
  v1::RolloutName request = rollout;
  v1::Outcome outcome;
  const auto observe = [&](const v1::DeployEvent& event) {
    // After a reconnection, the latest rollout may be a different one.
    if (event.has_started()) request.set_revision(event.started().revision());
    if (event.has_outcome()) outcome = event.outcome();
    if (on_event) on_event(event);
    return true;
  };
  UC_RETURN_IF_ERROR(
      Follow(*transport_, reconnect_window_, rollout.project(), request, observe, cancellation));
  return outcome;
}

absl::Status LostSightOf(const v1::RolloutName& rollout, const absl::Status& cause) {
  const std::string standing =
      rollout.revision() != 0
          ? absl::StrCat("The rollout of revision ", rollout.revision(),
                         " goes on without this client. Follow it: uc rollout attach ",
                         rollout.project(), "/", rollout.revision())
          : absl::StrCat(
                "The rollout may have started, and if so it goes on without this client. "
                "See: uc rollout ls ",
                rollout.project());
  absl::Status status(cause.code(), absl::StrCat(cause.message(), "\n", standing));
  status.SetPayload(kMayGoOnPayload, absl::Cord());
  return status;
}

v1::RolloutName NameRollout(const std::string& project, uint64_t revision) {
  v1::RolloutName rollout;
  rollout.set_project(project);
  rollout.set_revision(revision);
  return rollout;
}

bool RolloutMayGoOn(const absl::Status& status) {
  return status.GetPayload(kMayGoOnPayload).has_value();
}

}  // namespace uc
