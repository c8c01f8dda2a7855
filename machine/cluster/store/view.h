// The store's layout, and its content decoded.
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

namespace uc {

// The values whose keys start with one prefix, by the rest of the key: their id.
template <typename Message>
class Table {
 public:
  struct Row {
    Message value;
    // Zero until the mirror has been in touch with the store.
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

  // Null if there is none.
  const Message* Find(const std::string& id) const {
    const auto found = rows.find(id);
    return found == rows.end() ? nullptr : &found->second.value;
  }

  // An empty message if there is none.
  const Message& Get(const std::string& id) const {
    const Message* found = Find(id);
    return found == nullptr ? Message::default_instance() : *found;
  }

  int64_t ModRevision(const std::string& id) const {
    const auto found = rows.find(id);
    return found == rows.end() ? 0 : found->second.mod_revision;
  }

  // The rows whose ids start with `prefix`.
  Range Under(const std::string& prefix) const {
    return {rows.lower_bound(prefix), rows.lower_bound(prefix + "\xff")};
  }

  Rows rows;
};

namespace keys {

inline constexpr char kSettings[] = "settings";
inline constexpr char kSeating[] = "seating";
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
inline constexpr char kTurns[] = "turns/";
inline constexpr char kSteps[] = "steps/";
inline constexpr char kProgress[] = "progress/";
inline constexpr char kCancels[] = "cancels/";
inline constexpr char kHoldings[] = "holdings/";
inline constexpr char kPaths[] = "paths/";
inline constexpr char kSecrets[] = "secrets/";
inline constexpr char kIngress[] = "ingress/";
inline constexpr char kImages[] = "images/";
inline constexpr char kEvents[] = "events/";
inline constexpr char kWebhooks[] = "webhooks/";
inline constexpr char kTokens[] = "tokens/";
inline constexpr char kNotes[] = "notes/";

// Numbers in ids are padded, so that they sort.
std::string Number(uint64_t number);
std::string RevisionId(const std::string& project, uint64_t revision);
std::string SpecId(const std::string& project, uint64_t revision, const std::string& service);
std::string StatusId(const v1::Replica& replica);
std::string HoldingId(const std::string& volume, const std::string& machine_id);

}  // namespace keys

// Each table's comment gives its ids.
struct ClusterView {
  // A value that is in the store and cannot be decoded.
  struct Unreadable {
    std::string reason;
    int64_t mod_revision = 0;
  };

  // A key of no table is left alone: it is a newer release's, and safe to ignore. A damaged value
  // is noted in `unreadable`, and its row stays as it was. Only a newer format is an error.
  absl::Status Apply(const StoreEntry& entry, const Codec& codec);

  // Zero if the key is absent, or of no table.
  int64_t ModRevision(const std::string& key) const;
  // The value in the key's row. Null if there is none.
  const google::protobuf::MessageLite* FindRow(const std::string& key) const;

  // Those that are active, by name.
  std::vector<v1::Machine> ActiveMachines() const;
  // By name or id. Null if there is none.
  const v1::Machine* FindMachine(const std::string& name_or_id) const;
  // Its name, or its id if it has been removed.
  std::string MachineName(const std::string& id) const;
  bool IsLive(const std::string& machine_id) const { return live.rows.contains(machine_id); }
  bool IsVoter(const std::string& machine_id) const;
  // Null if the project has had none.
  const v1::RolloutRecord* LastRollout(const std::string& project) const;
  // Its latest, if that has yet to end. Otherwise null.
  const v1::RolloutRecord* OpenRollout(const std::string& project) const;
  // Whether its latest rollout is paused.
  bool IsPaused(const std::string& project) const;
  // The services whose latest change is not committed, each with that running or paused rollout.
  std::map<std::string, const v1::RolloutRecord*> Unsettled(const std::string& project) const;
  // An empty project means all.
  Table<v1::Replica>::Range ReplicasOf(const std::string& project) const;
  // Whether it is stopped on purpose, as its machine last told the store.
  bool IsSuspended(const v1::Replica& replica) const;

  int64_t revision = 0;
  // Whether it is following the store now, and whether it has since this process started.
  bool connected = false;
  bool refreshed = false;
  // Why it does not follow a store that answers: that holds a newer format. Otherwise empty.
  std::string refusal;

  // By key. The lack of a row for one of these does not mean that the record was deleted.
  std::map<std::string, Unreadable> unreadable;
  // What each key takes in the store with its value, and the sum.
  std::map<std::string, int64_t> sizes;
  int64_t stored_bytes = 0;
  // PROJECT/DIGEST: the large files of specs, each stored once. A row of `specs` has them filled
  // in.
  Table<google::protobuf::BytesValue> files;
  // The ids in `files` that a spec refers to, by the spec's id.
  std::map<std::string, std::set<std::string>> files_of_specs;

  Table<v1::ClusterSettings> settings;  // ""
  Table<v1::Seating> seating;           // ""
  // "". Every admission of a rollout or a machine changes it, so that two cannot claim one thing.
  Table<v1::LeaseHolder> admission;
  // "". Every Mirror::Update that deletes changes it, since a key that is gone has no revision.
  Table<v1::LeaseHolder> removal;
  Table<v1::Machine> machines;        // MACHINE_ID
  Table<v1::LeaseHolder> live;        // MACHINE_ID
  Table<v1::LeaseHolder> locks;       // PROJECT, or a dot and the name of a duty
  Table<v1::ProjectRecord> projects;  // PROJECT: its committed revision
  Table<v1::ServiceSpec> specs;       // PROJECT/REVISION/SERVICE
  Table<v1::Replica> replicas;        // REPLICA
  Table<v1::Replica> one_offs;        // MACHINE_ID/REPLICA: written by that machine
  Table<v1::ReplicaStatus> statuses;  // MACHINE_ID/REPLICA
  Table<v1::RolloutRecord> rollouts;  // PROJECT/REVISION
  Table<v1::LeaseHolder> turns;       // PROJECT: every write to its journal changes it
  Table<v1::StepBatch> steps;         // PROJECT/REVISION/FIRST_STEP
  Table<v1::StepProgress> progress;   // PROJECT/REVISION/STEP
  Table<v1::CancelRequest> cancels;   // PROJECT
  Table<v1::Holding> holdings;        // VOLUME/MACHINE_ID
  Table<v1::PathHolding> paths;       // MACHINE_ID/PROJECT/SERVICE/PATH
  Table<v1::SecretRecord> secrets;    // NAME
  // The ingress's settings and certificates, each a message of machine/ingress's own.
  Table<google::protobuf::BytesValue> ingress;
  // Logins to registries, and pushes that replace pins, each a message of machine/images's own.
  Table<google::protobuf::BytesValue> images;
  // Likewise: what machine/events and machine/webhooks keep, tokens for joining, and clients'
  // notes.
  Table<google::protobuf::BytesValue> events;
  Table<google::protobuf::BytesValue> webhooks;
  Table<google::protobuf::BytesValue> tokens;
  Table<google::protobuf::BytesValue> notes;
};

// NotFound says where to look.
absl::StatusOr<v1::Machine> FindMachine(const ClusterView& view, const std::string& name_or_id);

absl::StatusOr<ClusterView> DecodeCopy(const v1::StoreCopy& copy, const Codec& codec);

}  // namespace uc
