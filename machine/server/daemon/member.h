#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/quorum/etcd_member.h"
#include "machine/cluster/quorum/voter_manager.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/containers/replicas/fences.h"
#include "machine/containers/replicas/replica_host.h"
#include "machine/deploy/rollout/deployer.h"
#include "machine/host/docker/engine.h"
#include "machine/ingress/router/router.h"
#include "machine/network/mesh/mesh.h"
#include "machine/server/control/cluster_member.h"
#include "uc/v1/local.pb.h"

namespace uc::alerts {
class ErrorHistory;
class ProblemWatcher;
class QuorumAlarm;
}  // namespace uc::alerts
namespace uc::blobs {
class BlobManager;
}  // namespace uc::blobs
namespace uc::events {
class EventRecorder;
class Reporter;
struct EventSources;
}  // namespace uc::events
namespace uc::join {
class JoinServer;
}  // namespace uc::join
namespace uc::maintenance {
class Repairer;
}  // namespace uc::maintenance
namespace uc::metrics {
class UsageMeter;
}  // namespace uc::metrics
namespace uc::replicas {
class PruneGuard;
}  // namespace uc::replicas
namespace uc::retention {
class LoginCollector;
class Pruner;
}  // namespace uc::retention
namespace uc::rollout {
class HistoryPruner;
}  // namespace uc::rollout
namespace uc::streams {
class LogArchive;
}  // namespace uc::streams
namespace uc::tasks {
class Runner;
class Scheduler;
}  // namespace uc::tasks
namespace uc::webhooks {
class WebhookDispatcher;
}  // namespace uc::webhooks

namespace uc::daemon {

// The keys of the membership and the seed in the machine's own database.
inline constexpr char kMembershipKey[] = "membership";
inline constexpr char kSeedKey[] = "seed";

// Owns every component that runs on a machine while it is in one epoch of one cluster. To change
// the epoch or the cluster, the daemon destroys its Member and starts another, just as if it had
// been restarted. The containers, the mesh, DNS and the ingress all outlive a Member. Thread-safe.
class Member final : public control::ClusterMember {
 public:
  // A server that serves until it is destroyed.
  class Server {
   public:
    virtual ~Server() = default;
  };

  using MeshStarter = std::function<absl::StatusOr<std::unique_ptr<mesh::Mesh>>(mesh::Options)>;

  // The settings that every Member of one daemon gets.
  struct Settings {
    process::Folders folders;
    docker::Engine* engine = nullptr;
    // See Machine.daemon_build.
    std::string build;
    // The lifetime of the machine's certificate. The daemon renews it halfway through.
    absl::Duration certificate_lifetime = absl::Hours(24 * 90);
    std::function<absl::StatusOr<std::unique_ptr<Server>>(Member&)> serve_peers;
    std::function<absl::StatusOr<std::unique_ptr<Server>>(Member&)> serve_metrics;
    MeshStarter start_mesh = mesh::Mesh::Start;
  };

  struct Options : Settings {
    sqlite::Database* database = nullptr;
    v1::Identity identity;
    v1::LocalMembership membership;
    // Asks the daemon to start a new Member with this membership. The function must not block.
    std::function<void(v1::LocalMembership)> restart_as;
  };

  // Boots in this order: the mirror, the firewall and the mesh, DNS and the ingress, and the store.
  // The containers follow once the store answers, or has had a few seconds to. Start waits for
  // neither the store nor the containers.
  static absl::StatusOr<std::unique_ptr<Member>> Start(Options options);

  // Removes all that a Member leaves running or on disk. No Member may exist during the call.
  static absl::Status RemoveLocalState(const process::Folders& folders, docker::Engine& engine,
                                       sqlite::Database& database);

  ~Member() override;

  // Makes every call that is waiting on this Member return, and stops its servers.
  void Close();

  // Waits until the cluster counts this machine as active and live. An error says what is in the
  // way.
  absl::Status AwaitActive(absl::Duration timeout) const;

  absl::Status RequireQuorum() const override;

  // Reports that a machine is in another epoch. If that epoch is to be followed, the daemon
  // restarts the Member.
  void OnOtherEpoch(const std::string& machine_id, const v1::Epoch& epoch);

  // Returns the id of the machine of a later epoch that this machine last met, or an empty string.
  std::string LaterEpochMachineId() const;

  // Asks the daemon to leave the cluster, and returns at once.
  void Leave() const;

  // Returns whether the cluster was recovered without this machine.
  bool isolated() const { return membership().stage() == v1::LocalMembership::STAGE_APART; }
  const v1::LocalMembership& membership() const override { return options_.membership; }
  v1::Machine machine() const override;
  const tls::Credentials& credentials() const { return credentials_; }
  const process::Folders& folders() const { return options_.folders; }
  const Cancellation& closing() const { return closing_; }

