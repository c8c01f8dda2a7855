// How a Member boots and ends. The rest of the class is in member_status.cc.
#include "machine/server/daemon/member.h"

#include <set>
#include <utility>

#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/join/join_server.h"
#include "machine/cluster/peers/grpc/grpc_peers.h"
#include "machine/containers/blobs/blob_manager.h"
#include "machine/containers/replicas/prune_guard.h"
#include "machine/containers/streams/access_log.h"
#include "machine/deploy/rollout/history_pruner.h"
#include "machine/host/ports/ports.h"
#include "machine/operations/maintenance/repairer.h"
#include "machine/operations/retention/login_collector.h"
#include "machine/operations/retention/pruner.h"
#include "machine/server/daemon/cluster_report.h"
#include "machine/server/daemon/task_host.h"
#include "machine/telemetry/alerts/error_history.h"
#include "machine/telemetry/alerts/problem_watcher.h"
#include "machine/telemetry/alerts/quorum_alarm.h"
#include "machine/telemetry/events/cluster_journal.h"
#include "machine/telemetry/events/mesh_journals.h"
#include "machine/telemetry/events/reporter.h"
#include "machine/telemetry/metrics/usage_meter.h"
#include "machine/telemetry/webhooks/webhook_dispatcher.h"

namespace uc::daemon {
namespace {

using Stage = v1::LocalMembership;

constexpr char kDockerNetwork[] = "uc";

std::string MirrorPath(const process::Folders& folders) { return folders.data + "/mirror.db"; }

std::string BlobFolder(const process::Folders& folders) { return folders.data + "/blobs"; }

std::string LogArchiveFolder(const process::Folders& folders) { return folders.data + "/logs"; }

absl::Status RemoveMirror(const process::Folders& folders) {
  for (const char* suffix : {"-wal", "-shm", ""})
    UC_RETURN_IF_ERROR(RemoveAll(MirrorPath(folders) + suffix));
  return absl::OkStatus();
}

}  // namespace

Member::Member(Options options) : options_(std::move(options)), fences_(*options_.database) {}

absl::StatusOr<std::unique_ptr<Member>> Member::Start(Options options) {
  std::unique_ptr<Member> member(new Member(std::move(options)));
  UC_RETURN_IF_ERROR(member->OpenMirror());
  UC_RETURN_IF_ERROR(member->StartEvents());
  UC_RETURN_IF_ERROR(member->StartMesh());
  UC_RETURN_IF_ERROR(member->StartReplicasAndRouter());
  member->replicas_->Run();
  member->StartHousekeeping();
  UC_RETURN_IF_ERROR(member->StartMonitoring());
  UC_ASSIGN_OR_RETURN(member->server_, member->options_.serve_peers(*member));
  UC_RETURN_IF_ERROR(member->StartStore());
  member->blobs_->Run();
  return member;
}

absl::Status Member::RemoveLocalState(const process::Folders& folders, docker::Engine& engine,
                                      sqlite::Database& database) {
  // The containers go first, so that they can finish their requests. If Docker is down, the
  // ingress, etcd, DNS and the mesh are still removed.
  absl::Status containers = replicas::ReplicaHost::RemoveContainers(engine, database, folders);
  UC_RETURN_IF_ERROR(proxy::Ingress::Remove(folders));
  UC_RETURN_IF_ERROR(quorum::EtcdMember::Remove(database, folders));
  UC_RETURN_IF_ERROR(dns::Server::Remove(folders));
  UC_RETURN_IF_ERROR(mesh::Mesh::Remove(folders));
  UC_RETURN_IF_ERROR(containers);
  UC_RETURN_IF_ERROR(engine.ProtectVolumes({}));
  if (absl::Status network = engine.RemoveNetwork(kDockerNetwork); !absl::IsNotFound(network)) {
    UC_RETURN_IF_ERROR(network);
  }
  UC_RETURN_IF_ERROR(RemoveAll(folders.data + "/tls"));
  for (const std::string& path : {BlobFolder(folders), LogArchiveFolder(folders),
                                  folders.AccessLog(), folders.data + backups::kCacheFolder})
    UC_RETURN_IF_ERROR(RemoveAll(path));
  UC_RETURN_IF_ERROR(events::Reporter::Remove(folders));
  UC_RETURN_IF_ERROR(retention::Pruner::RemoveBallast(folders.data));
  return RemoveMirror(folders);
}

Member::~Member() {
  Close();
  // Runs use the replicas to their end.
  runner_ = nullptr;
  // The replicas and the router call each other, so the replicas must halt before either is
  // destroyed.
  if (replicas_ != nullptr) replicas_->Halt();
}

void Member::Close() {
  closing_.Cancel();
  if (store_ != nullptr) store_->Close();
  if (mirror_ != nullptr) mirror_->Close();
  server_ = nullptr;
  metrics_server_ = nullptr;
}

absl::Status Member::OpenMirror() {
  for (const v1::Machine& machine : membership().machines()) {
    if (machine.id() == options_.identity.machine_id()) self_ = machine;
  }
  UC_ASSIGN_OR_RETURN(subnet_,
                      Annotate(Ipv4Prefix::Parse(self_.subnet()), "this machine's subnet"));
  const std::string& epoch_id = membership().cluster().epoch().id();
  UC_ASSIGN_OR_RETURN(
      credentials_,
      tls::IssueCredentials(membership().keys(), {.machine_id = self_.id(),
                                                  .epoch_id = epoch_id,
                                                  .address = ports::MachineAddress(subnet_),
                                                  .now = absl::Now(),
                                                  .lifetime = options_.certificate_lifetime}));
  store_ = std::make_unique<store::EtcdStore>(credentials_, epoch_id);
  const auto open = [&]() -> absl::Status {
    UC_ASSIGN_OR_RETURN(
        mirror_database_,
        sqlite::Database::Open(MirrorPath(folders()), sqlite::Database::Durability::kRelaxed));
    UC_ASSIGN_OR_RETURN(const auto seed, options_.database->Load<v1::StoreCopy>(kSeedKey));
    if (seed) UC_RETURN_IF_ERROR(store::Mirror::Seed(*mirror_database_, *seed));
    UC_ASSIGN_OR_RETURN(
        mirror_, store::Mirror::Open(*mirror_database_, *store_,
                                     store::Codec(membership().keys().store_key()), epoch_id));
    return absl::OkStatus();
  };
  absl::Status opened = open();
  if (!absl::IsDataLoss(opened)) return opened;
  LogWarning("the mirror is damaged, and will be filled again from the store: ", opened.message());
  mirror_database_ = nullptr;
  UC_RETURN_IF_ERROR(RemoveMirror(folders()));
  return open();
}

absl::Status Member::StartEvents() {
  channels_ =
      std::make_unique<peers::Channels>(*mirror_, credentials_, membership().cluster().epoch());
  UC_ASSIGN_OR_RETURN(reporter_, events::Reporter::Start(folders(), *mirror_, self_));
  event_recorder_ = std::make_unique<events::EventRecorder>(*mirror_, self_.id());
  event_sources_ = std::make_unique<events::EventSources>(
      events::ConnectToJournals(*mirror_, self_.id(), reporter_->journal(), *channels_));
  return absl::OkStatus();
}

absl::Status Member::StartMesh() {
  UC_ASSIGN_OR_RETURN(const Ipv4Prefix network,
                      Ipv4Prefix::Parse(membership().cluster().network()));
  UC_ASSIGN_OR_RETURN(
      mesh_, options_.start_mesh(
                 {.folders = folders(),
                  .private_key = options_.identity.wireguard_private_key(),
                  .network = network,
                  .subnet = subnet_,
                  .port = static_cast<uint16_t>(membership().wireguard_port()),
                  .mtu = static_cast<int>(membership().wireguard_mtu()),
                  .peers = MeshPeers(),
                  .public_ports = self_.ingress() ? proxy::IngressPorts(mirror_->Read(
                                                        [](const store::ClusterView& view) {
                                                          return router::BuildRoutes(view, {}, "");
                                                        }))
                                                  : std::vector<uint16_t>()}));
  peers_ = peers::ConnectToPeers(
      *mirror_, *channels_,
      {.machine_id = self_.id(),
       .on_other_epoch = [this](const auto& id, const auto& epoch) { OnOtherEpoch(id, epoch); }});
  epoch_follower_.emplace(
      RetryOnFailure("asking about another epoch",
                     [this](const Cancellation& stopping) { return FollowEpoch(stopping); }));
  return absl::OkStatus();
}

absl::Status Member::StartReplicasAndRouter() {
  if (!self_.ingress()) UC_RETURN_IF_ERROR(proxy::Ingress::Remove(folders()));
  blobs_ = std::make_unique<blobs::BlobManager>(
      *mirror_, *peers_,
      blobs::BlobManager::Options{.machine_id = self_.id(),
                                  .folder = BlobFolder(folders()),
                                  .store_key = membership().keys().store_key(),
                                  .closing = &closing_});
  log_archive_ = std::make_unique<streams::LogArchive>(LogArchiveFolder(folders()));
  const auto keep_log = [this](const v1::Replica& replica, const Cancellation& stopping) {
    if (engine().streams() == nullptr) return;
    LogIfError("keeping the log of " + replica.name(),
               log_archive_->Keep(*engine().streams(), replica, stopping));
  };
  UC_ASSIGN_OR_RETURN(
      replicas_, replicas::ReplicaHost::Open(
                     engine(), *options_.database, *mirror_,
                     {.machine_id = self_.id(),
                      .folders = folders(),
                      .network = DockerNetwork(),
                      .on_status = [this] { router_->RefreshWithoutWaiting(); },
                      .on_engine_up =
                          [this] { LogIfError("repairing the firewall", mesh_->RepairFirewall()); },
                      .on_observed =
                          [this](const replicas::ObservedStatus& observed) {
                            reporter_->ReportReplica(observed);
                          },
                      .before_removal = keep_log,
                      .open_blob = [this](const v1::Blob& blob) { return blobs_->Open(blob); }}));
  std::set<std::string> kept;
  for (const v1::ReplicaStatus& status : replicas_->Statuses()) kept.insert(status.name());
  reporter_->ForgetReplicasExcept(kept);
  UC_ASSIGN_OR_RETURN(
      router_, router::Router::Start(*mirror_, *peers_,
                                     {.folders = folders(),
                                      .machine_id = self_.id(),
                                      .address = ports::MachineAddress(subnet_),
                                      .ingress = self_.ingress(),
                                      .local_statuses = [this] { return replicas_->Statuses(); },
                                      .open_ports =
                                          [this](std::vector<uint16_t> ports) {
                                            return mesh_->SetPublicPorts(std::move(ports));
                                          },
                                      .set_packet_rules =
                                          [this](const firewall::PacketRules& rules) {
                                            return mesh_->SetPacketRules(rules);
                                          },
                                      .list_flows = [this] { return mesh_->ListFlows(); }}));
  return absl::OkStatus();
}

docker::NetworkConfig Member::DockerNetwork() const {
  return {.name = kDockerNetwork,
          .bridge = ports::kBridgeInterface,
          .subnet = subnet_,
          .mtu = static_cast<int>(membership().wireguard_mtu()),
          .trusted_interface = ports::kMeshInterface};
}

void Member::StartHousekeeping() {
  const auto volumes_in_use = [this] {
    std::set<std::string> volumes;
    for (const v1::ReplicaStatus& status : replicas_->Statuses())
      volumes.insert(status.writable_volumes().begin(), status.writable_volumes().end());
    return volumes;
  };
  prune_guard_ = std::make_unique<replicas::PruneGuard>(
      engine(), *mirror_,
      replicas::PruneGuard::Options{.machine_id = self_.id(),
                                    .network = DockerNetwork(),
                                    .volumes_in_use = volumes_in_use,
                                    .on_network_created = [this] {
                                      LogIfError("repairing the firewall", mesh_->RepairFirewall());
                                    }});
  login_collector_ = std::make_unique<retention::LoginCollector>(*mirror_, self_.id());
  log_pruner_.emplace([this](const Cancellation&) {
    log_archive_->Prune(streams::LogLimits::For(folders().data), absl::Now());
    LogIfError("trimming the access log",
               streams::TrimAccessLog(folders().AccessLog(), streams::LogLimits::For(folders().log),
                                      absl::Now()));
    return absl::Minutes(1);
  });
}

absl::Status Member::StartMonitoring() {
  pruner_ = std::make_unique<retention::Pruner>(
      engine(), *options_.database, *mirror_,
      retention::Pruner::Options{.machine_id = self_.id(),
                                 .epoch_id = membership().cluster().epoch().id(),
                                 .data_folder = folders().data});
  meter_ = std::make_unique<metrics::UsageMeter>(engine());
  error_history_ = std::make_unique<alerts::ErrorHistory>();
  UC_ASSIGN_OR_RETURN(metrics_server_, options_.serve_metrics(*this));
  return absl::OkStatus();
}

absl::Status Member::StartStore() {
  // An isolated machine stops its etcd member. The old store may still have a quorum of evicted
  // machines, and must accept no more changes.
  if (isolated()) return quorum::EtcdMember::Remove(*options_.database, folders());

  UC_RETURN_IF_ERROR(store::WriteEtcdCredentials(folders(), credentials_));
  const quorum::EtcdMember::Options etcd_options = {
      .folders = folders(),
      .machine = self_,
      .membership = membership(),
      .remove_member = [this](uint64_t id) { return voter_manager_->RemoveMember(id); },
      .restart_member =
          [this](const auto& restart) { return voter_manager_->RestartMember(restart); }};
  if (membership().stage() == Stage::STAGE_FOUNDING) {
    UC_ASSIGN_OR_RETURN(const auto seed, options_.database->Load<v1::StoreCopy>(kSeedKey));
    if (!seed) return absl::DataLossError("the seed of the new store is missing");
    UC_RETURN_IF_ERROR(quorum::EtcdMember::Bootstrap(*store_, *options_.database, mirror_->codec(),
                                                     etcd_options, *seed));
    UC_RETURN_IF_ERROR(SaveStage(Stage::STAGE_MEMBER));
  }
  session_.emplace(*mirror_, self_.id());
  voter_manager_.emplace(*store_, *mirror_, *session_);
  etcd_member_.emplace(*store_, *options_.database, *mirror_, etcd_options);
  webhook_dispatcher_ = std::make_unique<webhooks::WebhookDispatcher>(*event_sources_, *session_);
  deployer_ = std::make_unique<rollout::Deployer>(*mirror_, *session_, *peers_);
  history_pruner_ = std::make_unique<rollout::HistoryPruner>(*mirror_);
  repairer_ = std::make_unique<maintenance::Repairer>(*mirror_, *deployer_, self_.id());
  mesh_updater_.emplace(RetryOnFailure(
      "updating the mesh", [this](const Cancellation&) { return mesh_->SetPeers(MeshPeers()); }));
  record_updater_.emplace(RetryOnFailure(
      "announcing this machine", [this](const Cancellation&) { return UpdateMachineRecord(); }));
  machine_changes_.emplace(*mirror_, std::vector<std::string>{store::keys::kMachines}, [this] {
    mesh_updater_->Wake();
    record_updater_->Wake();
  });
  join_server_ = std::make_unique<join::JoinServer>(
      *mirror_, join::JoinServer::Options{.credentials = credentials_,
                                          .keys = membership().keys(),
                                          .open_firewall_port = [this](uint16_t port) {
                                            return mesh_->SetJoinPort(port);
                                          }});
  StartTasksAndAlerts();
  mirror_->Follow(self_.id());
  return absl::OkStatus();
}

void Member::StartTasksAndAlerts() {
  scheduler_ = std::make_unique<tasks::Scheduler>(*mirror_, self_.id(),
                                                  [this] { return MakeJobPlacer(*this); });
  runner_ = std::make_unique<tasks::Runner>(*mirror_, self_.id(), ExecutorOf(*this));
  const auto gather_report = [this] { return GatherReport(*this); };
  problem_watcher_ = std::make_unique<alerts::ProblemWatcher>(*mirror_, self_.id(), gather_report);
  quorum_alarm_ = std::make_unique<alerts::QuorumAlarm>(
      *mirror_, *peers_, alerts::QuorumAlarm::Options{self_.id(), gather_report});
}

std::vector<mesh::Peer> Member::MeshPeers() const {
  std::vector<mesh::Peer> peers;
  const auto add = [&](const v1::Machine& machine) {
    const absl::StatusOr<Ipv4Prefix> subnet = Ipv4Prefix::Parse(machine.subnet());
    if (machine.id() == self_.id() || !subnet.ok()) return;
    peers.push_back(
        {.public_key = machine.wireguard_public_key(),
         .subnet = *subnet,
         .endpoints = {machine.wireguard_endpoints().begin(), machine.wireguard_endpoints().end()},
         .daemon_only = machine.membership() == v1::Machine::MEMBERSHIP_EVICTED});
  };
  mirror_->Read([&](const store::ClusterView& view) {
    if (view.settings.Get("").epoch().id() == membership().cluster().epoch().id()) {
      for (const auto& [id, row] : view.machines.rows) add(row.value);
    } else {
      for (const v1::Machine& machine : membership().machines()) add(machine);
    }
  });
  return peers;
}

void Member::Leave() const {
  v1::LocalMembership next = membership();
  next.set_stage(Stage::STAGE_LEAVING);
  options_.restart_as(std::move(next));
}

v1::Machine Member::machine() const {
  return mirror_->Read([this](const store::ClusterView& view) {
    v1::Machine machine =
        view.machines.rows.contains(self_.id()) ? view.machines.Get(self_.id()) : self_;
    if (view.has_synced && !view.machines.rows.contains(self_.id()))
      machine.set_membership(v1::Machine::MEMBERSHIP_LEAVING);
    machine.set_voter(!isolated() && view.IsVoter(self_.id()));
    if (isolated()) machine.set_membership(v1::Machine::MEMBERSHIP_EVICTED);
    return machine;
  });
}

absl::Status Member::SaveStage(v1::LocalMembership::Stage stage) const {
  v1::LocalMembership saved = membership();
  saved.set_stage(stage);
  return options_.database->Apply(
      {{kMembershipKey, saved.SerializeAsString()}, {kSeedKey, std::nullopt}});
}

}  // namespace uc::daemon
