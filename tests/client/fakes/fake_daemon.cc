#include "tests/client/fakes/fake_daemon.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/cancellation.h"
#include "base/crypto.h"
#include "base/status.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/rpc/rpc.h"
#include "resolver/validate.h"
#include "tests/client/fakes/fake_services.h"
#include "uc/v1/admin.grpc.pb.h"
#include "uc/v1/cluster.grpc.pb.h"
#include "uc/v1/monitor.grpc.pb.h"
#include "uc/v1/revision.grpc.pb.h"
#include "uc/v1/setup.grpc.pb.h"
#include "uc/v1/upkeep.grpc.pb.h"

namespace uc::testing {
namespace {

using grpc::ServerContext;
using grpc::Status;

void AddStep(v1::Plan& plan, v1::Step::Kind kind, const std::string& service) {
  v1::Step& step = *plan.add_steps();
  step.set_kind(kind);
  if (service.empty()) return;
  step.set_machine("m1");
  step.mutable_replica()->set_service(service);
  step.mutable_replica()->set_slot(1);
  step.mutable_replica()->set_revision(plan.revision());
}

void PlanService(v1::Plan& plan, const v1::ServiceSpec& spec, const v1::ServiceSpec* old) {
  v1::ServiceChange& change = *plan.add_services();
  change.set_service(spec.name());
  change.set_image(spec.container().image());
  change.set_mode(spec.mode());
  change.set_replicas(spec.replicas());
  *change.mutable_ports() = spec.ports();
  if (old != nullptr && old->DebugString() == spec.DebugString()) {
    change.set_action(v1::ServiceChange::ACTION_UNCHANGED);
    return;
  }
  change.set_action(old == nullptr ? v1::ServiceChange::ACTION_CREATE
                                   : v1::ServiceChange::ACTION_UPDATE);
  AddStep(plan, v1::Step::KIND_START, spec.name());
}

class ClusterService : public v1::Cluster::Service {
 public:
  explicit ClusterService(FakeDaemon& daemon) : daemon_(daemon) {}

  void EndStalls() { stopping_.Cancel(); }

  Status GetCluster(ServerContext* /*context*/, const v1::GetClusterRequest* /*request*/,
                    v1::GetClusterResponse* response) override {
    if (daemon_.settings.id().empty()) return ToGrpc(absl::FailedPreconditionError("no cluster"));
    *response->mutable_settings() = daemon_.settings;
    *response->mutable_machine() = daemon_.self;
    response->set_detached(daemon_.detached);
    return Status::OK;
  }

  Status SetDomain(ServerContext* /*context*/, const v1::SetDomainRequest* request,
                   v1::SetDomainResponse* /*response*/) override {
    daemon_.settings.set_domain(request->domain());
    return Status::OK;
  }

  Status ListMachines(ServerContext* /*context*/, const v1::ListMachinesRequest* /*request*/,
                      v1::ListMachinesResponse* response) override {
    response->set_quorum(!daemon_.detached);
    for (const v1::Machine& member : daemon_.members) {
      auto& entry = *response->add_machines();
      *entry.mutable_machine() = member;
      entry.set_up(!daemon_.detached || member.id() == daemon_.self.id());
    }
    return Status::OK;
  }

  Status ListServices(ServerContext* /*context*/, const v1::ListServicesRequest* request,
                      v1::ListServicesResponse* response) override {
    for (const auto& [project, services] : daemon_.projects) {
      if (!request->project().empty() && request->project() != project) continue;
      for (const auto& [name, spec] : services) {
        auto& entry = *response->add_services();
        entry.set_project(project);
        entry.set_service(name);
        entry.set_revision(daemon_.revision);
        entry.set_image(spec.container().image());
        entry.set_mode(spec.mode());
        entry.set_desired_replicas(spec.replicas());
        entry.set_ready_replicas(spec.replicas());
        *entry.mutable_ports() = spec.ports();
      }
    }
    return Status::OK;
  }

