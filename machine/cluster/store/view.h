// The layout of the store's keys, and ClusterView, which is the store's content in decoded form.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/wrappers.pb.h"
#include "machine/cluster/store/codec.h"
#include "machine/cluster/store/store.h"
#include "uc/v1/machine.pb.h"
#include "uc/v1/records.pb.h"
#include "uc/v1/setup.pb.h"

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

namespace keys {

inline constexpr char kSettings[] = "settings";
inline constexpr char kEtcdMembers[] = "seating";
inline constexpr char kAdmission[] = "admission";
inline constexpr char kRemoval[] = "removal";
inline constexpr char kMachines[] = "machines/";
inline constexpr char kLive[] = "live/";
inline constexpr char kLocks[] = "locks/";
inline constexpr char kProjects[] = "projects/";
inline constexpr char kSpecs[] = "specs/";
inline constexpr char kFiles[] = "files/";
inline constexpr char kReplicas[] = "replicas/";
inline constexpr char kOneOffs[] = "one-offs/";
inline constexpr char kStatuses[] = "statuses/";
inline constexpr char kRollouts[] = "rollouts/";
inline constexpr char kJournalVersions[] = "turns/";
inline constexpr char kSteps[] = "steps/";
inline constexpr char kProgress[] = "progress/";
inline constexpr char kCancels[] = "cancels/";
inline constexpr char kVolumeLocations[] = "holdings/";
inline constexpr char kPathLocations[] = "paths/";
inline constexpr char kSecrets[] = "secrets/";
inline constexpr char kIngress[] = "ingress/";
inline constexpr char kImages[] = "images/";
inline constexpr char kEvents[] = "events/";
inline constexpr char kWebhooks[] = "webhooks/";
inline constexpr char kTokens[] = "tokens/";
inline constexpr char kNotes[] = "notes/";

// Pads a number with zeros, so that ids sort in numeric order.
std::string Number(uint64_t number);
std::string RevisionId(const std::string& project, uint64_t revision);
std::string SpecId(const std::string& project, uint64_t revision, const std::string& service);
std::string StatusId(const v1::Replica& replica);
std::string VolumeLocationId(const std::string& volume, const std::string& machine_id);

}  // namespace keys

// The whole store at one revision, decoded into a table for each key prefix. Code normally reads
// the mirror's view, inside Mirror::Read, and must keep no pointer into it afterwards. Each table's
// comment starts with the form of its ids.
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
  // PROJECT/DIGEST: the large files of specs, each stored once. The rows of `specs` have these
  // files filled in.
  Table<google::protobuf::BytesValue> files;
  // For each spec's id, the ids in `files` that the spec refers to.
  std::map<std::string, std::set<std::string>> files_of_specs;

  // "": the cluster's settings.
  Table<v1::ClusterSettings> settings;
  // "": the members of etcd, as the VoterManager last published them.
  Table<v1::EtcdMembers> etcd_members;
  // "": a marker that every admission of a rollout or a machine rewrites, so that two concurrent
  // admissions cannot claim the same thing.
  Table<v1::LeaseHolder> admission;
  // "": a marker that Mirror::Update rewrites whenever it deletes a key, because a deleted key has
  // no revision to guard on.
  Table<v1::LeaseHolder> removal;
  // MACHINE_ID: the machines of the cluster.
  Table<v1::Machine> machines;
  // MACHINE_ID: the machines that hold a lease.
  Table<v1::LeaseHolder> live;
  // PROJECT, or a dot and the name of a cluster-wide task: the locks that are held.
  Table<v1::LeaseHolder> locks;
  // PROJECT: the project's committed revision.
  Table<v1::ProjectRecord> projects;
  // PROJECT/REVISION/SERVICE: the specs of the revisions that are kept.
  Table<v1::ServiceSpec> specs;
  // REPLICA: the replica's desired state, which rollouts write.
  Table<v1::Replica> replicas;
  // MACHINE_ID/REPLICA: the one-off containers, which their own machine writes.
  Table<v1::Replica> one_offs;
  // MACHINE_ID/REPLICA: the replica's observed state, which its machine writes.
  Table<v1::ReplicaStatus> statuses;
  // PROJECT/REVISION: the record of each rollout.
  Table<v1::RolloutRecord> rollouts;
  // PROJECT: a marker that every write to the project's journal rewrites.
  Table<v1::LeaseHolder> journal_versions;
  // PROJECT/REVISION/FIRST_STEP: the steps of a rollout, in batches.
  Table<v1::StepBatch> steps;
  // PROJECT/REVISION/STEP: the progress of each step.
  Table<v1::StepProgress> progress;
  // PROJECT: a request to cancel the project's rollout.
  Table<v1::CancelRequest> cancels;
  // VOLUME/MACHINE_ID: the machines that have each volume.
  Table<v1::VolumeLocation> volume_locations;
  // MACHINE_ID/PROJECT/SERVICE/PATH: the host paths that services mount.
  Table<v1::PathLocation> path_locations;
  // NAME or NAME/PROJECT: the cluster's secrets.
  Table<v1::SecretRecord> secrets;
  // The rows of the remaining tables are serialized messages: see packed_rows.h.
  // The ingress's settings and certificates.
  Table<google::protobuf::BytesValue> ingress;
  // The logins to registries, and the pushes that replace pins.
  Table<google::protobuf::BytesValue> images;
  // The records of the events and webhooks components, the join tokens, and the clients' notes.
  Table<google::protobuf::BytesValue> events;
  Table<google::protobuf::BytesValue> webhooks;
  Table<google::protobuf::BytesValue> tokens;
  Table<google::protobuf::BytesValue> notes;
};

// Returns the machine with that name or id, or NotFound with a hint for the user.
absl::StatusOr<v1::Machine> FindMachine(const ClusterView& view, const std::string& name_or_id);

// Decodes an exported copy of the store, such as the mirror on disk or a backup.
absl::StatusOr<ClusterView> DecodeCopy(const v1::StoreCopy& copy, const Codec& codec);

}  // namespace uc::store
