#include "machine/telemetry/alerts/problem_tracker.h"

#include <algorithm>
#include <set>

#include "proto/convert.h"
#include "proto/text.h"

namespace uc::alerts {
namespace {

constexpr size_t kMaxTextBytes = 1200;

// The kinds of one family are forms of one trouble, and turn into each other.
std::string FamilyOf(const std::string& kind) {
  if (kind == "crash_loop" || kind == "short_of_replicas") return "service";
  if (kind == "backup_prune_failed" || kind == "backup_prune_overdue") return "prune";
  return kind.substr(0, kind.find('_'));
}

// A failed run is no passing state.
bool IsFinal(const Finding& finding) {
  return finding.kind.ends_with("_failed") && !finding.kind.starts_with("certificate_");
}

// Returns whether the report could not have shown the problem.
bool IsOutOfSight(const v1::Problem& problem, const v1::ClusterReport& report) {
  if (problem.kind().starts_with("certificate_")) return !report.certificates_known();
  return problem.kind().starts_with("disk_") &&
         std::ranges::any_of(report.disks(), [&](const v1::MachineReply& reply) {
           return reply.machine() == problem.subject() && !reply.has_payload();
         });
}

v1::Problem ProblemOf(const Finding& finding, absl::Time began) {
  v1::Problem problem;
  problem.set_kind(finding.kind);
  problem.set_subject(finding.subject);
  problem.set_message(ValidUtf8(finding.message.substr(0, kMaxTextBytes)));
  problem.set_advice(finding.advice);
  problem.set_command(finding.command);
  *problem.mutable_began_at() = ToProto(began);
  return problem;
}

}  // namespace

v1::ProblemList ProblemTracker::Update(const v1::ProblemList& open,
                                       const v1::ClusterReport& report) {
  const absl::Time now = FromProto(report.time());
  const std::vector<Finding> findings = Diagnose(report).problems;
  const auto carry = [&](const std::map<Key, absl::Time>& from, const Key& key) {
    const auto found = from.find(key);
    return found == from.end() ? now : std::min(found->second, now);
  };
  const std::map<Key, absl::Time> found_before = std::exchange(found_since_, {});
  for (const Finding& finding : findings) {
    const Key family(FamilyOf(finding.kind), finding.subject);
    found_since_[family] = carry(found_before, family);
  }

  v1::ProblemList next;
  std::set<Key> listed;
  const std::map<Key, absl::Time> absent_before = std::exchange(absent_since_, {});
  for (const v1::Problem& problem : open.problems()) {
    const Key key(problem.kind(), problem.subject());
    if (!found_since_.contains({FamilyOf(problem.kind()), problem.subject()}) &&
        !IsOutOfSight(problem, report)) {
      absent_since_[key] = carry(absent_before, key);
      if (now - absent_since_[key] >=
          (problem.kind() == "job_failed" ? kJobFailureEndsAfter : kEndsAfter))
        continue;
    }
    listed.insert(key);
    *next.add_problems() = problem;
  }
  for (const Finding& finding : findings) {
    const absl::Time since = found_since_.at({FamilyOf(finding.kind), finding.subject});
    if ((IsFinal(finding) || now - since >= kBeginsAfter) && next.problems_size() < kMaxProblems &&
        listed.emplace(finding.kind, finding.subject).second)
      *next.add_problems() = ProblemOf(finding, since);
  }
  return next;
}

}  // namespace uc::alerts
