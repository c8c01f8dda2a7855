#include "machine/cluster/store/damage.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace uc::store {
namespace {

constexpr size_t kMaxUnreadableListed = 100;

// Returns the last good value of `key`, or null. A key that is attached to a lease is never
// restored, because the write would detach it from the lease.
const google::protobuf::MessageLite* RowToRestore(const ClusterView& view, const std::string& key) {
  const bool leased = absl::StartsWith(key, keys::kLive) || absl::StartsWith(key, keys::kLocks);
  return leased ? nullptr : view.FindRow(key);
}

absl::Status CheckKeyReadable(const ClusterView& view, const std::string& key) {
  if (!view.unreadable.contains(key)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the value of ", absl::CHexEscape(key),
                   " in the cluster's store cannot be read, and this change depends on it; run: uc "
                   "cluster repair"));
}

absl::Status CheckPrefixReadable(const ClusterView& view, const std::string& prefix) {
  const auto first = view.unreadable.lower_bound(prefix);
  if (first == view.unreadable.end() || !first->first.starts_with(prefix)) return absl::OkStatus();
  return CheckKeyReadable(view, first->first);
}

}  // namespace

std::vector<v1::UnreadableValue> ListUnreadable(const ClusterView& view) {
  std::vector<v1::UnreadableValue> values;
  for (const auto& [key, damage] : view.unreadable) {
    if (values.size() == kMaxUnreadableListed) break;
    v1::UnreadableValue& value = values.emplace_back();
    value.set_key(absl::CHexEscape(key));
    value.set_reason(absl::StrReplaceAll(damage.reason, {{key, value.key()}}));
    value.set_has_earlier(RowToRestore(view, key) != nullptr);
  }
  return values;
}

bool LacksRowUnder(const ClusterView& view, const std::string& prefix) {
  for (auto damaged = view.unreadable.lower_bound(prefix);
       damaged != view.unreadable.end() && damaged->first.starts_with(prefix); ++damaged) {
    if (view.FindRow(damaged->first) == nullptr) return true;
  }
  return false;
}

absl::Status CheckProjectReadable(const ClusterView& view, const std::string& project) {
  if (view.unreadable.empty()) return absl::OkStatus();
  for (const std::string& key : std::vector<std::string>{
           keys::kProjects + project, keys::kLocks + project, keys::kJournalVersions + project})
    UC_RETURN_IF_ERROR(CheckKeyReadable(view, key));
  for (const std::string& table : std::vector<std::string>{
           keys::kSpecs, keys::kFiles, keys::kRollouts, keys::kSteps, keys::kProgress}) {
    UC_RETURN_IF_ERROR(CheckPrefixReadable(view, absl::StrCat(table, project, "/")));
  }
  UC_RETURN_IF_ERROR(CheckPrefixReadable(view, keys::kReplicas + absl::StrCat(project, ".")));
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const std::string& machine_id = row.value.machine_id();
    if (!view.machines.rows.contains(machine_id))
      UC_RETURN_IF_ERROR(CheckKeyReadable(view, keys::kMachines + machine_id));
    UC_RETURN_IF_ERROR(CheckPrefixReadable(
        view, keys::kPathLocations + absl::StrCat(machine_id, "/", project, "/")));
  }
  return absl::OkStatus();
}

absl::Status CheckDeploymentReadable(const ClusterView& view, const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(CheckProjectReadable(view, deployment.project()));
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::Mount& mount : spec.container().mounts()) {
      if (mount.type() != v1::Mount::TYPE_VOLUME) continue;
      UC_RETURN_IF_ERROR(
          CheckPrefixReadable(view, keys::kVolumeLocations + absl::StrCat(mount.source(), "/")));
    }
  }
  return absl::OkStatus();
}

Transaction MakeRepairTransaction(const ClusterView& view, const Codec& codec,
                                  const std::string& key) {
  Transaction write = {.guards = {{key, Transaction::Guard::kChangedAt, view.ModRevision(key)}}};
  if (const google::protobuf::MessageLite* earlier = RowToRestore(view, key)) {
    write.puts = {{key, codec.Encode(key, *earlier)}};
  } else {
    write.deletes = {{key}};
  }
  return write;
}

}  // namespace uc::store
