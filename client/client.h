// The way into a cluster, for the command line and for other programs. It never prints or exits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "client/connection.h"
#include "client/image_push.h"
#include "client/transport/dial.h"
#include "uc/v1/admin.pb.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"
#include "uc/v1/setup.pb.h"

namespace uc {

namespace v1 {
class ConfigureIngressRequest;
class ConfigureIngressResponse;
}  // namespace v1

class Links;

struct ClientOptions {
  // Tried in turn. Of several, one is passed over if its machine is in no cluster or is not the
  // saved one; and one that is out of touch with the others serves only if none is better.
  std::vector<Connection> connections;
  DialOptions dial;
  // How long a rollout is followed on when no connection works, as while a daemon restarts.
  absl::Duration reconnect_window = absl::Seconds(20);
  // Told of each connection that was passed over. It must not call the client.
  std::function<void(const std::string&)> on_warning;
};

struct PlanOptions {
  // Drops the services' pins, and asks the registry where the pull policy allows it.
  bool pull = false;
  // Decides the names of services that have none. By default it is random.
  std::optional<uint64_t> seed;
  // Docker's config.json, whose logins are tried where a registry refuses the machines. See
  // DockerConfigPath.
  std::string docker_config;
  // Waits for the end of a rollout that the project has under way. Without that, the plan may have
  // `open_rollout` set, and be only a forecast.
  bool wait = true;
  // Told the revision of each rollout that it waits for.
  std::function<void(uint64_t)> on_waiting;
};

// A resolved deployment, and what it would do.
struct PlannedDeploy {
  v1::Deployment deployment;
  // Its notices include the resolver's.
  v1::Plan plan;
  // What the machines need to pull its images. Deploy leaves them with the cluster.
  std::vector<v1::Login> logins;
};

// Thread-safe. The first call connects, and later ones share that connection. A call that is
// Unavailable moves on to the next connection by itself. Callbacks run on the calling thread.
class Client {
 public:
  using OnReply = std::function<bool(const v1::MachineReply&)>;
  using OnEvent = std::function<void(const v1::DeployEvent&)>;

  explicit Client(ClientOptions options);
  ~Client();

