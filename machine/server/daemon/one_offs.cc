#include "machine/server/daemon/one_offs.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/topics.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/streams/stream_relay.h"
#include "machine/containers/streams/tasks.h"
#include "machine/host/docker/engine_streams.h"
#include "machine/operations/lifecycle/one_off_placement.h"
#include "machine/operations/tasks/definitions.h"
#include "machine/server/daemon/image_host.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc::daemon {
namespace {

constexpr absl::Duration kAnnounceTimeout = absl::Seconds(5);

v1::ContainerSpec OverridesOf(const v1::StreamStart::OneOff& task) {
  v1::ContainerSpec overrides;
  if (!task.command().empty()) *overrides.mutable_command()->mutable_values() = task.command();
  if (task.has_entrypoint()) overrides.mutable_entrypoint();
  if (!task.entrypoint().empty()) overrides.mutable_entrypoint()->add_values(task.entrypoint());
  *overrides.mutable_environment() = task.environment();
  overrides.set_user(task.user());
  overrides.set_working_dir(task.working_dir());
  return overrides;
}

// Waits until the live machines on its networks know the new one-off container, whose first packet
// may go to any of them. A machine that does not answer learns of the container from the store.
void AnnounceOneOff(Member& member, const std::string& name) {
  v1::MachineCommand command;
  command.mutable_control()->set_action(v1::MachineCommand::Control::ACTION_CONFIRM_KNOWN);
  const std::string id = member.machine().id() + "/" + name;
  std::vector<peers::Recipient> machines;
  member.mirror().Read([&](const store::ClusterView& view) {
    command.set_store_revision(view.revision);
    const v1::Replica& one_off = view.one_offs.Get(id);
    for (const std::string& machine_id : store::AudienceOf(
             view, store::TopicsOfService(view, one_off.project(), one_off.service()))) {
      if (view.IsLive(machine_id))
        machines.push_back(
            peers::RecipientFor(view, view.machines.Get(machine_id), kAnnounceTimeout));
    }
  });
  const auto replies = std::make_shared<Queue<bool>>();
  for (const peers::Recipient& machine : machines) {
    member.peers().Send({machine.machine_id, machine.timeout, &member.closing()}, command,
                        [replies](const auto& result) { replies->Push(result.ok()); });
  }
  for (size_t left = machines.size(); left > 0;) left -= replies->PopAll().size();
}

// Creates the container and announces it. `settings` has what the task cannot say, and may name the
// revision of the spec.
absl::StatusOr<std::unique_ptr<replicas::OneOff>> MakeOneOff(Member& member,
                                                             const v1::StreamStart::OneOff& task,
                                                             v1::LocalReplica settings,
                                                             const Cancellation& cancellation) {
  v1::Replica& replica = *settings.mutable_replica();
  UC_ASSIGN_OR_RETURN(
      v1::ServiceSpec spec,
      member.mirror().Read([&](const store::ClusterView& view) -> absl::StatusOr<v1::ServiceSpec> {
        UC_ASSIGN_OR_RETURN(const auto found,
                            lifecycle::FindDeployed(view, task.project(), task.service()));
        if (replica.revision() == 0) replica.set_revision(found.second);
        return view.specs.Get(
            store::keys::SpecId(task.project(), replica.revision(), task.service()));
      }));
  if (!settings.detached()) UC_RETURN_IF_ERROR(tasks::CheckManualRun(spec));
  settings.mutable_overrides()->MergeFrom(OverridesOf(task));
  *spec.mutable_container() = replicas::WithOverrides(spec.container(), settings.overrides());
  UC_RETURN_IF_ERROR(ValidateSpec(spec));
  replica.set_project(task.project());
  replica.set_service(task.service());
  replica.set_slot(std::max(task.slot(), 1U));
  replica.set_image(spec.container().image());
  *replica.mutable_networks() = spec.networks();
  replica.set_internal(spec.internal());
  for (v1::Join& join : member.mirror().Read([&](const store::ClusterView& view) {
         return lifecycle::JoinsOfOneOff(view, spec, replica, member.machine().id());
       }))
    *replica.add_joins() = std::move(join);

  UC_RETURN_IF_ERROR(FetchImageOf(member, spec, cancellation));
  UC_ASSIGN_OR_RETURN(
      std::unique_ptr<replicas::OneOff> one_off,
      replicas::OneOff::Create(member.replicas(), std::move(settings), cancellation));
  AnnounceOneOff(member, one_off->name());
  return one_off;
}

}  // namespace