  Status ListReplicas(ServerContext* /*context*/, const v1::ListReplicasRequest* /*request*/,
                      v1::ListReplicasResponse* response) override {
    for (const auto& [project, services] : daemon_.projects) {
      for (const auto& [name, spec] : services) {
        auto& entry = *response->add_replicas();
        entry.set_machine(spec.placement().machines().empty() ? "m1"
                                                              : spec.placement().machines(0));
        for (const v1::Machine& member : daemon_.members) {
          if (member.name() == entry.machine())
            entry.mutable_replica()->set_machine_id(member.id());
        }
        entry.mutable_replica()->set_project(project);
        entry.mutable_replica()->set_service(name);
        entry.mutable_replica()->set_slot(1);
        entry.mutable_replica()->set_phase(v1::Replica::PHASE_ROUTED);
        entry.mutable_replica()->set_revision(daemon_.revision);
        entry.mutable_replica()->set_image(spec.container().image());
        entry.mutable_status()->set_state(v1::ReplicaStatus::STATE_RUNNING);
        entry.mutable_status()->set_container_id(std::string(64, 'c'));
      }
    }
    response->mutable_replicas()->Add(daemon_.more_replicas.begin(), daemon_.more_replicas.end());
    return Status::OK;
  }

  Status Broadcast(ServerContext* /*context*/, const v1::BroadcastRequest* request,
                   grpc::ServerWriter<v1::MachineReply>* writer) override {
    if (daemon_.answer) {
      for (const v1::MachineReply& reply : daemon_.answer(*request)) writer->Write(reply);
      return Status::OK;
    }
    return ToGrpc(daemon_.images.Ask(
        *request, [&](const v1::MachineReply& reply) { return writer->Write(reply); }));
  }

  Status GetResolveContext(ServerContext* /*context*/, const v1::GetResolveContextRequest* request,
                           v1::ResolveContext* response) override {
    response->set_cluster_domain(daemon_.settings.domain());
    for (const auto& [name, machine] : daemon_.images.machines) response->add_machines(name);
    for (const auto& [name, spec] : daemon_.projects[request->project()]) {
      (*response->mutable_pins())[name] = spec.container().image();
    }
    return Status::OK;
  }

  Status MakePlan(ServerContext* /*context*/, const v1::MakePlanRequest* request,
                  v1::Plan* response) override {
    *response = PlanOf(request->deployment());
    return ToGrpc(ValidateResolved(request->deployment()));
  }

  Status Deploy(ServerContext* /*context*/, const v1::DeployRequest* request,
                grpc::ServerWriter<v1::DeployEvent>* writer) override {
    daemon_.deploys.push_back(*request);
    FakeDaemon::DeployFault fault;
    if (!daemon_.deploy_faults.empty()) {
      fault = daemon_.deploy_faults.front();
      daemon_.deploy_faults.pop_front();
    }
    if (!fault.status.ok() && !fault.after_start) return ToGrpc(fault.status);
    const v1::Plan plan = PlanOf(request->deployment());
    if (plan.hash() != request->plan_hash()) return ToGrpc(absl::AbortedError("the plan changed"));

    if (!daemon_.scripts.empty() && fault.status.ok()) return Play(*writer);
    const bool stall = daemon_.stall;
    v1::DeployEvent event;
    event.mutable_started()->set_revision(plan.revision());
    writer->Write(event);
    if (!fault.status.ok()) return ToGrpc(fault.status);
    if (stall) return Stall();
    for (int step = 0; step < plan.steps_size(); ++step) {
      event.mutable_progress()->set_step(step);
      event.mutable_progress()->set_state(v1::StepProgress::STATE_DONE);
      writer->Write(event);
    }
    *event.mutable_outcome() = Finish(request->deployment());
    writer->Write(event);
    return Status::OK;
  }

  Status ListRollouts(ServerContext* /*context*/, const v1::ListRolloutsRequest* request,
                      v1::ListRolloutsResponse* response) override {
    for (const v1::GetRolloutResponse& one : daemon_.rollouts) {
      if (request->project().empty() || request->project() == one.rollout().project()) {
        *response->add_rollouts() = one.rollout();
      }
    }
    return Status::OK;
  }

