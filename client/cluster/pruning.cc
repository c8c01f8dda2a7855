#include "client/pruning.h"

#include <algorithm>

#include "base/status.h"
#include "proto/convert.h"

namespace uc {
namespace {

// A round is small enough that a slow disk finishes it within the broadcast's timeout.
constexpr int kImagesPerRound = 5;

}  // namespace

absl::StatusOr<PrunePlan> Pruning::Plan(const PruneOptions& options,
                                        const Cancellation& cancellation) {
  v1::Query query;
  query.mutable_plan_prune()->set_all(options.all);
  PrunePlan plan = {.all = options.all};
  UC_ASSIGN_OR_RETURN(plan.machines, client_.Ask(options.machines, query, cancellation));
  return plan;
}

absl::StatusOr<std::map<std::string, v1::PruneResponse>> Pruning::Apply(
    const PrunePlan& plan, const Cancellation& cancellation) {
  std::map<std::string, v1::PruneResponse> results;
  // The error of each machine that has stopped answering. Such a machine is not asked again.
  std::map<std::string, std::string> lost;
  for (int first = 0;; first += kImagesPerRound) {
    v1::BroadcastRequest request;
    *request.mutable_timeout() = ToProto(absl::Seconds(60));
    v1::PruneRequest& round = *request.mutable_query()->mutable_prune();
    round.set_all(plan.all);
    bool more = false;
    for (const v1::MachineReply& machine : plan.machines) {
      const std::string& id = machine.machine_id();
      const auto& images = machine.payload().plan_prune().images();
      for (int at = first; at < std::min(images.size(), first + kImagesPerRound); ++at) {
        more = true;
        if (lost.contains(id)) {
          (*results[id].mutable_failed())[images[at].id()] = lost[id];
        } else {
          (*round.mutable_images())[id].add_values(images[at].id());
        }
      }
      if (round.images().contains(id)) request.add_machines(id);
    }
    if (!more) return results;
    if (request.machines().empty()) continue;
    const auto add = [&](const v1::MachineReply& reply) {
      v1::PruneResponse& result = results[reply.machine_id()];
      const int64_t freed = result.freed_bytes() + reply.payload().prune().freed_bytes();
      result.MergeFrom(reply.payload().prune());
      result.set_freed_bytes(freed);
      if (reply.has_payload()) return true;
      lost[reply.machine_id()] = reply.status().message();
      for (const std::string& image : (*round.mutable_images())[reply.machine_id()].values())
        (*result.mutable_failed())[image] = reply.status().message();
      return true;
    };
    UC_RETURN_IF_ERROR(client_.Broadcast(request, add, cancellation));
  }
}

}  // namespace uc