  docker::Engine& engine() const { return *options_.engine; }
  store::Mirror& mirror() const override { return *mirror_; }
  mesh::Mesh& mesh() const { return *mesh_; }
  peers::Channels& channels() const { return *channels_; }
  peers::Peers& peers() const override { return *peers_; }
  blobs::BlobManager& blobs() const { return *blobs_; }
  router::Router& router() const { return *router_; }
  replicas::ReplicaHost& replicas() const { return *replicas_; }
  retention::Pruner& pruner() const { return *pruner_; }
  metrics::UsageMeter& meter() const { return *meter_; }
  const streams::LogArchive& log_archive() const { return *log_archive_; }
  alerts::ErrorHistory& error_history() const { return *error_history_; }
  events::Reporter& reporter() const { return *reporter_; }
  events::EventRecorder& event_recorder() const { return *event_recorder_; }
  const events::EventSources& event_sources() const { return *event_sources_; }
  replicas::Fences& fences() { return fences_; }
  // The deployer and the session may be used only after RequireQuorum has succeeded.
  rollout::Deployer& deployer() const override { return *deployer_; }
  store::Session& session() { return *session_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  explicit Member(Options options);

  absl::Status OpenMirror();
  absl::Status StartEvents();
  absl::Status StartMesh();
  absl::Status StartReplicasAndRouter();
  void StartHousekeeping();
  absl::Status StartMonitoring();
  absl::Status StartStore();
  void StartTasksAndAlerts();
  docker::NetworkConfig DockerNetwork() const;
  std::vector<mesh::Peer> MeshPeers() const;
  // Updates this machine's record in the store with the daemon's version, and makes a joining
  // machine active once it can work.
  absl::Status UpdateMachineRecord();
  // Asks the daemon to restart the Member if the store says that Caddy is to start or stop here.
  void RestartIfIngressChanged() const;
  // Fails if a live machine cannot be reached from here.
  absl::Status CheckMesh() const;
  // Returns the active machines that do not answer a ping now, sorted by name.
  std::vector<v1::Machine> UnreachableMachines() const;
  // Asks the machine of another epoch for a ticket. With a ticket, the Member restarts in that
  // epoch. If a later epoch refuses, the Member restarts as isolated.
  absl::Status FollowEpoch(const Cancellation& stopping);
  absl::Status SaveStage(v1::LocalMembership::Stage stage) const;

  const Options options_;
  // This machine's record from the saved membership. Only its id and subnet are sure to be current.
  v1::Machine self_;
  Ipv4Prefix subnet_;
  tls::Credentials credentials_;
  Cancellation closing_;
  replicas::Fences fences_;

  mutable absl::Mutex mutex_;
  std::string other_machine_ ABSL_GUARDED_BY(mutex_);
  v1::Epoch other_epoch_ ABSL_GUARDED_BY(mutex_);

  // Each component may use the components above it. The destructor first breaks the few
  // dependencies that point the other way.
  std::unique_ptr<store::EtcdStore> store_;
  std::unique_ptr<sqlite::Database> mirror_database_;
  std::unique_ptr<store::Mirror> mirror_;
  std::unique_ptr<peers::Channels> channels_;
  std::unique_ptr<events::Reporter> reporter_;
  std::unique_ptr<events::EventRecorder> event_recorder_;
  std::unique_ptr<events::EventSources> event_sources_;
  std::unique_ptr<mesh::Mesh> mesh_;
  std::unique_ptr<peers::Peers> peers_;
  std::optional<Worker> epoch_follower_;
  std::unique_ptr<blobs::BlobManager> blobs_;
  std::unique_ptr<streams::LogArchive> log_archive_;
  std::unique_ptr<replicas::ReplicaHost> replicas_;
  std::unique_ptr<router::Router> router_;
  std::unique_ptr<retention::Pruner> pruner_;
  std::unique_ptr<replicas::PruneGuard> prune_guard_;
  std::unique_ptr<retention::LoginCollector> login_collector_;
  std::optional<Worker> log_pruner_;
  std::unique_ptr<metrics::UsageMeter> meter_;
  std::unique_ptr<alerts::ErrorHistory> error_history_;
  std::optional<store::Session> session_;
  std::optional<quorum::VoterManager> voter_manager_;
  std::optional<quorum::EtcdMember> etcd_member_;
  std::unique_ptr<webhooks::WebhookDispatcher> webhook_dispatcher_;
  std::unique_ptr<rollout::Deployer> deployer_;
  std::unique_ptr<rollout::HistoryPruner> history_pruner_;
  std::unique_ptr<maintenance::Repairer> repairer_;
  std::unique_ptr<tasks::Scheduler> scheduler_;
  std::unique_ptr<tasks::Runner> runner_;
  std::unique_ptr<alerts::ProblemWatcher> problem_watcher_;
  std::unique_ptr<alerts::QuorumAlarm> quorum_alarm_;
  std::optional<Worker> mesh_updater_;
  std::optional<Worker> record_updater_;
  std::optional<store::Mirror::Subscription> machine_changes_;
  std::unique_ptr<join::JoinServer> join_server_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Server> metrics_server_;
};

}  // namespace uc::daemon
