#include "testing/machines.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "base/version.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::testing {
namespace {

using State = v1::ReplicaStatus;

constexpr int64_t kNanoCpus = 4'000'000'000;
constexpr int64_t kMemoryBytes = int64_t{8} << 30;

v1::CommandResult Failed(const std::string& failure, const std::string& output = "") {
  v1::CommandResult result;
  result.set_failure(failure);
  result.set_output(ValidUtf8(output));
  return result;
}

bool IsWanted(const v1::Replica* replica) {
  return replica != nullptr && replica->phase() != v1::Replica::PHASE_LEAVING;
}

std::string VolumeOf(const v1::Replica& replica, const v1::Mount& mount) {
  if (!mount.source().empty()) return mount.source();
  return SlotVolumePrefix(replica.project(), replica.service(), replica.slot()) +
         Sha256Hex(mount.target()).substr(0, 8);
}

}  // namespace

void Machines::Container::Start() {
  status.set_state(State::STATE_STARTING);
  *status.mutable_started_at() = ToProto(absl::Now());
  settles_at = absl::Now() + image.delay;
  failure.clear();
}

void Machines::Container::Settle() {
  const bool serves = replica.role() == v1::Replica::ROLE_SERVER;
  if (serves && image.exit_code == 0) return status.set_state(State::STATE_RUNNING);
  status.set_exit_code(image.exit_code);
  if (image.exit_code == 0) return status.set_state(State::STATE_COMPLETED);
  status.set_state(serves && replica.keep_trying() ? State::STATE_RESTARTING
                                                   : State::STATE_STOPPED);
  failure =
      absl::StrCat("exited with code ", image.exit_code, serves ? " before it became ready" : "");
}

Machines::Machines(store::Mirror& mirror, const Registry& registry)
    : mirror_(mirror),
      registry_(registry),
      reconciler_([this](const Cancellation&) { return Reconcile() - absl::Now(); }),
      subscription_(mirror, {store::keys::kReplicas}, [this] { reconciler_.Wake(); }) {}

void Machines::CreateVolume(const std::string& machine_id, const std::string& volume) {
  const absl::MutexLock lock(&mutex_);
  hosts_[machine_id].volumes.insert(volume);
}

void Machines::SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) {
  done(Respond(call.machine_id, query));
}

void Machines::Send(const Call& call, const v1::MachineCommand& command,
                    Done<v1::CommandResult> done) {
  commands_.Run([this, call, command, done](const Cancellation&) { done(Execute(call, command)); });
}

absl::StatusOr<v1::Answer> Machines::Respond(const std::string& machine_id,
                                             const v1::Query& query) {
  const absl::MutexLock lock(&mutex_);
  const Host& host = hosts_[machine_id];
  v1::Answer answer;
  switch (query.query_case()) {
    case v1::Query::kPing:
      answer.mutable_ping()->set_daemon_version(std::string(Version()));
      *answer.mutable_ping()->mutable_time() = ToProto(absl::Now());
      return answer;
    case v1::Query::kInspectImage: {
      // A pull by digest gives an image no tag.
      const std::string& image = query.inspect_image().image();
      const absl::StatusOr<Registry::Entry> entry = registry_.Find(image);
      if (!entry.ok() || !image.ends_with(entry->digest) || !host.images.contains(entry->pin)) {
        return absl::NotFoundError("no such image");
      }
      v1::InspectImageResponse& found = *answer.mutable_inspect_image();
      found.set_id("sha256:" + Sha256Hex(entry->digest));
      found.add_repo_digests(entry->pin);
      found.set_platform(kPlatform);
      *found.mutable_created() = ToProto(entry->created);
      return answer;
    }
    case v1::Query::kInspectRemoteImage: {
      UC_ASSIGN_OR_RETURN(const auto entry, registry_.Find(query.inspect_remote_image().image()));
      answer.mutable_inspect_remote_image()->set_digest(entry.digest);
      answer.mutable_inspect_remote_image()->add_platforms(kPlatform);
      return answer;
    }
    // The simulated volumes hold no files, so an edit never has a conflict.
    case v1::Query::kPreviewEdits:
      answer.mutable_preview_edits();
      return answer;
    case v1::Query::kInspectReplicas: {
      v1::InspectReplicasResponse& report = *answer.mutable_inspect_replicas();
      const std::string& project = query.inspect_replicas().project();
      for (const auto& [name, container] : containers_) {
        if (container.replica.machine_id() != machine_id) continue;
        if (project.empty() || container.replica.project() == project)
          *report.add_replicas() = container.status;
      }
      report.mutable_volumes()->Add(host.volumes.begin(), host.volumes.end());
      report.set_nano_cpus(kNanoCpus);
      report.set_memory_bytes(kMemoryBytes);
      return answer;
    }
    case v1::Query::kReadOutput: {
      const auto found = containers_.find(query.read_output().replica());
      if (found == containers_.end() || found->second.replica.machine_id() != machine_id) {
        return absl::NotFoundError("it has no container on that machine");
      }
      const std::string& output = found->second.image.output;
      answer.mutable_read_output()->set_text(
          ValidUtf8(absl::ClippedSubstr(output, query.read_output().offset())));
      answer.mutable_read_output()->set_offset(output.size());
      return answer;
    }
    default:
      return Unsupported();
  }
}

