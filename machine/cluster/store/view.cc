#include "machine/cluster/store/view.h"

#include <algorithm>
#include <iterator>
#include <type_traits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/store/spec_files.h"

namespace uc::store {
namespace {

// Calls `visit(table, id)` if the key belongs to a table.
template <typename View, typename Visit>
void VisitTableOf(View& view, absl::string_view key, Visit visit) {
  const auto match = [&](auto& table, absl::string_view prefix) {
    if (absl::StartsWith(key, prefix)) visit(table, std::string(key.substr(prefix.size())));
  };
#define UC_MATCH_TABLE(member, constant, prefix, Message) match(view.member, prefix);
  UC_STORE_TABLES(UC_MATCH_TABLE)
#undef UC_MATCH_TABLE
}

template <typename Message>
absl::Status DecodeRow(ClusterView& view, const StoreEntry& entry, const std::string& id,
                       const Codec& codec, Message& message) {
  UC_RETURN_IF_ERROR(codec.Decode(entry.key, *entry.value, message));
  if constexpr (std::is_same_v<Message, v1::ServiceSpec>) {
    UC_ASSIGN_OR_RETURN(view.files_of_specs[id],
                        Annotate(InlineLargeFiles(view, message), entry.key));
  }
  return absl::OkStatus();
}

void UpdateSize(ClusterView& view, const StoreEntry& entry) {
  int64_t& size = view.sizes[entry.key];
  view.stored_bytes -= size;
  size = entry.value ? std::ssize(entry.key) + std::ssize(*entry.value) : 0;
  view.stored_bytes += size;
  if (!entry.value) view.sizes.erase(entry.key);
}

}  // namespace

std::string keys::Number(uint64_t number) {
  return absl::StrCat(absl::Dec(number, absl::kZeroPad10));
}

std::string keys::RevisionId(const std::string& project, uint64_t revision) {
  return absl::StrCat(project, "/", Number(revision));
}

std::string keys::SpecId(const std::string& project, uint64_t revision,
                         const std::string& service) {
  return absl::StrCat(RevisionId(project, revision), "/", service);
}

std::string keys::StatusId(const v1::Replica& replica) {
  return absl::StrCat(replica.machine_id(), "/", replica.name());
}

std::string keys::VolumeLocationId(const std::string& volume, const std::string& machine_id) {
  return absl::StrCat(volume, "/", machine_id);
}

absl::Status ClusterView::Apply(const StoreEntry& entry, const Codec& codec) {
  UpdateSize(*this, entry);
  unreadable.erase(entry.key);
  absl::Status status;
  VisitTableOf(*this, entry.key, [&](auto& table, const std::string& id) {
    if (!entry.value) {
      table.rows.erase(id);
      if (absl::StartsWith(entry.key, keys::kSpecs)) files_of_specs.erase(id);
      return;
    }
    typename std::decay_t<decltype(table)>::Row row = {.create_revision = entry.create_revision,
                                                       .mod_revision = entry.mod_revision};
    status = DecodeRow(*this, entry, id, codec, row.value);
    if (status.ok()) table.rows[id] = std::move(row);
  });
  if (!absl::IsDataLoss(status)) return status;
  unreadable[entry.key] = {std::string(status.message()), entry.mod_revision};
  return absl::OkStatus();
}

int64_t ClusterView::ModRevision(const std::string& key) const {
  if (const auto damaged = unreadable.find(key); damaged != unreadable.end())
    return damaged->second.mod_revision;
  int64_t changed = 0;
  VisitTableOf(*this, key,
               [&](const auto& table, const std::string& id) { changed = table.ModRevision(id); });
  return changed;
}

const google::protobuf::MessageLite* ClusterView::FindRow(const std::string& key) const {
  const google::protobuf::MessageLite* found = nullptr;
  VisitTableOf(*this, key,
               [&](const auto& table, const std::string& id) { found = table.Find(id); });
  return found;
}

std::vector<v1::Machine> ClusterView::ActiveMachines() const {
  std::vector<v1::Machine> active;
  for (const auto& [id, row] : machines.rows) {
    if (row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE) active.push_back(row.value);
  }
  std::sort(active.begin(), active.end(),
            [](const v1::Machine& a, const v1::Machine& b) { return a.name() < b.name(); });
  return active;
}

const v1::Machine* ClusterView::FindMachine(const std::string& name_or_id) const {
  if (const v1::Machine* machine = machines.Find(name_or_id)) return machine;
  for (const auto& [id, row] : machines.rows) {
    if (row.value.name() == name_or_id) return &row.value;
  }
  return nullptr;
}

std::string ClusterView::MachineName(const std::string& id) const {
  const v1::Machine* machine = machines.Find(id);
  return machine == nullptr ? id : machine->name();
}

bool ClusterView::IsVoter(const std::string& machine_id) const {
  const auto& members = etcd_members.Get("").members();
  return std::any_of(members.begin(), members.end(), [&](const v1::EtcdMembers::Member& member) {
    return member.machine_id() == machine_id && !member.learner();
  });
}

bool ClusterView::IsCoordinator(const std::string& machine_id) const {
  const auto is_up = [this](const std::string& id) {
    return IsLive(id) && machines.Get(id).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
  };
  std::set<std::string> voters;
  for (const v1::EtcdMembers::Member& member : etcd_members.Get("").members()) {
    if (!member.learner() && is_up(member.machine_id())) voters.insert(member.machine_id());
  }
  if (!voters.empty()) return *voters.begin() == machine_id;
  for (const auto& [id, row] : live.rows) {
    if (is_up(id)) return id == machine_id;
  }
  return false;
}

const v1::RolloutRecord* ClusterView::LastRollout(const std::string& project) const {
  const auto range = rollouts.Under(project + "/");
  return range.empty() ? nullptr : &std::prev(range.end())->second.value;
}

const v1::RolloutRecord* ClusterView::OpenRollout(const std::string& project) const {
  const v1::RolloutRecord* last = LastRollout(project);
  return last == nullptr || last->finished() ? nullptr : last;
}

bool ClusterView::IsPaused(const std::string& project) const {
  const v1::RolloutRecord* last = LastRollout(project);
  return last != nullptr && last->outcome().result() == v1::Outcome::RESULT_PAUSED;
}

std::map<std::string, const v1::RolloutRecord*> ClusterView::UncommittedServices(
    const std::string& project) const {
  std::map<std::string, const v1::RolloutRecord*> uncommitted;
  for (const auto& [id, row] : rollouts.Under(project + "/")) {
    const v1::Outcome::Result result = row.value.outcome().result();
    for (const std::string& service : row.value.services()) {
      if (result == v1::Outcome::RESULT_COMMITTED || result == v1::Outcome::RESULT_ROLLED_BACK) {
        uncommitted.erase(service);
      } else if (result != v1::Outcome::RESULT_ABANDONED) {
        uncommitted[service] = &row.value;
      }
    }
  }
  // A later revision may have committed the service although its rollout's record has been pruned.
  for (const auto& [service, revision] : projects.Get(project).services()) {
    const auto found = uncommitted.find(service);
    if (found != uncommitted.end() && found->second->revision() < revision)
      uncommitted.erase(found);
  }
  return uncommitted;
}

Table<v1::Replica>::Range ClusterView::ReplicasOf(const std::string& project) const {
  return replicas.Under(project.empty() ? "" : project + ".");
}

bool ClusterView::IsSuspended(const v1::Replica& replica) const {
  const v1::ReplicaStatus* status = statuses.Find(keys::StatusId(replica));
  return status == nullptr ? replica.suspended() : status->suspended();
}

absl::StatusOr<v1::Machine> FindMachine(const ClusterView& view, const std::string& name_or_id) {
  if (const v1::Machine* machine = view.FindMachine(name_or_id)) return *machine;
  return absl::NotFoundError(
      absl::StrCat("there is no machine \"", name_or_id, "\"; see: uc machine ls"));
}

std::map<std::string, const v1::ServiceSpec*> SpecsOf(const ClusterView& view,
                                                      const std::string& project,
                                                      const v1::ProjectRecord& revision) {
  std::map<std::string, const v1::ServiceSpec*> specs;
  for (const auto& [service, number] : revision.services()) {
    specs[service] = &view.specs.Get(keys::SpecId(project, number, service));
  }
  return specs;
}

v1::AcmeSettings EffectiveAcmeSettings(const v1::IngressSettings& settings) {
  v1::AcmeSettings acme = settings.acme();
  acme.MergeFrom(settings.snippet_acme());
  if (acme.directory() == "internal") acme.clear_directory();
  return acme;
}

absl::StatusOr<ClusterView> DecodeCopy(const v1::StoreCopy& copy, const Codec& codec) {
  ClusterView view = {.revision = copy.revision()};
  // Files are decoded before the specs that refer to them.
  for (const bool files : {true, false}) {
    for (const auto& [key, value] : copy.entries()) {
      if (absl::StartsWith(key, keys::kFiles) == files)
        UC_RETURN_IF_ERROR(view.Apply({key, value}, codec));
    }
  }
  return view;
}

}  // namespace uc::store
