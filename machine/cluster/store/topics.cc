#include "machine/cluster/store/topics.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/crypto.h"
#include "machine/cluster/store/migration.h"
#include "resolver/network_names.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::store {
namespace {

constexpr char kEveryMachine[] = "all";
constexpr char kEveryIngress[] = "ingress";
constexpr size_t kManyLeases = 16;

// The tables that a machine reads only when a call or a command has made it catch up. What routes
// need of them changes together with a rollout's record or a replica's.
constexpr std::array<absl::string_view, 17> kUnannouncedTables = {
    keys::kAdmission,  keys::kRemoval,          keys::kProjects,        keys::kSpecs,
    keys::kFiles,      keys::kServiceAddresses, keys::kJournalVersions, keys::kSteps,
    keys::kProgress,   keys::kCancels,          keys::kVolumeLocations, keys::kPathLocations,
    keys::kPushedPins, keys::kEventsHead,       keys::kEvents,          keys::kWebhookProgress,
    keys::kProblems};

std::string MachineTopic(absl::string_view id) { return absl::StrCat("machine/", id); }
std::string NetworkTopic(absl::string_view name) { return absl::StrCat("network/", name); }

// Topics share a bounded set of keys, so that none ever has to be deleted. A collision only wakes a
// machine in vain.
std::string KeyOfTopic(const std::string& topic) {
  return kTopicPrefix + Sha256Hex(topic).substr(0, 4);
}

const v1::ServiceSpec* SpecAt(const ClusterView& view, const std::string& project,
                              const v1::ProjectRecord& revision, const std::string& service) {
  const auto found = revision.services().find(service);
  if (found == revision.services().end()) return nullptr;
  return view.specs.Find(keys::SpecId(project, found->second, service));
}

template <typename SpecOrReplica>
void AddNetworks(const std::string& project, const SpecOrReplica& holder, Topics& topics) {
  for (const std::string& network : NetworkNames(project, holder.networks()))
    topics.insert(NetworkTopic(network));
}

template <typename SpecOrReplica>
void AddCallers(const std::string& project, const SpecOrReplica& holder, Topics& topics) {
  AddNetworks(project, holder, topics);
  for (const v1::PortSpec& port : holder.ports()) {
    if (port.mode() != v1::PortSpec::MODE_HOST)
      topics.insert(IsForwarded(port) ? kEveryMachine : kEveryIngress);
  }
}

void AddCallersOfSpec(const std::string& project, const v1::ServiceSpec* spec, Topics& topics) {
  if (spec == nullptr) return;
  AddCallers(project, *spec, topics);
  if (!spec->caddyfile().empty()) topics.insert(kEveryIngress);
}

// Adds the topics that a machine hears for the sake of one of its containers. Returns false if the
// container is on the host's network, and so can reach every service.
bool AddTopicsHeardBy(const ClusterView& view, const v1::Replica& replica, Topics& topics) {
  const std::string& project = replica.project();
  AddNetworks(project, replica, topics);
  if (const auto* committed = SpecAt(view, project, view.projects.Get(project), replica.service()))
    AddNetworks(project, *committed, topics);
  return !UsesHostNetwork(
      view.specs.Get(keys::SpecId(project, replica.revision(), replica.service())).container());
}

// A snippet can lead to any service.
bool HasSnippets(const ClusterView& view) {
  return !view.ingress_settings.Get("").caddyfile().empty() ||
         std::ranges::any_of(view.specs.rows,
                             [](const auto& row) { return !row.second.value.caddyfile().empty(); });
}

// Collects the topics of one transaction.
class TopicCollector {
 public:
  TopicCollector(const ClusterView& view, const Codec& codec) : view_(view), codec_(codec) {}