absl::Status FetchImageOf(Member& member, const v1::ServiceSpec& spec,
                          const Cancellation& cancellation) {
  v1::MachineCommand::FetchImage fetch;
  fetch.set_image(spec.container().image());
  fetch.set_pull_policy(FetchPolicy(spec));
  return images::FetchImage(ImageHostOf(member), fetch, cancellation).status();
}

absl::StatusOr<replicas::OneOff::ExitResult> RunDetached(Member& member, const v1::TaskName& job,
                                                         const v1::TaskRun& run,
                                                         const Cancellation& cancellation) {
  std::unique_ptr<replicas::OneOff> one_off =
      replicas::OneOff::Adopt(member.replicas(), run.container());
  if (one_off == nullptr) {
    v1::StreamStart::OneOff task = run.overrides();
    task.set_project(job.project());
    task.set_service(job.service());
    task.set_slot(run.slot());
    v1::LocalReplica settings;
    settings.set_detached(true);
    *settings.mutable_time_limit() = run.timeout();
    settings.mutable_replica()->set_name(run.container());
    settings.mutable_replica()->set_revision(run.revision());
    UC_ASSIGN_OR_RETURN(one_off, MakeOneOff(member, task, std::move(settings), cancellation));
    // The wait below learns of a failure too.
    one_off->Start(cancellation).IgnoreError();
  }
  // While Docker is away the container may still run.
  while (true) {
    absl::StatusOr<replicas::OneOff::ExitResult> ended = one_off->AwaitEnd(cancellation);
    if (ended.ok() || !cancellation.Sleep(absl::Seconds(1))) return ended;
  }
}

absl::StatusOr<v1::StreamEnd> RunOneOff(Member& member, streams::StreamCall& call) {
  Cancellation cancellation;
  const Cancellation::Hook on_lost(call.lost(), [&] { cancellation.Cancel(); });
  const Cancellation::Hook on_closing(member.closing(), [&] { cancellation.Cancel(); });
  UC_RETURN_IF_ERROR(member.RequireQuorum());
  v1::LocalReplica settings;
  settings.mutable_overrides()->set_tty(call.start().has_terminal());
  UC_ASSIGN_OR_RETURN(const std::unique_ptr<replicas::OneOff> one_off,
                      MakeOneOff(member, call.start().one_off(), settings, cancellation));

  const std::string& name = one_off->name();
  docker::Engine& engine = member.engine();
  streams::AttachedProcess process = {
      .resize =
          [&](const v1::TerminalSize& size) { engine.streams()->Resize(name, size).IgnoreError(); },
      .signal =
          [&](int signal) { engine.SignalContainer(name, absl::StrCat(signal)).IgnoreError(); }};
  UC_ASSIGN_OR_RETURN(process.socket, engine.streams()->Attach(name));
  UC_ASSIGN_OR_RETURN(const bool started, one_off->Start(cancellation));
  if (started && call.start().has_terminal()) process.resize(call.start().terminal());
  if (started) UC_RETURN_IF_ERROR(streams::RelayProcess(call, process));

  UC_ASSIGN_OR_RETURN(const replicas::OneOff::ExitResult ending, one_off->AwaitEnd(cancellation));
  LogIfError("removing " + name, one_off->Remove(cancellation));
  if (!started) return streams::CouldNotStart(ending.start_error);
  if (ending.exit_code == 0 && !ending.failure.empty())
    return absl::AbortedError("the container " + ending.failure);
  v1::StreamEnd end;
  end.set_exit_code(ending.exit_code);
  return end;
}

}  // namespace uc::daemon