  Status GetRollout(ServerContext* /*context*/, const v1::RolloutName* name,
                    v1::GetRolloutResponse* response) override {
    for (const v1::GetRolloutResponse& one : daemon_.rollouts) {
      const v1::RolloutInfo& rollout = one.rollout();
      if (rollout.project() != name->project()) continue;
      if (name->revision() == 0 ? rollout.latest() : rollout.revision() == name->revision()) {
        *response = one;
        return Status::OK;
      }
    }
    return ToGrpc(absl::NotFoundError("no such rollout"));
  }

  Status AttachRollout(ServerContext* /*context*/, const v1::RolloutName* name,
                       grpc::ServerWriter<v1::DeployEvent>* writer) override {
    daemon_.attachments.push_back(*name);
    return daemon_.scripts.empty() ? ToGrpc(absl::NotFoundError("no such rollout")) : Play(*writer);
  }

  Status CancelRollout(ServerContext* /*context*/, const v1::SteerRolloutRequest* request,
                       v1::RolloutInfo* response) override {
    daemon_.cancellations.push_back(*request);
    return Steer(*request, v1::RolloutInfo::STATE_UNDOING, *response);
  }

  Status ResumeRollout(ServerContext* /*context*/, const v1::SteerRolloutRequest* request,
                       v1::RolloutInfo* response) override {
    daemon_.resumptions.push_back(*request);
    return Steer(*request, v1::RolloutInfo::STATE_RUNNING, *response);
  }

 private:
  Status Steer(const v1::SteerRolloutRequest& request, v1::RolloutInfo::State state,
               v1::RolloutInfo& rollout) const {
    rollout.set_project(request.rollout().project());
    rollout.set_revision(request.rollout().revision());
    rollout.set_state(state);
    return ToGrpc(daemon_.steer_failure);
  }

  Status Play(grpc::ServerWriter<v1::DeployEvent>& writer) {
    const std::vector<v1::DeployEvent> script = std::move(daemon_.scripts.front());
    daemon_.scripts.pop_front();
    // Once it has the events, the test may go on and set the fields anew.
    const bool stall = daemon_.stall;
    for (const v1::DeployEvent& event : script) writer.Write(event);
    if (script.back().has_outcome()) return Status::OK;
    return stall ? Stall() : ToGrpc(absl::UnavailableError("going down"));
  }

  Status Stall() const {
    stopping_.Sleep(absl::InfiniteDuration());
    return Status::CANCELLED;
  }

  v1::Plan PlanOf(const v1::Deployment& deployment) {
    v1::Plan plan;
    plan.set_project(deployment.project());
    plan.set_revision(daemon_.revision + 1);
    const auto& services = daemon_.projects[deployment.project()];
    for (const v1::ServiceSpec& spec : deployment.services()) {
      const auto old = services.find(spec.name());
      PlanService(plan, spec, old == services.end() ? nullptr : &old->second);
    }
    for (const std::string& name : deployment.restore())
      PlanService(plan, services.at(name), nullptr);
    for (const v1::ServicePatch& patch : deployment.patches()) {
      PlanService(plan, services.at(patch.service()), nullptr);
      AddStep(plan, v1::Step::KIND_UNROUTE, patch.service());
    }
    for (const std::string& name : deployment.reversion().services())
      PlanService(plan, services.at(name), nullptr);
    for (const std::string& name : deployment.remove()) {
      v1::ServiceChange& change = *plan.add_services();
      change.set_service(name);
      change.set_action(v1::ServiceChange::ACTION_REMOVE);
      AddStep(plan, v1::Step::KIND_STOP, name);
    }
    if (plan.steps().empty()) {
      plan.set_revision(daemon_.revision);
    } else {
      AddStep(plan, v1::Step::KIND_COMMIT, "");
    }
    plan.set_hash(Sha256Hex(plan.DebugString()));
    return plan;
  }

