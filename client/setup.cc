#include "client/setup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/config.h"

namespace uc {
namespace {

constexpr char kRunAgain[] = "Run the same command again to finish.";

absl::Status WithAdvice(const absl::Status& status, absl::string_view advice) {
  return {status.code(), absl::StrCat(status.message(), "\n", advice)};
}

ClientOptions NewcomerOptions(const SetupOptions& options) {
  return {.connections = {options.connection}, .dial = options.dial};
}

absl::Status Approve(const SetupOptions& options, const v1::Machine& machine) {
  return options.approve ? options.approve(machine) : absl::OkStatus();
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

// Replaces the connection that has the same address, in its place, or adds one at the end.
void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const v1::Machine& machine) {
  connection.machine_id = machine.id();
  const auto old = std::find_if(
      connections.begin(), connections.end(),
      [&](const Connection& other) { return other.ToString() == connection.ToString(); });
  if (old == connections.end()) {
    connections.push_back(std::move(connection));
    return;
  }
  if (connection.ssh_key_file.empty()) connection.ssh_key_file = old->ssh_key_file;
  *old = std::move(connection);
}

// The context that lists the machine already, among those that `wanted` allows.
std::optional<std::string> ContextOf(const Config& config, const std::string& wanted,
                                     const v1::Machine& machine) {
  for (const auto& [name, connections] : config.contexts) {
    if (!wanted.empty() && name != wanted) continue;
    for (const Connection& connection : connections) {
      if (connection.machine_id == machine.id()) return name;
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::string> ChooseContext(const Config& config, const SetupOptions& options,
                                          const v1::Machine& machine) {
  if (const auto known = ContextOf(config, options.context, machine)) return *known;
  if (options.context.empty()) {
    std::string name = "default";
    for (int n = 1; config.contexts.contains(name); ++n) name = absl::StrCat("default-", n);
    return name;
  }
  UC_RETURN_IF_ERROR(ValidateContextName(options.context));
  if (!config.contexts.contains(options.context)) return options.context;
  return absl::AlreadyExistsError(absl::StrCat(
      "the context ", options.context, " exists already. Give the new cluster another name with ",
      "-c, or grow that one with `uc machine add`"));
}

// Tells an earlier run of the same init from a machine of somebody else's cluster.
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

absl::StatusOr<v1::Machine> Found(Client& host, const SetupOptions& options,
                                  const std::string& network, const Cancellation& cancellation) {
  v1::InitRequest request;
  *request.mutable_options() = options.machine;
  request.set_network(network);
  const absl::StatusOr<v1::InitResponse> response = host.Init(request, cancellation);
  if (response.ok()) return response->machine();
  const absl::Status& status = response.status();
  return IsTransient(status) || absl::IsCancelled(status) ? WithAdvice(status, kRunAgain) : status;
}

bool IsActiveIn(const v1::DescribeResponse& described, const v1::ClusterSettings& cluster) {
  return described.has_cluster() && described.cluster().id() == cluster.id() &&
         described.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

absl::StatusOr<v1::Machine> AdmitAndJoin(Client& cluster, Client& host,
                                         const v1::Machine& candidate, const SetupOptions& options,
                                         const Cancellation& cancellation) {
  v1::JoinRequest request;
  *request.mutable_options() = options.machine;
  UC_ASSIGN_OR_RETURN(*request.mutable_ticket(), cluster.Admit(candidate, cancellation));
  const absl::StatusOr<v1::JoinResponse> joined = host.Join(request, cancellation);
  if (joined.ok()) return joined->machine();

  // The error may be the connection's, so only the machine can say whether it joined.
  const absl::Status failure = Annotate(joined.status(), candidate.name() + " did not join");
  const absl::StatusOr<v1::DescribeResponse> now = host.Describe(options.machine, cancellation);
  if (!now.ok()) return WithAdvice(failure, kRunAgain);
  if (IsActiveIn(*now, request.ticket().cluster())) return now->machine();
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

}  // namespace

absl::StatusOr<SetupResult> InitCluster(const SetupOptions& options, const std::string& network,
                                        const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const Config before, LoadConfig(options.config_path));
  Client host(NewcomerOptions(options));
  UC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                      host.Describe(options.machine, cancellation));
  SetupResult result = {.machine = described.machine(), .already_member = described.has_cluster()};
  UC_RETURN_IF_ERROR(ChooseContext(before, options, result.machine).status());
  if (result.already_member) {
    UC_RETURN_IF_ERROR(CheckEarlierInit(host, described, before, options, network, cancellation));
  } else {
    UC_RETURN_IF_ERROR(Approve(options, result.machine));
    UC_ASSIGN_OR_RETURN(result.machine, Found(host, options, network, cancellation));
  }
  const absl::Status saved = UpdateConfig(options.config_path, [&](Config& config) {
    UC_ASSIGN_OR_RETURN(result.context, ChooseContext(config, options, result.machine));
    PutConnection(config.contexts[result.context], options.connection, result.machine);
    config.current_context = result.context;
    return absl::OkStatus();
  });
  UC_RETURN_IF_ERROR(AfterSetup(saved, result.machine));
  return result;
}

absl::StatusOr<SetupResult> AddMachine(Client& cluster, const SetupOptions& options,
                                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const v1::GetClusterResponse ours, cluster.GetCluster(cancellation));
  Client host(NewcomerOptions(options));
  UC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                      host.Describe(options.machine, cancellation));
  if (described.has_cluster()) {
    if (described.cluster().id() != ours.settings().id()) {
      return InAnotherCluster(options, described.machine());
    }
    UC_RETURN_IF_ERROR(CheckSameName(options, described.machine()));
  }
  SetupResult result = {.machine = described.machine(),
                        .context = options.context,
                        .already_member = IsActiveIn(described, ours.settings())};
  if (!result.already_member) {
    UC_RETURN_IF_ERROR(Approve(options, result.machine));
    UC_ASSIGN_OR_RETURN(result.machine,
                        AdmitAndJoin(cluster, host, described.machine(), options, cancellation));
  }
  if (options.context.empty()) return result;
  const absl::Status saved = UpdateConfig(options.config_path, [&](Config& config) {
    PutConnection(config.contexts[options.context], options.connection, result.machine);
    return absl::OkStatus();
  });
  UC_RETURN_IF_ERROR(AfterSetup(saved, result.machine));
  return result;
}

}  // namespace uc
