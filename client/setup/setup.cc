#include "client/setup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/contexts.h"
#include "client/setup/joining_machine.h"

namespace uc {
namespace {

constexpr char kRunAgain[] = "Run the same command again to finish.";

absl::Status WithAdvice(const absl::Status& status, absl::string_view advice) {
  return {status.code(), absl::StrCat(status.message(), "\n", advice)};
}

void Tell(const SetupOptions& options, const std::string& step) {
  if (options.on_progress) options.on_progress(step);
}

absl::Status CheckSameName(const SetupOptions& options, const v1::Machine& member) {
  if (options.machine.name().empty() || options.machine.name() == member.name()) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(absl::StrCat(
      options.connection.ToString(), " is in a cluster already, under the name ", member.name()));
}

absl::Status InAnotherCluster(const SetupOptions& options, const v1::Machine& member) {
  const std::string address = options.connection.ToString();
  return absl::AlreadyExistsError(absl::StrCat(address, " is in another cluster, as ",
                                               member.name(), ". See that cluster: uc --connect ",
                                               address, " machine ls"));
}

// Returns the context that already lists the machine. If `wanted` is set, only that context counts.
std::optional<std::string> ContextOf(const Config& config, const std::string& wanted,
                                     const v1::Machine& machine) {
  for (const auto& [name, connections] : config.contexts) {
    if (!wanted.empty() && name != wanted) continue;
    for (const Connection& connection : connections) {
      if (!machine.id().empty() && connection.machine_id == machine.id()) return name;
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::string> ChooseContext(const Config& config, const SetupOptions& options,
                                          const v1::Machine& machine) {
  if (const auto known = ContextOf(config, options.context, machine)) return *known;
  if (options.context.empty()) return FreeContextName(config);
  UC_RETURN_IF_ERROR(ValidateContextName(options.context));
  if (!config.contexts.contains(options.context)) return options.context;
  return absl::AlreadyExistsError(absl::StrCat(
      "the context ", options.context, " exists already. Give the new cluster another name with ",
      "-c, or grow that one with `uc machine add`"));
}

// Succeeds if the machine's cluster comes from an earlier run of this init, and not from someone
// else.
absl::Status CheckEarlierInit(Client& host, const v1::DescribeResponse& member,
                              const Config& config, const SetupOptions& options,
                              const std::string& network, const Cancellation& cancellation) {
  if (!ContextOf(config, options.context, member.machine())) {
    UC_ASSIGN_OR_RETURN(const v1::ListMachinesResponse list, host.ListMachines(cancellation));
    if (list.machines_size() > 1) return InAnotherCluster(options, member.machine());
  }
  if (!network.empty() && network != member.cluster().network()) {
    return absl::AlreadyExistsError(absl::StrCat(options.connection.ToString(),
                                                 " is in a cluster already, whose network is ",
                                                 member.cluster().network()));
  }
  return CheckSameName(options, member.machine());
}

// Succeeds if the machine's cluster comes from an earlier run of this restore. Such a cluster has
// the backup's keys and one active machine, which the backup does not know.
absl::Status CheckEarlierRestore(Client& host, const v1::Machine& member, const v1::Backup& backup,
                                 const SetupOptions& options, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto theirs, host.GetBackup(cancellation));
  if (theirs.backup().keys().ca_certificate() != backup.keys().ca_certificate()) {
    return InAnotherCluster(options, member);
  }
  UC_ASSIGN_OR_RETURN(const auto list, host.ListMachines(cancellation));
  const auto is_other = [&](const auto& entry) {
    return entry.machine().id() != member.id() &&
           entry.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
  };
  const auto is_its_record = [&](const auto& entry) {
    return absl::StrContains(entry.first, member.id());
  };
  if (std::ranges::none_of(list.machines(), is_other) &&
      std::ranges::none_of(backup.store().entries(), is_its_record)) {
    return CheckSameName(options, member);
  }
  const std::string address = options.connection.ToString();
  return absl::AlreadyExistsError(
      absl::StrCat(address, " is still in the cluster of this backup, as ", member.name(),
                   ". Restore onto another host, or first run: uc machine reset ", address));
}

bool IsActiveIn(const v1::DescribeResponse& described, const v1::ClusterSettings& cluster) {
  return described.has_cluster() && described.cluster().id() == cluster.id() &&
         described.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

// Asks the cluster, because a machine that was removed or evicted while away still thinks it is
// active.
absl::StatusOr<bool> IsListedActive(Client& cluster, const v1::Machine& machine,
                                    const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto list, cluster.ListMachines(cancellation));
  return std::ranges::any_of(list.machines(), [&](const auto& entry) {
    return entry.machine().id() == machine.id() &&
           entry.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
  });
}

// A restore keeps the cluster's id, so two running clusters may share an id. Moving a host from one
// into the other would make the first cluster think that it has been evicted.
absl::Status CheckMayChangeEpoch(Client& cluster, const v1::ClusterSettings& ours,
                                 JoiningMachine& host, const SetupOptions& options,
                                 const Cancellation& cancellation) {
  const v1::DescribeResponse& described = host.described();
  const v1::Epoch& theirs = described.cluster().epoch();
  if (theirs.id() == ours.epoch().id()) return absl::OkStatus();
  const std::string address = options.connection.ToString();
  if (ours.policy().drill()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this cluster is a drill, and ", address, " is in the one that the backup was made from",
        "\nTo make this the real cluster first: uc cluster set --drill off"));
  }
  const auto at_host = host.client().GetCluster(cancellation);
  UC_ASSIGN_OR_RETURN(const auto list, cluster.ListMachines(cancellation));
  const bool listed = std::ranges::any_of(list.machines(), [&](const auto& entry) {
    return entry.machine().id() == described.machine().id();
  });
  const bool drill = at_host.ok() && at_host->settings().policy().drill();
  if (!drill && (listed || theirs.counter() < ours.epoch().counter())) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat(address, " is in a cluster that was restored from a backup of this one",
                   "\nTo take it out of that one first: uc machine reset ", address));
}

absl::StatusOr<v1::Machine> AdmitAndJoin(Client& cluster, Client& host,
                                         const v1::Machine& candidate,
                                         const v1::MachineOptions& options,
                                         const Cancellation& cancellation) {
  v1::JoinRequest request;
  *request.mutable_options() = options;
  v1::AdmitRequest admission;
  *admission.mutable_candidate() = candidate;
  admission.set_rename_if_taken(options.name().empty());
  UC_ASSIGN_OR_RETURN(*request.mutable_ticket(), cluster.Admit(admission, cancellation));
  const absl::StatusOr<v1::JoinResponse> joined = host.Join(request, cancellation);
  if (joined.ok()) return joined->machine();

  // The error may come from the connection, so only the machine can say whether it joined.
  const absl::Status failure = Annotate(joined.status(), candidate.name() + " did not join");
  const absl::StatusOr<v1::DescribeResponse> now = host.Describe(options, cancellation);
  if (!now.ok()) return WithAdvice(failure, kRunAgain);
  if (IsActiveIn(*now, request.ticket().cluster()) &&
      IsListedActive(cluster, candidate, cancellation).value_or(false)) {
    return now->machine();
  }
  if (const absl::Status withdrawn = cluster.Withdraw(candidate.id(), cancellation);
      !withdrawn.ok()) {
    return WithAdvice(failure, absl::StrCat("The cluster still lists it as joining (",
                                            withdrawn.message(), "). ", kRunAgain));
  }
  return WithAdvice(failure, "The cluster is as it was.");
}

absl::Status AfterSetup(const absl::Status& saved, const v1::Machine& machine) {
  if (saved.ok()) return saved;
  return WithAdvice(Annotate(saved, machine.name() + " is set up, but its connection is not saved"),
                    kRunAgain);
}

// The parts in which an init and a restore differ.
struct Founding {
  // The network against which the host's routes are checked; empty means the default. A restore has
  // none, because the backup's network is encrypted, and the daemon checks it.
  std::optional<std::string> network;
  // Succeeds if an earlier run of the same command founded the machine's cluster.
  std::function<absl::Status(Client&, const v1::DescribeResponse&, const Config&)> check_earlier;
  std::function<absl::StatusOr<v1::InitResponse>(JoiningMachine&)> found;
};

absl::StatusOr<SetupResult> Found(const SetupOptions& options, const Founding& founding,
                                  const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const Config before, LoadConfig(options.config_path));
  JoiningMachine host(options, cancellation);
  UC_RETURN_IF_ERROR(host.Connect());
  const v1::DescribeResponse& described = host.described();
  UC_RETURN_IF_ERROR(ChooseContext(before, options, described.machine()).status());
  UC_RETURN_IF_ERROR(host.Prepare(founding.network));
  SetupResult result = {.machine = described.machine(), .already_member = described.has_cluster()};
  if (result.already_member) {
    UC_RETURN_IF_ERROR(founding.check_earlier(host.client(), described, before));
  } else {
    UC_RETURN_IF_ERROR(host.Approve());
    Tell(options, "Starting the cluster");
    const absl::StatusOr<v1::InitResponse> response = founding.found(host);
    const absl::Status& status = response.status();
    if (IsTransient(status) || absl::IsCancelled(status)) return WithAdvice(status, kRunAgain);
    UC_RETURN_IF_ERROR(status);
    result.machine = response->machine();
  }
  const absl::Status saved = UpdateConfig(options.config_path, [&](Config& config) {
    UC_ASSIGN_OR_RETURN(result.context, ChooseContext(config, options, result.machine));
    PutConnection(config.contexts[result.context], options.connection, result.machine.id());
    config.current_context = result.context;
    return absl::OkStatus();
  });
  UC_RETURN_IF_ERROR(AfterSetup(saved, result.machine));
  return result;
}

}  // namespace

