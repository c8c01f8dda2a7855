#include "machine/containers/replicas/one_off.h"

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/container_config.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kAnnouncementTimeout = absl::Seconds(10);

}  // namespace

std::string NewOneOffName(const std::string& project, const std::string& service) {
  return absl::StrCat(project, ".", service, ".run-", RandomId().substr(0, 8));
}

absl::StatusOr<std::unique_ptr<OneOff>> OneOff::Create(ReplicaHost& host, v1::LocalReplica settings,
                                                       const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(host.EngineStatus());
  v1::Replica replica = settings.replica();
  settings.clear_replica();
  if (replica.name().empty()) replica.set_name(NewOneOffName(replica.project(), replica.service()));
  replica.set_role(v1::Replica::ROLE_ONE_OFF);
  replica.set_phase(v1::Replica::PHASE_STARTING);
  replica.set_machine_id(host.options_.machine_id);
  v1::LocalReplica record = RecordFor(replica, {});
  record.MergeFrom(settings);
  std::unique_ptr<OneOff> one_off;
  {
    const absl::MutexLock lock(&host.mutex_);
    UC_ASSIGN_OR_RETURN(std::shared_ptr<Controller> controller,
                        host.AddController(std::move(record)));
    host.held_one_offs_.insert(replica.name());
    one_off.reset(new OneOff(host, std::move(controller)));
  }
  Controller& controller = *one_off->controller_;
  UC_RETURN_IF_ERROR(controller.AwaitConditionOrEnd(
      [](const auto&, const auto& status) { return !status.container_id().empty(); },
      cancellation));
  if (const std::string failure = controller.record().failure(); !failure.empty())
    return absl::FailedPreconditionError("the container " + failure);
  const std::string id = store::keys::StatusId(replica);
  UC_RETURN_IF_ERROR(Annotate(host.mirror_.Await(
                                  [&](const store::ClusterView& view) {
                                    return view.one_offs.rows.contains(id) &&
                                           view.statuses.rows.contains(id);
                                  },
                                  kAnnouncementTimeout),
                              "telling the cluster of the container"));
  return one_off;
}

std::vector<std::string> OneOff::ListDetached(const ReplicaHost& host) {
  std::vector<std::string> names;
  for (const std::shared_ptr<Controller>& controller : host.Controllers()) {
    if (!controller->one_off()) continue;
    const v1::LocalReplica record = controller->record();
    if (record.detached() && record.goal() != v1::LocalReplica::GOAL_REMOVE)
      names.push_back(controller->name());
  }
  return names;
}

std::unique_ptr<OneOff> OneOff::Adopt(ReplicaHost& host, const std::string& name) {
  std::shared_ptr<Controller> controller = host.Find(name);
  if (controller == nullptr) return nullptr;
  std::unique_ptr<OneOff> one_off(new OneOff(host, std::move(controller)));
  one_off->outlives_ = true;
  return one_off;
}

OneOff::~OneOff() {
  if (!outlives_) LogIfError(name(), BeginRemoval());
  ReleaseHold();
}

absl::StatusOr<bool> OneOff::Start(const Cancellation& cancellation) {
  outlives_ = record().detached();
  ReleaseHold();
  UC_RETURN_IF_ERROR(controller_->AwaitConditionOrEnd(
      [](const auto& record, const auto&) { return !record.unstarted(); }, cancellation));
  return !controller_->record().unstarted();
}

absl::StatusOr<OneOff::ExitResult> OneOff::AwaitEnd(const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const v1::CommandResult result, controller_->AwaitJob(cancellation));
  const std::string& failure = result.failure();
  if (controller_->record().unstarted())
    return ExitResult{.start_error = failure, .failure = failure};
  return ExitResult{.exit_code = controller_->status().exit_code(), .failure = failure};
}

absl::Status OneOff::Remove(const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(BeginRemoval());
  return controller_->AwaitStopped({}, cancellation).status();
}

void OneOff::ReleaseHold() {
  const absl::MutexLock lock(&host_.mutex_);
  host_.held_one_offs_.erase(name());
  host_.Wake(controller_);
}

absl::Status OneOff::BeginRemoval() {
  UC_RETURN_IF_ERROR(
      controller_->SetGoal(controller_->record().replica(), v1::LocalReplica::GOAL_REMOVE)
          .status());
  host_.Wake(controller_);
  return absl::OkStatus();
}

}  // namespace uc::replicas
