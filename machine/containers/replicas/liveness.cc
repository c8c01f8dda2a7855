#include "machine/containers/replicas/liveness.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace uc::replicas {

bool NeedsProbe(const LivenessTarget& target, const LivenessFacts& facts) {
  return target.endpoint && (!target.endpoint->ports.empty() || !facts.has_route);
}

std::optional<std::string> LivenessTracker::Record(const LivenessTarget& target,
                                                   const LivenessFacts& facts) {
  std::string problem = FindProblem(target, facts);
  const bool missed_before = std::exchange(missed_, !problem.empty());
  if (missed_ && !missed_before) return std::nullopt;
  return problem;
}

std::string LivenessTracker::FindProblem(const LivenessTarget& target, const LivenessFacts& facts) {
  const process::ProcessStat process = facts.process.value_or(process::ProcessStat());
  if (start_time_.empty()) start_time_ = process.start_time;
  if (process.start_time != start_time_) return "its process has ended";
  if (facts.frozen) return "it is paused";
  if (process.state == "T") return "its process has been stopped by a signal";
  if (!facts.probe) return "";

  listened_.insert(facts.probe->open.begin(), facts.probe->open.end());
  const bool must_answer = !target.has_health_check || !listened_.empty() || !facts.has_route;
  if (!facts.probe->reachable && must_answer) return "its address cannot be reached";
  for (const uint16_t port : facts.probe->refused) {
    if (!target.has_health_check || listened_.contains(port))
      return absl::StrCat("nothing accepts connections on its port ", port);
  }
  return "";
}

}  // namespace uc::replicas