absl::StatusOr<SetupResult> InitCluster(const SetupOptions& options, const std::string& network,
                                        const Cancellation& cancellation) {
  v1::InitRequest request;
  request.set_network(network);
  const auto check = [&](Client& host, const v1::DescribeResponse& member, const Config& config) {
    return CheckEarlierInit(host, member, config, options, network, cancellation);
  };
  const auto init = [&](JoiningMachine& host) {
    *request.mutable_options() = host.machine_options();
    return host.client().Init(request, cancellation);
  };
  return Found(options, {.network = network, .check_earlier = check, .found = init}, cancellation);
}

absl::StatusOr<SetupResult> RestoreCluster(const SetupOptions& options, const v1::Backup& backup,
                                           const Cancellation& cancellation) {
  v1::RestoreRequest request;
  *request.mutable_backup() = backup;
  request.set_drill(options.drill);
  const auto check = [&](Client& host, const v1::DescribeResponse& member, const Config&) {
    return CheckEarlierRestore(host, member.machine(), backup, options, cancellation);
  };
  const auto restore = [&](JoiningMachine& host) {
    *request.mutable_options() = host.machine_options();
    return host.client().Restore(request, cancellation);
  };
  return Found(options, {.check_earlier = check, .found = restore}, cancellation);
}

absl::StatusOr<SetupResult> ResetMachine(const SetupOptions& options,
                                         const Cancellation& cancellation) {
  Client host({.connections = {options.connection}, .dial = options.dial});
  // A daemon that cannot even describe itself is a good reason for a reset.
  const absl::StatusOr<v1::DescribeResponse> described = host.Describe({}, cancellation);
  if (absl::IsUnavailable(described.status()) || absl::IsCancelled(described.status())) {
    return described.status();
  }
  SetupResult result = {.already_member = !described.ok() || described->has_cluster()};
  if (described.ok()) result.machine = described->machine();
  if (!result.already_member) return result;
  if (options.approve) UC_RETURN_IF_ERROR(options.approve(result.machine, {}));
  UC_RETURN_IF_ERROR(host.Reset(cancellation));
  if (described.ok())
    UC_RETURN_IF_ERROR(ForgetConnections(options.config_path, result.machine.id()));
  return result;
}

