#include "tests/machine/cluster/peers/fakes/fake_peers.h"

#include <utility>

namespace uc::testing {

void FakePeers::Kill(const std::string& machine_id) {
  const absl::MutexLock lock(&mutex_);
  dead_.insert(machine_id);
}

void FakePeers::GiveImage(const std::string& machine_id, const v1::InspectImageResponse& image) {
  const absl::MutexLock lock(&mutex_);
  images_[machine_id] = image;
}

void FakePeers::ScriptStart(const std::string& replica, absl::StatusOr<v1::OrderResult> result) {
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

std::vector<v1::Order> FakePeers::orders() const {
  const absl::MutexLock lock(&mutex_);
  return orders_;
}

void FakePeers::Ask(const Call& call, const v1::Query& query, Done<v1::Answer> done) {
  done(Answer(call.machine_id, query));
}

void FakePeers::Instruct(const Call& call, const v1::Order& order, Done<v1::OrderResult> done) {
  bool hold = false;
  {
    const absl::MutexLock lock(&mutex_);
    orders_.push_back(order);
    hold = order.has_start() && std::exchange(hold_, false);
    held_ = held_ || hold;
  }
  if (!hold) return done(Obey(call.machine_id, order));
  waiters_.Run([this, call, order, done](const Cancellation&) {
    {
      const Cancellation::Hook hook(*call.cancellation, [this] { Release(); });
      const auto released = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return !held_; };
      const absl::MutexLock lock(&mutex_, absl::Condition(&released));
    }
    done(call.cancellation->cancelled() ? absl::CancelledError("cancelled")
                                        : Obey(call.machine_id, order));
  });
}

absl::Status FakePeers::ReadImage(const Call& /*call*/, const v1::ExportImageRequest& request,
                                  const std::function<absl::Status(const ByteSource&)>& consume) {
  std::string rest = request.image_id();
  return consume([&] { return std::exchange(rest, ""); });
}

absl::StatusOr<v1::Answer> FakePeers::Answer(const std::string& machine_id,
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

absl::StatusOr<v1::OrderResult> FakePeers::Obey(const std::string& machine_id,
                                                const v1::Order& order) {
  const absl::MutexLock lock(&mutex_);
  if (dead_.contains(machine_id)) return absl::UnavailableError("no answer");
  if (scripts_.contains(order.start())) return scripts_.at(order.start());
  if (order.control().action() == v1::Order::Control::ACTION_START &&
      scripts_.contains(order.control().replicas(0)))
    return scripts_.at(order.control().replicas(0));
  for (const std::string& routed : order.confirm_routes().routed()) {
    if (routed == unroutable_) return absl::FailedPreconditionError("its port is taken");
  }
  if (order.has_start()) running_[order.start()] = machine_id;
  running_.erase(order.stop());
  return v1::OrderResult();
}

}  // namespace uc::testing