  // `value` is null for a deletion.
  void AddWrite(const std::string& key, const std::string* value) {
    absl::string_view id = key;
    if (absl::ConsumePrefix(&id, keys::kReplicas)) {
      AddReplica(view_.replicas.Find(std::string(id)));
      if (const auto replica = Decode<v1::Replica>(key, value)) AddReplica(&*replica);
    } else if (absl::ConsumePrefix(&id, keys::kOneOffs)) {
      AddReplica(view_.one_offs.Find(std::string(id)));
      if (const auto replica = Decode<v1::Replica>(key, value)) AddReplica(&*replica);
    } else if (absl::ConsumePrefix(&id, keys::kStatuses)) {
      topics_.insert(MachineTopic(id.substr(0, id.find('/'))));
      AddReplica(view_.one_offs.Find(std::string(id)));
      AddReplica(view_.replicas.Find(std::string(id.substr(id.find('/') + 1))));
    } else if (absl::ConsumePrefix(&id, keys::kRollouts)) {
      if (const auto record = Decode<v1::RolloutRecord>(key, value)) AddRollout(*record);
    } else if (absl::ConsumePrefix(&id, keys::kTasks)) {
      AddOpenRuns(view_.tasks.Get(std::string(id)));
      if (const auto record = Decode<v1::TaskRecord>(key, value)) AddOpenRuns(*record);
    } else if (absl::ConsumePrefix(&id, keys::kLocks) && !absl::StartsWith(id, ".")) {
      // A daemon must see a lock that a late request has taken in its name.
      if (const auto holder = Decode<v1::LeaseHolder>(key, value))
        topics_.insert(MachineTopic(holder->machine_id()));
    } else if (std::ranges::none_of(kUnannouncedTables, [&](absl::string_view table) {
                 return absl::StartsWith(key, table);
               })) {
      topics_.insert(kEveryMachine);
    }
  }

  Topics Finish() && {
    if (topics_.contains(kEveryMachine)) return {kEveryMachine};
    for (const auto& [project, service] : services_)
      topics_.merge(TopicsOfService(view_, project, service));
    return std::move(topics_);
  }

 private:
  template <typename Message>
  std::optional<Message> Decode(const std::string& key, const std::string* value) const {
    Message message;
    if (value == nullptr || !codec_.Decode(key, *value, message).ok()) return std::nullopt;
    return message;
  }

  void AddReplica(const v1::Replica* replica) {
    if (replica == nullptr) return;
    topics_.insert(MachineTopic(replica->machine_id()));
    AddCallers(replica->project(), *replica, topics_);
    if (replica->role() == v1::Replica::ROLE_SERVER)
      services_.emplace(replica->project(), replica->service());
  }

  void AddOpenRuns(const v1::TaskRecord& record) {
    for (const v1::TaskRun& run : record.runs()) {
      if (!run.has_ended_at()) topics_.insert(MachineTopic(run.machine_id()));
    }
  }

  void AddRollout(const v1::RolloutRecord& record) {
    const std::string& project = record.project();
    // Every machine with a container of the project hears this topic, whatever its networks are.
    topics_.insert(NetworkTopic(DefaultNetwork(project)));
    for (const std::string& service : record.services()) {
      services_.emplace(project, service);
      AddCallersOfSpec(project, SpecAt(view_, project, record.target(), service), topics_);
    }
  }

  const ClusterView& view_;
  const Codec& codec_;
  Topics topics_;
  std::set<std::pair<std::string, std::string>> services_;
};

// Returns whether the machine has duties for which it needs every change.
bool FollowsEverything(const ClusterView& view, const std::string& machine_id) {
  const auto& members = view.etcd_members.Get("").members();
  return view.machines.Get(machine_id).membership() != v1::Machine::MEMBERSHIP_ACTIVE ||
         std::ranges::count(members, machine_id, &v1::EtcdMembers::Member::machine_id) > 0 ||
         view.IsCoordinator(machine_id) ||
         // A daemon of an earlier format announces nothing.
         !CheckMachinesReadFormat(view).ok();
}

// Returns nullopt if the machine hears everything.
std::optional<Topics> TopicsHeardBy(const ClusterView& view, const std::string& machine_id) {
  if (FollowsEverything(view, machine_id) || view.host_callers.rows.contains(machine_id))
    return std::nullopt;
  Topics topics = {kEveryMachine, MachineTopic(machine_id)};
  if (view.machines.Get(machine_id).ingress()) {
    if (HasSnippets(view)) return std::nullopt;
    topics.insert(kEveryIngress);
  }
  for (const auto* table : {&view.replicas, &view.one_offs}) {
    for (const auto& [id, row] : table->rows) {
      if (row.value.machine_id() != machine_id) continue;
      if (!AddTopicsHeardBy(view, row.value, topics)) return std::nullopt;
      topics.insert(NetworkTopic(DefaultNetwork(row.value.project())));
    }
  }
  return topics;
}

}  // namespace