  v1::Outcome Finish(const v1::Deployment& deployment) {
    if (daemon_.outcome.result() != v1::Outcome::RESULT_UNSPECIFIED) return daemon_.outcome;
    auto& services = daemon_.projects[deployment.project()];
    for (const v1::ServiceSpec& spec : deployment.services()) services[spec.name()] = spec;
    for (const std::string& name : deployment.remove()) services.erase(name);
    v1::Outcome outcome;
    outcome.set_result(v1::Outcome::RESULT_COMMITTED);
    outcome.set_revision(++daemon_.revision);
    return outcome;
  }

  FakeDaemon& daemon_;
  Cancellation stopping_;
};

class RevisionService : public v1::Revisions::Service {
 public:
  explicit RevisionService(FakeDaemon& daemon) : daemon_(daemon) {}

  Status GetHistory(ServerContext* /*context*/, const v1::HistoryRequest* /*request*/,
                    v1::History* response) override {
    const absl::StatusOr<v1::History> history = daemon_.histories.at(0);
    if (daemon_.histories.size() > 1) daemon_.histories.pop_front();
    if (history.ok()) *response = *history;
    return ToGrpc(history.status());
  }

 private:
  FakeDaemon& daemon_;
};

class SetupService : public v1::Setup::Service {
 public:
  explicit SetupService(FakeDaemon& daemon) : daemon_(daemon) {}

  Status Describe(ServerContext* /*context*/, const v1::DescribeRequest* request,
                  v1::DescribeResponse* response) override {
    Apply(request->options());
    *response->mutable_machine() = daemon_.self;
    if (IsMember()) *response->mutable_cluster() = daemon_.settings;
    return Status::OK;
  }

  Status Init(ServerContext* /*context*/, const v1::InitRequest* request,
              v1::InitResponse* response) override {
    if (IsMember()) return ToGrpc(absl::AlreadyExistsError("in a cluster"));
    daemon_.init = *request;
    Apply(request->options());
    daemon_.Found("");
    *response->mutable_machine() = daemon_.self;
    *response->mutable_cluster() = daemon_.settings;
    return Status::OK;
  }

  Status Admit(ServerContext* /*context*/, const v1::AdmitRequest* request,
               v1::JoinTicket* response) override {
    Forget(request->candidate().id());
    // No fake hears from another, so it is active in advance.
    daemon_.members.emplace_back(request->candidate())
        .set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    *response->mutable_cluster() = daemon_.settings;
    response->mutable_machines()->Add(daemon_.members.begin(), daemon_.members.end());
    return Status::OK;
  }

  Status Join(ServerContext* /*context*/, const v1::JoinRequest* request,
              v1::JoinResponse* response) override {
    if (!daemon_.join_failure.ok()) return ToGrpc(daemon_.join_failure);
    daemon_.settings = request->ticket().cluster();
    daemon_.members.assign(request->ticket().machines().begin(),
                           request->ticket().machines().end());
    daemon_.self.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    *response->mutable_machine() = daemon_.self;
    return Status::OK;
  }

  Status Withdraw(ServerContext* /*context*/, const v1::WithdrawRequest* request,
                  v1::WithdrawResponse* /*response*/) override {
    Forget(request->machine_id());
    return Status::OK;
  }

 private:
  bool IsMember() const { return !daemon_.settings.id().empty(); }

  void Apply(const v1::MachineOptions& options) {
    if (!IsMember() && !options.name().empty()) daemon_.self.set_name(options.name());
  }

  void Forget(const std::string& id) {
    std::erase_if(daemon_.members, [&](const v1::Machine& member) { return member.id() == id; });
  }

  FakeDaemon& daemon_;
};

class MonitorService : public v1::Monitoring::Service {
 public:
  explicit MonitorService(FakeDaemon& daemon) : daemon_(daemon) {}

  Status GetReport(ServerContext* /*context*/, const v1::GetReportRequest* /*request*/,
                   v1::ClusterReport* report) override {
    *report = daemon_.report;
    return Status::OK;
  }

 private:
  FakeDaemon& daemon_;
};

class UpkeepService : public v1::Upkeep::Service {
 public:
  explicit UpkeepService(FakeDaemon& daemon) : daemon_(daemon) {}

