// ClusterView, which is the store's content in decoded form.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/codec.h"
#include "machine/cluster/store/store.h"
#include "machine/cluster/store/tables.h"

namespace uc::store {

// The decoded values of all keys that start with one prefix. A row's id is the rest of its key.
template <typename Message>
class Table {
 public:
  struct Row {
    Message value;
    // Both revisions are zero until the mirror has reached the store.
    int64_t create_revision = 0;
    int64_t mod_revision = 0;
  };
  using Rows = std::map<std::string, Row>;

  struct Range {
    typename Rows::const_iterator begin() const { return first; }
    typename Rows::const_iterator end() const { return last; }
    bool empty() const { return first == last; }

    typename Rows::const_iterator first;
    typename Rows::const_iterator last;
  };

  // Returns null if there is no such row.
  const Message* Find(const std::string& id) const {
    const auto found = rows.find(id);
    return found == rows.end() ? nullptr : &found->second.value;
  }

  // Returns an empty message if there is no such row.
  const Message& Get(const std::string& id) const {
    const Message* found = Find(id);
    return found == nullptr ? Message::default_instance() : *found;
  }

  int64_t ModRevision(const std::string& id) const {
    const auto found = rows.find(id);
    return found == rows.end() ? 0 : found->second.mod_revision;
  }

  // Returns the rows whose ids start with `prefix`.
  Range Under(const std::string& prefix) const {
    return {rows.lower_bound(prefix), rows.lower_bound(prefix + "\xff")};
  }

  Rows rows;
};

// The whole store at one revision, decoded into a table for each key prefix. Code normally reads
// the mirror's view, inside Mirror::Read, and must keep no pointer into it afterwards.
struct ClusterView {
  // A value that is in the store but cannot be decoded.
  struct Unreadable {
    std::string reason;
    int64_t mod_revision = 0;
  };

  // Applies one change to the view. A key that belongs to no table comes from a newer release, and
  // is safe to ignore. A damaged value is recorded in `unreadable`, and its row stays as it was.
  // Only a value in a newer format is an error.
  absl::Status Apply(const StoreEntry& entry, const Codec& codec);

  // Returns zero if the key is absent or belongs to no table.
  int64_t ModRevision(const std::string& key) const;
  // Returns the value in the key's row, or null if there is no such row.
  const google::protobuf::MessageLite* FindRow(const std::string& key) const;

  // Returns the active machines, sorted by name.
  std::vector<v1::Machine> ActiveMachines() const;
  // Returns null if no machine has that name or id.
  const v1::Machine* FindMachine(const std::string& name_or_id) const;
  // Returns the machine's name, or its id if the machine has been removed.
  std::string MachineName(const std::string& id) const;
  bool IsLive(const std::string& machine_id) const { return live.rows.contains(machine_id); }
  bool IsVoter(const std::string& machine_id) const;
  // Returns whether the machine does the cluster's routine duties. That is the live, active voter
  // with the lowest id, or any such machine if no voter is live. Two machines may briefly both
  // think so.
  bool IsCoordinator(const std::string& machine_id) const;
  // Returns whether the machine may step in for a coordinator that is stuck, or is the coordinator.
  bool MayCoordinate(const std::string& machine_id) const {
    return IsVoter(machine_id) || IsCoordinator(machine_id);
  }
  // Returns null if the project has had no rollout.
  const v1::RolloutRecord* LastRollout(const std::string& project) const;
  // Returns the project's latest rollout if that has not finished, and otherwise null.
  const v1::RolloutRecord* OpenRollout(const std::string& project) const;
  // Returns whether the project's latest rollout is paused.
  bool IsPaused(const std::string& project) const;
  // Returns the services whose latest change is not committed, each with the running or paused
  // rollout that makes the change.
  std::map<std::string, const v1::RolloutRecord*> UncommittedServices(
      const std::string& project) const;
  // Returns the project's replicas, or all replicas if `project` is empty.
  Table<v1::Replica>::Range ReplicasOf(const std::string& project) const;
  // Returns whether the replica is stopped on purpose, according to its machine's last report.
  bool IsSuspended(const v1::Replica& replica) const;

  int64_t revision = 0;
  // `connected` means that the mirror is following the store now. `has_synced` means that the
  // mirror has followed the store at some time since this process started.
  bool connected = false;
  bool has_synced = false;
  // The error that the mirror met if the store holds a newer format, and otherwise empty.
  std::string format_error;

  // The unreadable values, by key. If such a key has no row, that does not mean that the record was
  // deleted.
  std::map<std::string, Unreadable> unreadable;
  // The size of each key together with its value, and the sum of those sizes.
  std::map<std::string, int64_t> sizes;
  int64_t stored_bytes = 0;

  // For each spec's id, the ids in `files` that the spec refers to.
  std::map<std::string, std::set<std::string>> files_of_specs;

  // One member for each table in tables.h, such as `machines`.
#define UC_DEFINE_MEMBER(member, constant, prefix, Message) Table<Message> member;
  UC_STORE_TABLES(UC_DEFINE_MEMBER)
#undef UC_DEFINE_MEMBER
};

// Returns the machine with that name or id, or NotFound with a hint for the user.
absl::StatusOr<v1::Machine> FindMachine(const ClusterView& view, const std::string& name_or_id);

// Returns a revision's specs, by service. The pointers point into `view`.
std::map<std::string, const v1::ServiceSpec*> SpecsOf(const ClusterView& view,
                                                      const std::string& project,
                                                      const v1::ProjectRecord& revision);

// Returns the ACME settings in force: the global snippet's override the directly configured ones.
// An empty directory means the cluster's own certificate authority.
v1::AcmeSettings EffectiveAcmeSettings(const v1::IngressSettings& settings);

// Stores `message` in an exported copy of the store.
template <typename Message>
void PutInCopy(v1::StoreCopy& copy, const Codec& codec, const KeyFor<Message>& key,
               const Message& message) {
  (*copy.mutable_entries())[static_cast<const std::string&>(key)] = codec.Encode(key, message);
}

// Decodes an exported copy of the store, such as the mirror on disk or a backup.
absl::StatusOr<ClusterView> DecodeCopy(const v1::StoreCopy& copy, const Codec& codec);

}  // namespace uc::store
