#include "machine/containers/replicas/liveness.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace uc::replicas {

bool NeedsProbe(const LivenessTarget& target, const LivenessFacts& facts) {
  return target.endpoint && (!target.endpoint->ports.empty() || !facts.has_route);
}

bool ListensForOthers(absl::string_view line) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
  if (fields.size() < 4 || fields[3] != "0A") return false;
  // An address is in hexadecimal, with the bytes of each word reversed.
  return !absl::StrContains(fields[1], "7F:") &&
         !absl::StartsWith(fields[1], "00000000000000000000000001000000:");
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
  if (!facts.probe || !target.endpoint) return "";
  const process::ProbeResult& probe = *facts.probe;

  answered_ = answered_ || probe.reachable;
  listened_.insert(probe.open.begin(), probe.open.end());
  // Without a health check, the container became ready because these ports listened.
  if (!target.has_health_check)
    listened_.insert(target.ports_at_start.begin(), target.ports_at_start.end());
  std::erase_if(listened_, [&](uint16_t port) { return !target.endpoint->ports.contains(port); });

  const bool cut_off = facts.process && !facts.has_route;
  const bool must_answer = target.endpoint->ports.empty() ? answered_ : !listened_.empty();
  if (!probe.reachable && (must_answer || cut_off)) return "its address cannot be reached";

  const bool closed = !listened_.empty() && std::ranges::includes(probe.refused, listened_);
  closed_looks_ = closed ? closed_looks_ + 1 : 0;
  if (target.has_health_check && closed_looks_ > kLooksForHealthCheck) listened_.clear();
  if (!closed || listened_.empty()) return "";
  return absl::StrCat("nothing accepts connections on its port ", *listened_.begin());
}

}  // namespace uc::replicas