  Status DrainMachine(ServerContext* /*context*/, const v1::DrainRequest* request,
                      grpc::ServerWriter<v1::DrainEvent>* writer) override {
    v1::DrainEvent event;
    *event.mutable_plan() = daemon_.drain_plan;
    writer->Write(event);
    if (request->dry_run()) return Status::OK;
    daemon_.drains.push_back(*request);
    *event.mutable_result() = daemon_.drain_result;
    writer->Write(event);
    return Status::OK;
  }

 private:
  FakeDaemon& daemon_;
};

class AdminService : public v1::Admin::Service {
 public:
  explicit AdminService(FakeDaemon& daemon) : daemon_(daemon) {}

  Status RemoveMachine(ServerContext* /*context*/, const v1::RemoveMachineRequest* request,
                       v1::RemoveMachineResponse* response) override {
    const auto is_it = [&](const v1::Machine& member) { return member.id() == request->machine(); };
    if (std::erase_if(daemon_.members, is_it) == 0)
      return ToGrpc(absl::NotFoundError("no machine"));
    response->set_was_reset(!request->no_reset());
    return ToGrpc(daemon_.admin_failure);
  }

  Status Recover(ServerContext* /*context*/, const v1::RecoverRequest* request,
                 v1::RecoverResponse* response) override {
    daemon_.recoveries.push_back(*request);
    response->set_source(daemon_.self.name());
    return request->dry_run() ? Status::OK : ToGrpc(daemon_.admin_failure);
  }

  Status GetBackup(ServerContext* /*context*/, const v1::GetBackupRequest* /*request*/,
                   v1::GetBackupResponse* response) override {
    response->mutable_backup()->mutable_keys()->set_ca_certificate(daemon_.settings.id());
    (*response->mutable_backup()->mutable_store()->mutable_entries())["machines/" +
                                                                      daemon_.self.id()] = "";
    response->set_current(!daemon_.detached);
    return Status::OK;
  }

 private:
  FakeDaemon& daemon_;
};

}  // namespace

class FakeDaemon::Server {
 public:
  Server(FakeDaemon& daemon, const std::string& socket)
      : cluster_(daemon),
        setup_(daemon),
        admin_(daemon),
        revisions_(daemon),
        upkeep_(daemon),
        monitor_(daemon),
        services_(MakeFakeServices(daemon)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials());
    builder.RegisterService(&cluster_).RegisterService(&setup_).RegisterService(&admin_);
    builder.RegisterService(&revisions_).RegisterService(&upkeep_).RegisterService(&monitor_);
    builder.RegisterService(services_.get());
    server_ = builder.BuildAndStart();
    UC_CHECK(server_ != nullptr);
  }

  ~Server() {
    cluster_.EndStalls();
    server_->Shutdown(std::chrono::system_clock::now());
  }

 private:
  ClusterService cluster_;
  SetupService setup_;
  AdminService admin_;
  RevisionService revisions_;
  UpkeepService upkeep_;
  MonitorService monitor_;
  std::unique_ptr<grpc::Service> services_;
  std::unique_ptr<grpc::Server> server_;
};

FakeDaemon::FakeDaemon(const std::string& folder, const std::string& name)
    : socket_(absl::StrCat(folder, "/", name, ".sock")) {
  self.set_id(RandomId());
  self.set_name(name);
  server_ = std::make_unique<Server>(*this, socket_);
}

FakeDaemon::~FakeDaemon() = default;

void FakeDaemon::Found(const std::string& domain) {
  settings.set_id(RandomId());
  settings.set_network("10.210.0.0/16");
  settings.set_domain(domain);
  self.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
  self.set_subnet("10.210.0.0/24");
  members = {self};
}

void FakeDaemon::Stop() { server_ = nullptr; }

std::vector<v1::DeployEvent> Events(const std::vector<std::string>& texts) {
  std::vector<v1::DeployEvent> events;
  for (const std::string& text : texts) {
    UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &events.emplace_back()));
  }
  return events;
}

}  // namespace uc::testing