Topics TopicsOfService(const ClusterView& view, const std::string& project,
                       const std::string& service) {
  Topics topics;
  AddCallersOfSpec(project, SpecAt(view, project, view.projects.Get(project), service), topics);
  if (const v1::RolloutRecord* open = view.OpenRollout(project))
    AddCallersOfSpec(project, SpecAt(view, project, open->target(), service), topics);
  for (const auto& [name, row] : view.replicas.Under(absl::StrCat(project, ".", service, "."))) {
    if (row.value.service() == service) AddCallers(project, row.value, topics);
  }
  return topics;
}

void AddTopicsOfReplica(const v1::Replica& replica, Topics& topics) {
  AddCallers(replica.project(), replica, topics);
}

std::set<std::string> AudienceOf(const ClusterView& view, const Topics& topics) {
  const bool everyone = topics.contains(kEveryMachine);
  const bool ingresses = topics.contains(kEveryIngress) || HasSnippets(view);
  std::set<std::string> audience;
  for (const auto& [id, row] : view.machines.rows) {
    if (everyone || (ingresses && row.value.ingress()) || view.host_callers.rows.contains(id))
      audience.insert(id);
  }
  for (const auto* table : {&view.replicas, &view.one_offs}) {
    // The replicas of a service follow each other, and mostly hear the same topics.
    const v1::Replica* judged = nullptr;
    bool hears = false;
    for (const auto& [id, row] : table->rows) {
      const v1::Replica& replica = row.value;
      if (judged == nullptr || judged->service() != replica.service() ||
          judged->project() != replica.project() || judged->revision() != replica.revision() ||
          !std::ranges::equal(judged->networks(), replica.networks())) {
        judged = &replica;
        Topics heard;
        hears = !AddTopicsHeardBy(view, replica, heard) ||
                std::ranges::find_first_of(heard, topics) != heard.end();
      }
      if (hears) audience.insert(replica.machine_id());
    }
  }
  std::erase_if(audience, [&](const std::string& id) {
    return view.machines.Get(id).membership() != v1::Machine::MEMBERSHIP_ACTIVE;
  });
  return audience;
}

std::optional<std::set<std::string>> MachinesCalledBy(const ClusterView& view,
                                                      const std::string& machine_id) {
  const std::optional<Topics> heard = TopicsHeardBy(view, machine_id);
  if (!heard) return std::nullopt;
  std::set<std::string> machines;
  const v1::Replica* judged = nullptr;
  bool called = false;
  for (const auto& [name, row] : view.replicas.rows) {
    const v1::Replica& replica = row.value;
    if (judged == nullptr || judged->service() != replica.service() ||
        judged->project() != replica.project()) {
      judged = &replica;
      const Topics topics = TopicsOfService(view, replica.project(), replica.service());
      called = std::ranges::find_first_of(topics, *heard) != topics.end();
    }
    if (called) machines.insert(replica.machine_id());
  }
  return machines;
}

bool HasLostManyLeases(const ClusterView& view) {
  return view.machines.rows.size() > view.live.rows.size() + kManyLeases;
}

void AnnounceOnTopics(const ClusterView& view, const Codec& codec, Transaction& transaction) {
  TopicCollector collector(view, codec);
  for (const Transaction::Put& put : transaction.puts) collector.AddWrite(put.key, &put.value);
  for (const Transaction::Delete& deletion : transaction.deletes)
    collector.AddWrite(deletion.key, nullptr);
  std::set<std::string> keys;
  for (const std::string& topic : std::move(collector).Finish()) keys.insert(KeyOfTopic(topic));
  if (keys.size() > Transaction::kMaxWrites / 2) keys = {KeyOfTopic(kEveryMachine)};
  for (const std::string& key : keys) transaction.puts.push_back({.key = key});
}

std::vector<std::string> WatchedPrefixes(const ClusterView& view, const std::string& machine_id) {
  const std::optional<Topics> topics = TopicsHeardBy(view, machine_id);
  if (!topics) return {};
  // The end of a lease and the removal of a machine are not announced.
  std::vector<std::string> prefixes = {keys::kLive, keys::kMachines};
  for (const std::string& topic : *topics) prefixes.push_back(KeyOfTopic(topic));
  return prefixes;
}

}  // namespace uc::store
