#include "machine/server/daemon/orders.h"

#include <string>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/images/arrival.h"
#include "machine/containers/replicas/image_volumes.h"
#include "machine/server/daemon/image_host.h"
#include "machine/telemetry/events/reporter.h"
#include "proto/text.h"

namespace uc {
namespace {

absl::StatusOr<v1::OrderResult> WithDetail(const absl::StatusOr<std::string>& detail) {
  UC_RETURN_IF_ERROR(detail.status());
  v1::OrderResult result;
  result.set_detail(ValidUtf8(*detail));
  return result;
}

absl::StatusOr<v1::OrderResult> CarryControl(Member& member, const v1::Order::Control& control) {
  using Control = v1::Order::Control;
  switch (control.action()) {
    case Control::ACTION_SUSPEND:
    case Control::ACTION_SUSPEND_TO_RESTART:
    case Control::ACTION_STOP:
    case Control::ACTION_START:
      return member.replicas().Control(control, member.closing());
    case Control::ACTION_CONFIRM_UNROUTED:
    case Control::ACTION_CONFIRM_ROUTED:
      return WithDetail(
          member.traffic().ConfirmHeard({control.replicas().begin(), control.replicas().end()},
                                        control.action() == Control::ACTION_CONFIRM_ROUTED));
    case Control::ACTION_CONFIRM_KNOWN:
      member.traffic().Refresh();
      return v1::OrderResult();
    default:
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
  }
}

absl::StatusOr<v1::OrderResult> Carry(Member& member, const v1::Order& order) {
  switch (order.order_case()) {
    case v1::Order::kFetchImage: {
      const absl::Time started = absl::Now();
      const auto fetched = FetchImage(ImageHostOf(member), order.fetch_image(), member.closing());
      member.reporter().NotePull(order.project(), order.fetch_image().image(),
                                 {started, absl::Now()});
      if (!fetched.ok()) return fetched.status();
      const absl::Status usable =
          CheckImageVolumes(member.engine(), member.mirror(), member.machine().id(),
                            order.project(), order.fetch_image().image());
      if (!absl::IsFailedPrecondition(usable)) return WithDetail(usable.ok() ? fetched : usable);
      v1::OrderResult result;
      result.set_failure(ValidUtf8(usable.message()));
      return result;
    }
    case v1::Order::kConfirmRoutes: {
      const v1::Order::ConfirmRoutes& routes = order.confirm_routes();
      return WithDetail(
          member.traffic().Confirm({.routed = {routes.routed().begin(), routes.routed().end()},
                                    .drain = {routes.drain().begin(), routes.drain().end()},
                                    .settle = !order.no_wait()}));
    }
    case v1::Order::kControl:
      return CarryControl(member, order.control());
    case v1::Order::kStart:
      return member.replicas().Start(order, member.closing());
    case v1::Order::kRunJob:
      return member.replicas().RunJob(order, member.closing());
    case v1::Order::kMonitor:
      return member.replicas().Monitor(order, member.closing());
    case v1::Order::kCheck:
      return member.replicas().Check(order, member.closing());
    case v1::Order::kStop:
    case v1::Order::kRemove:
      return member.replicas().Retire(order, member.closing());
    default:
      break;
  }
  return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
}

absl::Status PassFence(Member& member, const v1::Order& order) {
  absl::Status passed = member.fences().Pass(order.project(), order.fence());
  if (passed.ok() || absl::IsAborted(passed)) return passed;
  // The fence could not be saved, as happens on a full disk. Every machine confirms routes, which
  // changes nothing that a fence guards, so one full disk must not fail the deploys on other
  // machines.
  if (order.has_confirm_routes()) return absl::OkStatus();
  // If the disk is full, this check gives an error that says what to do.
  if (order.has_fetch_image()) UC_RETURN_IF_ERROR(RoomForSpool(ImageHostOf(member)).Require(0));
  return passed;
}

}  // namespace

absl::StatusOr<v1::OrderResult> ObeyOrder(Member& member, const v1::Order& order) {
  if (!order.has_control()) UC_RETURN_IF_ERROR(PassFence(member, order));
  if (!order.has_control() || order.store_revision() != 0)
    UC_RETURN_IF_ERROR(member.mirror().AwaitRevision(order.store_revision()));
  absl::StatusOr<v1::OrderResult> result = Carry(member, order);
  // The next Member will execute the command when it is sent again.
  if (absl::IsCancelled(result.status())) return absl::UnavailableError("the daemon is restarting");
  return result;
}

}  // namespace uc