absl::StatusOr<v1::CommandResult> Machines::Execute(const Call& call,
                                                    const v1::MachineCommand& command) {
  UC_RETURN_IF_ERROR(mirror_.AwaitRevision(command.store_revision()));
  switch (command.command_case()) {
    case v1::MachineCommand::kFetchImage:
      return Fetch(call.machine_id, command.fetch_image().image());
    case v1::MachineCommand::kStart:
    case v1::MachineCommand::kRunJob:
      UC_RETURN_IF_ERROR(Create(command.start() + command.run_job()));
      return AwaitSettled(command.start() + command.run_job(), command, *call.cancellation);
    case v1::MachineCommand::kMonitor:
    case v1::MachineCommand::kCheck:
      return AwaitSettled(command.monitor() + command.check(), command, *call.cancellation);
    case v1::MachineCommand::kConfirmRoutes:
    case v1::MachineCommand::kStop:
    case v1::MachineCommand::kRemove:
      Reconcile();
      return v1::CommandResult();
    default:
      return Unsupported();
  }
}

absl::StatusOr<v1::CommandResult> Machines::Fetch(const std::string& machine_id,
                                                  const std::string& image) {
  UC_ASSIGN_OR_RETURN(const Registry::Entry entry, registry_.Find(image));
  const absl::MutexLock lock(&mutex_);
  v1::CommandResult result;
  result.set_detail(hosts_[machine_id].images.insert(entry.pin).second ? "pulled"
                                                                       : "already there");
  return result;
}

absl::Status Machines::Create(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  Container container;
  v1::Replica& replica = container.replica;
  const v1::ContainerSpec spec = mirror_.Read([&](const store::ClusterView& view) {
    if (IsWanted(view.replicas.Find(name))) replica = view.replicas.Get(name);
    return view.specs
        .Get(store::keys::SpecId(replica.project(), replica.revision(), replica.service()))
        .container();
  });
  if (replica.name().empty() || containers_.contains(name)) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const Registry::Entry entry, registry_.Find(replica.image()));
  container.image = entry.image;
  container.status.set_name(name);
  container.status.set_container_id(Sha256Hex(name));
  for (const v1::Mount& mount : spec.mounts()) {
    if (mount.type() != v1::Mount::TYPE_VOLUME) continue;
    hosts_[replica.machine_id()].volumes.insert(VolumeOf(replica, mount));
    if (HoldsData(mount)) container.status.add_writable_volumes(VolumeOf(replica, mount));
  }
  container.Start();
  containers_[name] = std::move(container);
  return absl::OkStatus();
}

absl::StatusOr<v1::CommandResult> Machines::AwaitSettled(const std::string& name,
                                                         const v1::MachineCommand& command,
                                                         const Cancellation& cancellation) {
  Reconcile();
  reconciler_.Wake();
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  const auto settled = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return cancelled || command.no_wait() || !containers_.contains(name) ||
           containers_.at(name).status.state() != State::STATE_STARTING;
  };
  const absl::MutexLock lock(&mutex_, absl::Condition(&settled));
  if (cancelled) return absl::CancelledError("cancelled");
  if (!containers_.contains(name)) return Failed("has no container");
  const Container& container = containers_.at(name);
  if (command.no_wait() || container.failure.empty()) return v1::CommandResult();
  return Failed(container.failure, container.image.output);
}

absl::Time Machines::Reconcile() {
  const absl::MutexLock lock(&mutex_);
  absl::Time next = absl::InfiniteFuture();
  const auto reconcile = [&](const v1::Replica& wanted, Container& container) {
    const bool revived = wanted.life() > container.replica.life();
    container.replica = wanted;
    const State::State state = container.status.state();
    if (wanted.phase() == v1::Replica::PHASE_RETIRED) {
      if (state == State::STATE_COMPLETED) return;
      container.status.set_state(State::STATE_STOPPED);
      if (container.failure.empty()) container.failure = "was stopped";
      return;
    }
    if (revived && state != State::STATE_RUNNING) container.Start();
    if (container.status.state() != State::STATE_STARTING) return;
    if (absl::Now() >= container.settles_at) return container.Settle();
    next = std::min(next, container.settles_at);
  };
  const auto edit = [&](const store::ClusterView& view,
                        store::Transaction& transaction) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    std::erase_if(containers_,
                  [&](const auto& entry) { return !IsWanted(view.replicas.Find(entry.first)); });
    std::set<std::string> published;
    for (auto& [name, container] : containers_) {
      reconcile(view.replicas.Get(name), container);
      const std::string& id = *published.insert(store::keys::StatusId(container.replica)).first;
      if (view.statuses.Get(id).SerializeAsString() != container.status.SerializeAsString())
        transaction.puts.push_back(
            mirror_.codec().Put(store::keys::kStatuses + id, container.status));
    }
    for (const auto& [id, row] : view.statuses.rows) {
      if (!published.contains(id)) transaction.deletes.push_back({store::keys::kStatuses + id});
    }
    for (const auto& [name, row] : view.replicas.rows) {
      if (IsWanted(&row.value)) continue;
      transaction.guards.push_back(
          {store::keys::kReplicas + name, store::Transaction::Guard::kChangedAt, row.mod_revision});
      transaction.deletes.push_back({store::keys::kReplicas + name});
    }
    return absl::OkStatus();
  };
  // The update fails only while the cluster is being destroyed.
  mirror_.Update(edit).IgnoreError();
  return next;
}

}  // namespace uc::testing
