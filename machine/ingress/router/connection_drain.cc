#include "machine/ingress/router/connection_drain.h"

#include <utility>

#include "machine/network/firewall/service_rules.h"

namespace uc::router {
namespace {

// An HTTP/1.1 caller leaves after one more request, which "100 Continue" may split in two. A caller
// that goes on has had its earlier requests answered, and would keep the drain waiting for ever.
constexpr int kRequestsOfACallerThatStays = 3;

}  // namespace

ConnectionDrain::Decision ConnectionDrain::Observe(uint32_t mark, absl::Time now) {
  const bool first = !std::exchange(observed_, true);
  const bool requested = (mark & firewall::kRequestMark) != 0;
  const uint32_t activity = mark & (firewall::kRequestMark | firewall::kReplyMark);
  if (first || activity != 0) last_active_ = now;
  if (requested && !first) ++requests_;
  const bool working = (mark & firewall::kUnansweredMark) != 0 || now - last_active_ < kQuietPeriod;
  // Diverting only once for each request lets a retransmitted response through.
  return {.busy = working && requests_ < kRequestsOfACallerThatStays,
          .set = first || requested ? firewall::kDivertMark : 0,
          .clear = activity};
}

}  // namespace uc::router
