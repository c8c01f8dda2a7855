#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/quorum/seat.h"
#include "machine/cluster/quorum/steward.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/containers/replicas/fences.h"
#include "machine/containers/replicas/replica_host.h"
#include "machine/deploy/rollout/deployer.h"
#include "machine/host/docker/engine.h"
#include "machine/ingress/router/traffic.h"
#include "machine/network/mesh/mesh.h"
#include "machine/server/control/cluster_member.h"
#include "uc/v1/local.pb.h"

namespace uc {

class Repairer;
class HistoryPruner;
class JoinGate;
class Chronicler;
class LoginCollector;
class Postmaster;
class PruneGuard;
class Pruner;
class Reporter;
class UsageMeter;
struct EventSources;

// Keys of the machine's own database.
inline constexpr char kMembershipKey[] = "membership";
inline constexpr char kSeedKey[] = "seed";

// Everything that runs on a machine while it is in one epoch of one cluster. To change either, the
// daemon destroys its Member and starts another, just as if it had been restarted: containers, the
// mesh, DNS and the ingress all outlive it. Thread-safe.
class Member final : public ClusterMember {
 public:
  // Serves until it is destroyed.
  class Server {
   public:
    virtual ~Server() = default;
  };

  using MeshStarter = std::function<absl::StatusOr<std::unique_ptr<Mesh>>(Mesh::Options)>;

  struct Options {
    Folders folders;
    Engine* engine = nullptr;
    Database* database = nullptr;
    v1::Identity identity;
    v1::LocalMembership membership;
    // See Machine.daemon_build.
    std::string build;
    absl::Duration certificate_lifetime;
    std::function<absl::StatusOr<std::unique_ptr<Server>>(Member&)> serve_peers;
    std::function<absl::StatusOr<std::unique_ptr<Server>>(Member&)> serve_metrics;
    MeshStarter start_mesh;
    // Asks the daemon to start afresh with this membership. It must not block.
    std::function<void(v1::LocalMembership)> restart_as;
  };

  // Boots in order: the mirror, the firewall and the mesh, DNS and the ingress, the store. The
  // containers follow once the store answers, or has had a few seconds to. It waits for neither.
  static absl::StatusOr<std::unique_ptr<Member>> Start(Options options);

  // Removes all that a Member leaves running or on disk. None may exist.
  static absl::Status RemoveTraces(const Folders& folders, Engine& engine, Database& database);

  ~Member() override;

  // Makes every call that is waiting on it return.
  void Close();

  // Waits until the cluster counts it as active and live. An error says what is in the way.
  absl::Status AwaitActive(absl::Duration timeout) const;

  absl::Status RequireQuorum() const override;

  // Tells that a machine is in another epoch. If that epoch is to be followed, the daemon restarts.
  void NoteEpoch(const std::string& machine_id, const v1::Epoch& epoch);

  // The machine of a later epoch that it last met, or empty.
  std::string LaterMachine() const;

  // Has the daemon leave the cluster.
  void Leave() const;

  bool apart() const { return membership().stage() == v1::LocalMembership::STAGE_APART; }
  const v1::LocalMembership& membership() const override { return options_.membership; }
  v1::Machine machine() const override;
  const Credentials& credentials() const { return credentials_; }
  const Folders& folders() const { return options_.folders; }
  const Cancellation& closing() const { return closing_; }

  Engine& engine() const { return *options_.engine; }
  Mirror& mirror() const override { return *mirror_; }
  Mesh& mesh() const { return *mesh_; }
  Peers& peers() const override { return *peers_; }
  Traffic& traffic() const { return *traffic_; }
  ReplicaHost& replicas() const { return *replicas_; }
  Pruner& pruner() const { return *pruner_; }
  UsageMeter& meter() const { return *meter_; }
  Reporter& reporter() const { return *reporter_; }
  Chronicler& chronicler() const { return *chronicler_; }
  const EventSources& event_sources() const { return *event_sources_; }
  Fences& fences() { return fences_; }
  // These two only after RequireQuorum has succeeded.
  Deployer& deployer() const override { return *deployer_; }
  Session& session() { return *session_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  explicit Member(Options options);

  absl::Status OpenMirror();
  absl::Status StartEvents();
  absl::Status StartMesh();
  absl::Status StartTraffic();
  void StartHousekeeping();
  absl::Status StartMonitoring();
  absl::Status StartStore();
  NetworkConfig DockerNetwork() const;
  std::vector<MeshPeer> MeshPeers() const;
  absl::Status Announce();
  // Has the daemon restart, if the store says that Caddy is to start or stop here.
  void FollowIngressChoice() const;
  // Fails if a live machine cannot be reached from here.
  absl::Status CheckMesh() const;
  // The active machines that do not answer now, by name.
  std::vector<v1::Machine> SilentMachines() const;
  absl::Status FollowEpoch(const Cancellation& stopping);
  absl::Status SaveStage(v1::LocalMembership::Stage stage) const;

  const Options options_;
  // As it was told; only its id and subnet are sure to be current.
  v1::Machine self_;
  Ipv4Prefix subnet_;
  Credentials credentials_;
  Cancellation closing_;
  Fences fences_;

  mutable absl::Mutex mutex_;
  std::string other_machine_ ABSL_GUARDED_BY(mutex_);
  v1::Epoch other_epoch_ ABSL_GUARDED_BY(mutex_);

  // Each may use those before it. The destructor unties the few that look the other way.
  std::unique_ptr<EtcdStore> store_;
  std::unique_ptr<Database> mirror_database_;
  std::unique_ptr<Mirror> mirror_;
  std::unique_ptr<Reporter> reporter_;
  std::unique_ptr<Chronicler> chronicler_;
  std::unique_ptr<EventSources> event_sources_;
  std::unique_ptr<Mesh> mesh_;
  std::unique_ptr<Peers> peers_;
  std::optional<Worker> epoch_follower_;
  std::unique_ptr<ReplicaHost> replicas_;
  std::unique_ptr<Traffic> traffic_;
  std::unique_ptr<Pruner> pruner_;
  std::unique_ptr<PruneGuard> prune_guard_;
  std::unique_ptr<LoginCollector> login_collector_;
  std::unique_ptr<UsageMeter> meter_;
  std::optional<Session> session_;
  std::optional<Steward> steward_;
  std::optional<Seat> seat_;
  std::unique_ptr<Postmaster> postmaster_;
  std::unique_ptr<Deployer> deployer_;
  std::unique_ptr<HistoryPruner> history_pruner_;
  std::unique_ptr<Repairer> repairer_;
  std::optional<Worker> mesh_updater_;
  std::optional<Worker> announcer_;
  std::optional<Mirror::Subscription> machine_changes_;
  std::unique_ptr<JoinGate> join_gate_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Server> metrics_server_;
};

}  // namespace uc
