#include "machine/daemon/orders.h"

#include <string>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/daemon/image_host.h"
#include "machine/events/reporter.h"
#include "machine/images/arrival.h"
#include "proto/text.h"

namespace uc {
namespace {

absl::StatusOr<v1::OrderResult> WithDetail(const absl::StatusOr<std::string>& detail) {
  UC_RETURN_IF_ERROR(detail.status());
  v1::OrderResult result;
  result.set_detail(ValidUtf8(*detail));
  return result;
}

absl::StatusOr<v1::OrderResult> Carry(Member& member, const v1::Order& order) {
  switch (order.order_case()) {
    case v1::Order::kFetchImage: {
      const absl::Time started = absl::Now();
      const auto fetched = FetchImage(ImageHostOf(member), order.fetch_image(), member.closing());
      member.reporter().NotePull(order.project(), order.fetch_image().image(),
                                 {started, absl::Now()});
      return WithDetail(fetched);
    }
    case v1::Order::kConfirmRoutes: {
      const auto& drain = order.confirm_routes().drain();
      return WithDetail(
          member.traffic().Confirm(order.confirm_routes().routed(), {drain.begin(), drain.end()}));
    }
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

}  // namespace

absl::StatusOr<v1::OrderResult> ObeyOrder(Member& member, const v1::Order& order) {
  const absl::Status passed = member.fences().Pass(order.project(), order.fence());
  // A full disk cannot take the fence. It is then better to say so, and what to do.
  if (!passed.ok() && !absl::IsAborted(passed) && order.has_fetch_image())
    UC_RETURN_IF_ERROR(RoomForSpool(ImageHostOf(member)).Require(0));
  UC_RETURN_IF_ERROR(passed);
  UC_RETURN_IF_ERROR(member.mirror().AwaitRevision(order.store_revision()));
  absl::StatusOr<v1::OrderResult> result = Carry(member, order);
  // The next Member will obey it.
  if (absl::IsCancelled(result.status())) return absl::UnavailableError("the daemon is restarting");
  return result;
}

}  // namespace uc
