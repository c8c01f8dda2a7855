#include "machine/operations/maintenance/settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/quorum/voters.h"
#include "machine/cluster/store/edit_settings.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "proto/convert.h"

namespace uc::maintenance {
namespace {

constexpr size_t kMaxReasonBytes = 500;
constexpr uint32_t kMaxRevisionsKept = 100;
constexpr absl::Duration kShortestGrace = absl::Seconds(1);
constexpr absl::Duration kLongestGrace = absl::Hours(7 * 24);

// Applies the fields that are set in `changes`. Unlike a protobuf merge, it replaces a duration
// whole.
v1::Policy Overlay(v1::Policy policy, const v1::Policy& changes) {
  if (changes.has_repair_grace()) policy.clear_repair_grace();
  policy.MergeFrom(changes);
  return policy;
}

absl::Status Validate(const v1::Policy& policy) {
  if (policy.has_revisions_kept() &&
      (policy.revisions_kept() < 1 || policy.revisions_kept() > kMaxRevisionsKept)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the number of revisions to keep is from 1 to ", kMaxRevisionsKept));
  }
  const absl::Duration grace = FromProto(policy.repair_grace());
  if (policy.has_repair_grace() && (grace < kShortestGrace || grace > kLongestGrace))
    return absl::InvalidArgumentError("the grace period is from 1s to 168h");
  return absl::OkStatus();
}

}  // namespace

v1::Policy PolicyOf(const store::ClusterView& view) {
  v1::Policy defaults;
  defaults.set_revisions_kept(revisions::RevisionsToKeep(view));
  *defaults.mutable_repair_grace() = ToProto(quorum::GracePeriod(view));
  defaults.set_repair(true);
  defaults.set_auto_prune(true);
  defaults.set_webhooks(true);
  defaults.set_drill(false);
  return Overlay(defaults, view.settings.Get("").policy());
}

absl::StatusOr<v1::Policy> SetPolicy(const store::Mirror& mirror, const v1::Policy& changes) {
  UC_RETURN_IF_ERROR(Validate(changes));
  UC_RETURN_IF_ERROR(store::EditSettings(mirror, [&](v1::ClusterSettings& settings) {
    *settings.mutable_policy() = Overlay(settings.policy(), changes);
  }));
  return mirror.Read(PolicyOf);
}

absl::Status ValidateReason(const std::string& reason) {
  if (reason.size() <= kMaxReasonBytes && std::ranges::none_of(reason, absl::ascii_iscntrl))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the reason is one line of up to ", kMaxReasonBytes, " bytes"));
}

absl::StatusOr<v1::Machine> Cordon(const store::Mirror& mirror, const std::string& machine,
                                   const std::string& reason, v1::Cordon::Stage stage) {
  UC_RETURN_IF_ERROR(ValidateReason(reason));
  return membership::EditMachine(mirror, machine,
                                 [&](const store::ClusterView&, v1::Machine& edited) {
                                   v1::Cordon& cordon = *edited.mutable_cordon();
                                   if (!cordon.has_since())
                                     *cordon.mutable_since() = ToProto(absl::Now());
                                   if (!reason.empty()) cordon.set_reason(reason);
                                   cordon.set_stage(std::max(cordon.stage(), stage));
                                   return absl::OkStatus();
                                 });
}

absl::StatusOr<v1::Machine> Uncordon(const store::Mirror& mirror, const std::string& machine) {
  return membership::EditMachine(mirror, machine,
                                 [](const store::ClusterView&, v1::Machine& edited) {
                                   edited.clear_cordon();
                                   return absl::OkStatus();
                                 });
}

}  // namespace uc::maintenance