  // Resolves the deployment and has the cluster plan it. Changes nothing.
  absl::StatusOr<PlannedDeploy> Plan(const v1::Deployment& deployment,
                                     const PlanOptions& options = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // The deployment as Plan would resolve it, with a digest in each image.
  absl::StatusOr<v1::Deployment> Pin(const v1::Deployment& deployment,
                                     const std::string& docker_config,
                                     const Cancellation& cancellation = Cancellation::Never());

  // Rolls out exactly that plan, and follows it to its end, through another machine if need be.
  // Aborted if the cluster has changed since: plan again. After an error nothing has changed,
  // unless RolloutMayGoOn. Cancelling stops the following, not the rollout. No leg, and no line
  // of a job, is told twice.
  absl::StatusOr<v1::Outcome> Deploy(const PlannedDeploy& planned, const OnEvent& on_event = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // As Deploy, but returns the rollout's name as soon as it has started.
  absl::StatusOr<v1::RolloutName> DeployDetached(
      const PlannedDeploy& planned, const Cancellation& cancellation = Cancellation::Never());

  // Follows a rollout as Deploy does, from its latest leg. One that has ended gives its outcome.
  absl::StatusOr<v1::Outcome> AttachRollout(
      const v1::RolloutName& rollout, const OnEvent& on_event = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Brings the image to one machine, with only the layers that the cluster lacks. A rollout, or
  // Distribute, takes it on to others.
  absl::StatusOr<PushProgress> PushImage(const ImagePush& push,
                                         const Cancellation& cancellation = Cancellation::Never());

  // Gives `on_reply` one reply for each machine, as they come, until it returns false.
  absl::Status Broadcast(const v1::BroadcastRequest& request, const OnReply& on_reply,
                         const Cancellation& cancellation = Cancellation::Never());

  // As Broadcast, with all the replies by the machines' names. No `machines` means every one.
  absl::StatusOr<std::vector<v1::MachineReply>> Ask(
      const std::vector<std::string>& machines, const v1::Query& query,
      const Cancellation& cancellation = Cancellation::Never());

  // From now on, the connections that were saved for this machine are the last resort.
  void Avoid(const std::string& machine_id);

  // The rest are the calls of cluster.proto, image.proto, admin.proto and setup.proto, which
  // describe them. For the steps of a set-up in their order, see setup.h.
  absl::StatusOr<v1::GetClusterResponse> GetCluster(
      const Cancellation& cancellation = Cancellation::Never());
  absl::Status SetDomain(const std::string& domain,
                         const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListMachinesResponse> ListMachines(
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListServicesResponse> ListServices(
      const std::string& project = "", const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListReplicasResponse> ListReplicas(
      const std::string& project = "", const Cancellation& cancellation = Cancellation::Never());

  absl::StatusOr<v1::ListRolloutsResponse> ListRollouts(
      const std::string& project = "", const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::GetRolloutResponse> GetRollout(
      const v1::RolloutName& rollout, const Cancellation& cancellation = Cancellation::Never());
  // Give the revision, so that a repeated call cannot reach a later rollout.
  absl::StatusOr<v1::RolloutInfo> CancelRollout(
      const v1::SteerRolloutRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  // Not repeated: the rollout may have paused again meanwhile, at another job.
  absl::StatusOr<v1::RolloutInfo> ResumeRollout(
      const v1::SteerRolloutRequest& request,
      const Cancellation& cancellation = Cancellation::Never());

  absl::StatusOr<v1::DistributeResponse> Distribute(
      const v1::DistributeRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::InspectRemoteImageResponse> TryLogin(
      const v1::TryLoginRequest& request, const Cancellation& cancellation = Cancellation::Never());
  absl::Status SaveLogins(const std::vector<v1::Login>& logins,
                          const Cancellation& cancellation = Cancellation::Never());

  // Name the machine by its id, so that a repeated call finds it after a change of name.
  absl::StatusOr<v1::Machine> UpdateMachine(
      const v1::UpdateMachineRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RemoveMachineResponse> RemoveMachine(
      const v1::RemoveMachineRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  // Only a dry run is repeated: on a second machine, a recovery might found a second store.
  absl::StatusOr<v1::RecoverResponse> Recover(
      const v1::RecoverRequest& request, const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::Machine> Rejoin(const std::string& machine,
                                     const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::GetBackupResponse> GetBackup(
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RepairStoreResponse> RepairStore(
      const v1::RepairStoreRequest& request,
      const Cancellation& cancellation = Cancellation::Never());

  // Its messages are in uc/v1/ingress.pb.h.
  absl::StatusOr<v1::ConfigureIngressResponse> ConfigureIngress(
      const v1::ConfigureIngressRequest& request,
      const Cancellation& cancellation = Cancellation::Never());

  absl::StatusOr<v1::DescribeResponse> Describe(const v1::MachineOptions& options,
                                                const Cancellation& cancellation);
  absl::StatusOr<v1::InitResponse> Init(const v1::InitRequest& request,
                                        const Cancellation& cancellation);
  absl::StatusOr<v1::InitResponse> Restore(const v1::RestoreRequest& request,
                                           const Cancellation& cancellation);
  absl::Status Reset(const Cancellation& cancellation);
  absl::StatusOr<v1::JoinTicket> Admit(const v1::AdmitRequest& request,
                                       const Cancellation& cancellation);
  absl::StatusOr<v1::JoinResponse> Join(const v1::JoinRequest& request,
                                        const Cancellation& cancellation);
  absl::Status Withdraw(const std::string& machine_id, const Cancellation& cancellation);

 private:
  // For the classes that make the calls of the other services.
  friend Links& LinksOf(Client& client) { return *client.links_; }

  using WantsMore = std::function<bool(const v1::DeployEvent&)>;

  absl::StatusOr<v1::ResolveContext> GetResolveContext(const std::string& project,
                                                       const Cancellation& cancellation);
  absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment,
                                    const Cancellation& cancellation);
  // One call, on each connection in turn while it is Unavailable. `on_sending` runs each time that
  // the request goes out, which is read anew each time.
  absl::Status Stream(const v1::DeployRequest& request, const std::function<void()>& on_sending,
                      const WantsMore& on_event, const Cancellation& cancellation);
  absl::Status Stream(const v1::RolloutName& request, const std::function<void()>& on_sending,
                      const WantsMore& on_event, const Cancellation& cancellation);
  // Streams again and again, until `on_event` wants no more.
  template <typename Request>
  absl::Status Follow(const std::string& project, const Request& request, const WantsMore& on_event,
                      const Cancellation& cancellation);

  absl::Duration reconnect_window_;
  std::unique_ptr<Links> links_;
};

// Whether an error of Deploy means that the client lost sight of a rollout, not that there is none.
bool RolloutMayGoOn(const absl::Status& status);

// Makes such an error, which says how to attach. With no revision, it may not have started.
absl::Status LostSightOf(const v1::RolloutName& rollout, const absl::Status& cause);

// Revision zero means the project's latest.
v1::RolloutName NameRollout(const std::string& project, uint64_t revision = 0);

}  // namespace uc
