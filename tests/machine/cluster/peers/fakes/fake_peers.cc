#include "tests/machine/cluster/peers/fakes/fake_peers.h"

#include <utility>

#include "base/archive/image_archive.h"

namespace uc::testing {

void FakePeers::Kill(const std::string& machine_id) {
  const absl::MutexLock lock(&mutex_);
  dead_.insert(machine_id);
}

void FakePeers::GiveImage(const std::string& machine_id, const v1::InspectImageResponse& image) {
  const absl::MutexLock lock(&mutex_);
  images_[machine_id] = image;
}

void FakePeers::ScriptStart(const std::string& replica, absl::StatusOr<v1::CommandResult> result) {
  const absl::MutexLock lock(&mutex_);
  scripts_[replica] = std::move(result);
}

void FakePeers::RefuseRoute(const std::string& replica) {
  const absl::MutexLock lock(&mutex_);
  unroutable_ = replica;
}

void FakePeers::HoldNextStart() {
  const absl::MutexLock lock(&mutex_);
  hold_ = true;
}

void FakePeers::AwaitHeld() { const absl::MutexLock lock(&mutex_, absl::Condition(&held_)); }

void FakePeers::Release() {
  const absl::MutexLock lock(&mutex_);
  held_ = false;
}

std::set<std::string> FakePeers::running() const {
  const absl::MutexLock lock(&mutex_);
  std::set<std::string> names;
  for (const auto& [name, machine] : running_) names.insert(name);
  return names;
}

std::vector<v1::MachineCommand> FakePeers::commands() const {
  const absl::MutexLock lock(&mutex_);
  return commands_;
}

void FakePeers::SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) {
  done(HandleQuery(call.machine_id, query));
}

void FakePeers::Send(const Call& call, const v1::MachineCommand& command,
                     Done<v1::CommandResult> done) {
  bool hold = false;
  {
    const absl::MutexLock lock(&mutex_);
    commands_.push_back(command);
    hold = command.has_start() && std::exchange(hold_, false);
    held_ = held_ || hold;
  }
  if (!hold) return done(Execute(call.machine_id, command));
  waiters_.Run([this, call, command, done](const Cancellation&) {
    {
      const Cancellation::Hook hook(*call.cancellation, [this] { Release(); });
      const auto released = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return !held_; };
      const absl::MutexLock lock(&mutex_, absl::Condition(&released));
    }
    done(call.cancellation->cancelled() ? absl::CancelledError("cancelled")
                                        : Execute(call.machine_id, command));
  });
}

absl::Status FakePeers::ReadImage(const Call& /*call*/, const v1::ExportImageRequest& request,
                                  const std::function<absl::Status(const ByteSource&)>& consume) {
  std::string rest = request.image_id() + " " + CopyName(request.digest());
  return consume([&] { return std::exchange(rest, ""); });
}

absl::StatusOr<v1::Answer> FakePeers::HandleQuery(const std::string& machine_id,
                                                  const v1::Query& query) const {
  const absl::MutexLock lock(&mutex_);
  if (dead_.contains(machine_id)) return absl::UnavailableError("no answer");
  v1::Answer answer;
  if (query.has_inspect_image()) {
    if (!images_.contains(machine_id)) return absl::NotFoundError("no such image");
    *answer.mutable_inspect_image() = images_.at(machine_id);
  }
  for (const auto& [name, machine] : running_) {
    if (machine != machine_id || !query.has_inspect_replicas()) continue;
    v1::ReplicaStatus& status = *answer.mutable_inspect_replicas()->add_replicas();
    status.set_name(name);
    status.set_state(v1::ReplicaStatus::STATE_RUNNING);
  }
  return answer;
}

absl::StatusOr<v1::CommandResult> FakePeers::Execute(const std::string& machine_id,
                                                     const v1::MachineCommand& command) {
  const absl::MutexLock lock(&mutex_);
  if (dead_.contains(machine_id)) return absl::UnavailableError("no answer");
  if (scripts_.contains(command.start())) return scripts_.at(command.start());
  if (command.control().action() == v1::MachineCommand::Control::ACTION_START &&
      scripts_.contains(command.control().replicas(0)))
    return scripts_.at(command.control().replicas(0));
  for (const std::string& routed : command.confirm_routes().routed()) {
    if (routed == unroutable_) return absl::FailedPreconditionError("its port is taken");
  }
  if (command.has_start()) running_[command.start()] = machine_id;
  running_.erase(command.stop());
  return v1::CommandResult();
}

}  // namespace uc::testing