absl::StatusOr<SetupResult> AddMachine(Client& cluster, const SetupOptions& options,
                                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const v1::GetClusterResponse ours, cluster.GetCluster(cancellation));
  JoiningMachine host(options, cancellation);
  UC_RETURN_IF_ERROR(host.Connect());
  UC_RETURN_IF_ERROR(host.Prepare(ours.settings().network()));
  const v1::DescribeResponse& described = host.described();
  if (described.has_cluster()) {
    if (described.cluster().id() != ours.settings().id()) {
      return InAnotherCluster(options, described.machine());
    }
    UC_RETURN_IF_ERROR(CheckMayChangeEpoch(cluster, ours.settings(), host, options, cancellation));
    UC_RETURN_IF_ERROR(CheckSameName(options, described.machine()));
  }
  SetupResult result = {.machine = described.machine(), .context = options.context};
  if (IsActiveIn(described, ours.settings())) {
    UC_ASSIGN_OR_RETURN(result.already_member,
                        IsListedActive(cluster, result.machine, cancellation));
  }
  if (!result.already_member) {
    UC_RETURN_IF_ERROR(host.Approve());
    Tell(options, "Joining the cluster");
    UC_ASSIGN_OR_RETURN(result.machine, AdmitAndJoin(cluster, host.client(), described.machine(),
                                                     host.machine_options(), cancellation));
  }
  if (options.context.empty()) return result;
  const absl::Status saved = UpdateConfig(options.config_path, [&](Config& config) {
    PutConnection(config.contexts[options.context], options.connection, result.machine.id());
    return absl::OkStatus();
  });
  UC_RETURN_IF_ERROR(AfterSetup(saved, result.machine));
  return result;
}

}  // namespace uc
