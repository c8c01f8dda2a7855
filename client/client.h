// The client of a cluster, for the command line and for other programs. It never prints or exits.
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
#include "uc/v1/admin.pb.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"
#include "uc/v1/setup.pb.h"

namespace uc {

namespace v1 {
class ConfigureIngressRequest;
class ConfigureIngressResponse;
}  // namespace v1

class Transport;

struct ClientOptions {
  // The connections are tried in order. If there are several, the client skips one whose machine is
  // in no cluster or is not the machine that was saved. It uses a machine that is out of touch with
  // the others only as a last resort.
  std::vector<Connection> connections;
  DialOptions dial;
  // How long the client keeps trying to follow a rollout while no connection works, for example
  // while a daemon restarts.
  absl::Duration reconnect_window = absl::Seconds(20);
  // Is told about each connection that was skipped. The callback must not call the client.
  std::function<void(const std::string&)> on_warning;
};

struct PlanOptions {
  // Drops the services' pins, and asks the registry again where the pull policy allows that.
  bool pull = false;
  // Seeds the names that are generated for unnamed services. By default the seed is random.
  std::optional<uint64_t> seed;
  // The path of Docker's config.json: see DockerConfigPath. If a registry refuses the machines, the
  // logins in this file are tried.
  std::string docker_config;
  // Waits until the project's open rollout has ended. Without waiting, the plan may have
  // `open_rollout` set, and is then only a forecast.
  bool wait = true;
  // Is told the revision of each rollout that the call waits for.
  std::function<void(uint64_t)> on_waiting;
  // Has the plan reveal the commands, snippets and variables that are no secrets.
  bool show_values = false;
};

// A resolved deployment, together with the plan that would carry it out.
struct PlannedDeploy {
  v1::Deployment deployment;
  // The plan's notices include those of the resolver.
  v1::Plan plan;
  // The logins that the machines need to pull the images. Deploy stores them in the cluster.
  std::vector<v1::Login> logins;
};

// A Client talks to one cluster, through any of its machines. The first call connects, and later
// calls share that connection. A call that fails with Unavailable is repeated on the next
// connection, unless its comment says otherwise.
//
// The class is thread-safe. Callbacks run on the calling thread.
class Client {
 public:
  using OnReply = std::function<bool(const v1::MachineReply&)>;
  using OnEvent = std::function<void(const v1::DeployEvent&)>;

  explicit Client(ClientOptions options);
  ~Client();

  // Resolves the deployment, and asks the cluster for a plan. It changes nothing.
  absl::StatusOr<PlannedDeploy> Plan(const v1::Deployment& deployment,
                                     const PlanOptions& options = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // Returns the deployment as Plan would resolve it, with a digest in each image.
  absl::StatusOr<v1::Deployment> Pin(const v1::Deployment& deployment,
                                     const std::string& docker_config,
                                     const Cancellation& cancellation = Cancellation::Never());

  // Rolls out exactly this plan and follows the rollout to its end, through another machine if
  // necessary. Returns Aborted if the cluster has changed since the plan was made; the caller
  // should then plan again. After an error nothing has changed, unless RolloutMayGoOn is true of
  // it. Cancelling stops following the rollout, but does not stop the rollout. `on_event` gets each
  // stage, and each line of a job's output, only once.
  absl::StatusOr<v1::Outcome> Deploy(const PlannedDeploy& planned, const OnEvent& on_event = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // Works like Deploy, but returns the rollout's name as soon as the rollout has started.
  absl::StatusOr<v1::RolloutName> DeployDetached(
      const PlannedDeploy& planned, const Cancellation& cancellation = Cancellation::Never());

  // Follows a rollout as Deploy does, starting at its latest stage. For a rollout that has already
  // ended, it returns the outcome at once.
  absl::StatusOr<v1::Outcome> AttachRollout(
      const v1::RolloutName& rollout, const OnEvent& on_event = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Sends the image to one machine, leaving out the layers that the cluster already has. A rollout
  // or Distribute then copies the image to other machines.
  absl::StatusOr<PushProgress> PushImage(const ImagePush& push,
                                         const Cancellation& cancellation = Cancellation::Never());

  // Passes each machine's reply to `on_reply` as it arrives, until `on_reply` returns false.
  absl::Status Broadcast(const v1::BroadcastRequest& request, const OnReply& on_reply,
                         const Cancellation& cancellation = Cancellation::Never());

  // Works like Broadcast, but returns all the replies, sorted by machine name. An empty `machines`
  // means every machine.
  absl::StatusOr<std::vector<v1::MachineReply>> Ask(
      const std::vector<std::string>& machines, const v1::Query& query,
      const Cancellation& cancellation = Cancellation::Never());

  // From now on, uses the connections that were saved for this machine only as a last resort.
  void Avoid(const std::string& machine_id);

  // The remaining methods are the calls of cluster.proto, image.proto, admin.proto and setup.proto,
  // which document them. setup.h makes the set-up calls in the right order.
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
  // The request should name the revision, so that a repeated call cannot cancel a later rollout.
  absl::StatusOr<v1::RolloutInfo> CancelRollout(
      const v1::SteerRolloutRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  // This call is not repeated, because the rollout may meanwhile have paused at another job.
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

  // The request should name the machine by id, so that a repeated call finds it after a rename.
  absl::StatusOr<v1::Machine> UpdateMachine(
      const v1::UpdateMachineRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RemoveMachineResponse> RemoveMachine(
      const v1::RemoveMachineRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  // Only a dry run is repeated, because a recovery on a second machine could found a second store.
  absl::StatusOr<v1::RecoverResponse> Recover(
      const v1::RecoverRequest& request, const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::Machine> Rejoin(const std::string& machine,
                                     const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::GetBackupResponse> GetBackup(
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RepairStoreResponse> RepairStore(
      const v1::RepairStoreRequest& request,
      const Cancellation& cancellation = Cancellation::Never());

  // The request and the response are declared in uc/v1/ingress.pb.h.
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
  // Lets the SDK's other classes make their calls on this client's connection.
  friend Transport& TransportOf(Client& client) { return *client.transport_; }

  absl::Duration reconnect_window_;
  std::unique_ptr<Transport> transport_;
};

// Returns true if an error from Deploy means only that the client lost sight of the rollout, which
// may still be running.
bool RolloutMayGoOn(const absl::Status& status);

// Makes an error for which RolloutMayGoOn is true, and whose message says how to attach. A revision
// of zero means that the rollout may not have started.
absl::Status LostSightOf(const v1::RolloutName& rollout, const absl::Status& cause);

// Makes the name of a rollout. Revision zero means the project's latest rollout.
v1::RolloutName NameRollout(const std::string& project, uint64_t revision = 0);

}  // namespace uc
