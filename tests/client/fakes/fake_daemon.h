#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/connection.h"
#include "tests/resolver/fakes/fake_images.h"
#include "uc/v1/admin.pb.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/lifecycle.pb.h"
#include "uc/v1/monitor.pb.h"
#include "uc/v1/revision.pb.h"
#include "uc/v1/setup.pb.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::testing {

// A daemon behind a real gRPC server on a unix socket. It remembers members and committed specs,
// and plans one replica a service. Touch the fields only while no call is under way.
class FakeDaemon {
 public:
  // How the next Deploy call goes wrong.
  struct DeployFault {
    absl::Status status;
    bool after_start = false;
  };

  // The machine is in no cluster until Init, Join or Found.
  FakeDaemon(const std::string& folder, const std::string& name);
  ~FakeDaemon();

  Connection connection() const { return {.unix_socket = socket_}; }

  // Makes it a cluster of one.
  void Found(const std::string& domain = "lab.test");

  // Closes the socket and every connection.
  void Stop();

  v1::Machine self;
  // Its id is empty outside a cluster.
  v1::ClusterSettings settings;
  std::vector<v1::Machine> members;
  bool detached = false;
  FakeImages images;
  // If set, it answers broadcasts in place of `images`.
  std::function<std::vector<v1::MachineReply>(const v1::BroadcastRequest&)> answer;
  v1::ClusterReport report;
  // Committed specs, by project and service.
  std::map<std::string, std::map<std::string, v1::ServiceSpec>> projects;
  uint64_t revision = 0;
  // Listed after the committed services' replicas.
  std::vector<v1::ListReplicasResponse::Entry> more_replicas;

  std::deque<DeployFault> deploy_faults;
  // With a result, deploys end so, and commit nothing.
  v1::Outcome outcome;
  // Deploy stays silent after `started`, until the daemon stops.
  bool stall = false;

  // What each Deploy that starts, or AttachRollout, sends in place of its usual events. A script
  // with no outcome breaks off as Unavailable, or stalls.
  std::deque<std::vector<v1::DeployEvent>> scripts;
  std::vector<v1::GetRolloutResponse> rollouts;
  // What GetHistory gives, in turn; the last one stays.
  std::deque<absl::StatusOr<v1::History>> histories;
  absl::Status steer_failure;
  absl::Status join_failure;
  // How the calls of Admin end, after they have done their work.
  absl::Status admin_failure;

  // What a drain foresees, and how it ends.
  v1::DrainReport drain_plan;
  v1::DrainReport drain_result;

  // What the calls of lifecycle.proto give, and how they end.
  v1::ServiceDetails details;
  std::vector<v1::ControlEvent> control_events;
  v1::ProjectVolumes project_volumes;
  absl::Status service_failure;

  std::vector<v1::ControlRequest> controls;
  std::vector<v1::DrainRequest> drains;
  std::vector<v1::DeployRequest> deploys;
  std::vector<v1::RolloutName> attachments;
  std::vector<v1::SteerRolloutRequest> cancellations;
  std::vector<v1::SteerRolloutRequest> resumptions;
  v1::InitRequest init;
  std::vector<v1::RecoverRequest> recoveries;

 private:
  class Server;

  std::string socket_;
  std::unique_ptr<Server> server_;
};

// From Protobuf's text format.
std::vector<v1::DeployEvent> Events(const std::vector<std::string>& texts);

}  // namespace uc::testing
