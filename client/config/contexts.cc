#include "client/contexts.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc {
namespace {

bool Lists(const std::vector<Connection>& connections, const std::string& machine_id) {
  return std::ranges::count(connections, machine_id, &Connection::machine_id) > 0;
}

// An evicted machine does not count, because a restored cluster lists the machines of the original
// cluster as evicted.
bool ListsAny(const std::vector<Connection>& connections, const v1::ListMachinesResponse& list) {
  return std::ranges::any_of(list.machines(), [&](const auto& entry) {
    return entry.machine().membership() != v1::Machine::MEMBERSHIP_EVICTED &&
           Lists(connections, entry.machine().id());
  });
}

// Makes a connection with the user, port and key of `known`. It leads to the machine's public
// address, or else to its WireGuard endpoint.
absl::StatusOr<Connection> ConnectionLike(const Connection& known, const v1::Machine& machine) {
  std::string host = machine.public_ip();
  if (absl::StrContains(host, ':')) host = "[" + host + "]";
  if (host.empty() && !machine.wireguard_endpoints().empty()) {
    host = machine.wireguard_endpoints(0).substr(0, machine.wireguard_endpoints(0).rfind(':'));
  }
  const SshTarget like = SshTarget::Parse(known.ssh).value_or(SshTarget());
  UC_ASSIGN_OR_RETURN(Connection connection, Connection::Parse(absl::StrCat(
                                                 "ssh://", like.user, like.user.empty() ? "" : "@",
                                                 host, like.port.empty() ? "" : ":", like.port)));
  connection.ssh_key_file = known.ssh_key_file;
  return connection;
}

absl::StatusOr<std::string> NameFor(const Config& config, const std::string& wanted,
                                    const v1::ListMachinesResponse& list) {
  for (const auto& [name, connections] : config.contexts) {
    if ((wanted.empty() || name == wanted) && ListsAny(connections, list)) return name;
  }
  if (wanted.empty()) return FreeContextName(config);
  if (!config.contexts.contains(wanted)) return wanted;
  return absl::AlreadyExistsError(
      absl::StrCat("the context ", wanted, " is of another cluster; choose another --name"));
}

}  // namespace

void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const std::string& machine_id) {
  connection.machine_id = machine_id;
  const auto old = std::ranges::find(connections, connection.ToString(), &Connection::ToString);
  if (old == connections.end()) {
    connections.push_back(std::move(connection));
    return;
  }
  if (connection.ssh_key_file.empty()) connection.ssh_key_file = old->ssh_key_file;
  *old = std::move(connection);
}

std::string FreeContextName(const Config& config) {
  std::string name = "default";
  for (int n = 1; config.contexts.contains(name); ++n) name = absl::StrCat("default-", n);
  return name;
}

absl::StatusOr<std::string> AddContext(const std::string& config_path, const std::string& name,
                                       const Connection& connection, const DialOptions& dial,
                                       const Cancellation& cancellation) {
  if (!name.empty()) UC_RETURN_IF_ERROR(ValidateContextName(name));
  Client client({.connections = {connection}, .dial = dial});
  UC_ASSIGN_OR_RETURN(const auto cluster, client.GetCluster(cancellation));
  UC_ASSIGN_OR_RETURN(const auto list, client.ListMachines(cancellation));
  std::string chosen;
  UC_RETURN_IF_ERROR(UpdateConfig(config_path, [&](Config& config) {
    UC_ASSIGN_OR_RETURN(chosen, NameFor(config, name, list));
    std::vector<Connection>& saved = config.contexts[chosen];
    PutConnection(saved, connection, cluster.machine().id());
    for (const auto& entry : list.machines()) {
      const v1::Machine& machine = entry.machine();
      if (Lists(saved, machine.id()) || machine.membership() != v1::Machine::MEMBERSHIP_ACTIVE)
        continue;
      // ConnectionLike fails only for a machine that has no address.
      if (const auto way = ConnectionLike(connection, machine); way.ok())
        PutConnection(saved, *way, machine.id());
    }
    config.current_context = chosen;
    return absl::OkStatus();
  }));
  return chosen;
}

absl::Status UseContext(const std::string& config_path, const std::string& name) {
  return UpdateConfig(config_path, [&](Config& config) {
    config.current_context = name;
    return FindContext(config, name).status();
  });
}

absl::Status PreferConnection(const std::string& config_path, const std::string& context,
                              const std::string& address) {
  return UpdateConfig(config_path, [&](Config& config) {
    UC_RETURN_IF_ERROR(FindContext(config, context).status());
    std::vector<Connection>& saved = config.contexts[context];
    const auto others =
        std::stable_partition(saved.begin(), saved.end(),
                              [&](const Connection& one) { return one.ToString() == address; });
    if (others != saved.begin()) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("the context ", context, " has no connection ",
                                            QuoteInput(address), "; `uc ctx ls` lists them"));
  });
}

absl::Status ForgetConnections(const std::string& config_path, const std::string& machine_id,
                               const std::optional<std::string>& only_context) {
  // A connection that was written by hand has no machine id, so an empty id must match nothing.
  if (machine_id.empty() || !PathExists(config_path)) return absl::OkStatus();
  return UpdateConfig(config_path, [&](Config& config) {
    for (auto context = config.contexts.begin(); context != config.contexts.end();) {
      const bool chosen = !only_context || context->first == *only_context;
      const size_t dropped = std::erase_if(context->second, [&](const Connection& one) {
        return chosen && one.machine_id == machine_id;
      });
      const bool emptied = dropped > 0 && context->second.empty();
      if (emptied && context->first == config.current_context) config.current_context.clear();
      context = emptied ? config.contexts.erase(context) : std::next(context);
    }
    return absl::OkStatus();
  });
}

}  // namespace uc
