#include "machine/cluster/membership/machine_list.h"

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/membership/machine_options.h"
#include "machine/cluster/store/migration.h"
#include "resolver/machine_settings.h"

namespace uc::membership {
namespace {

absl::Status CheckNameIsFree(const store::ClusterView& view, const v1::Machine& machine) {
  const v1::Machine* holder = view.FindMachine(machine.name());
  if (holder == nullptr || holder->id() == machine.id()) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      "the cluster has a machine named ", machine.name(),
      " already; choose another with --name, or remove it with: uc machine rm ", machine.name()));
}

// Validation is strict because every machine puts these fields into its WireGuard configuration.
absl::Status ValidateCandidate(const v1::Machine& candidate) {
  UC_RETURN_IF_ERROR(ValidateMachineName(candidate.name()));
  std::string key;
  if (candidate.id().size() != 32 ||
      candidate.id().find_first_not_of("0123456789abcdef") != std::string::npos ||
      !absl::Base64Unescape(candidate.wireguard_public_key(), &key) || key.size() != 32 ||
      absl::Base64Escape(key) != candidate.wireguard_public_key()) {
    return absl::InvalidArgumentError("the machine's id or WireGuard key is malformed");
  }
  UC_RETURN_IF_ERROR(ParseEndpoints(candidate.wireguard_endpoints(), 0).status());
  return ValidateLabels(candidate.labels());
}

// Names and subnets must be unique across records, so the admission marker serializes all writers.
void WriteMachine(const store::Codec& codec, const v1::Machine& machine,
                  store::Transaction& transaction) {
  transaction.puts = {codec.Put(store::keys::kAdmission, v1::LeaseHolder()),
                      codec.Put(store::keys::kMachines + machine.id(), machine)};
}

// Returns the port of the machine's first endpoint. The machine listens on that port unless it is
// behind NAT.
uint32_t CurrentPort(const v1::Machine& machine) {
  uint32_t port = kDefaultWireguardPort;
  if (machine.wireguard_endpoints().empty()) return port;
  const std::string& endpoint = machine.wireguard_endpoints(0);
  return absl::SimpleAtoi(endpoint.substr(endpoint.rfind(':') + 1), &port) ? port
                                                                           : kDefaultWireguardPort;
}

}  // namespace

absl::StatusOr<std::string> ChooseSubnet(const store::ClusterView& view,
                                         const v1::Machine& candidate) {
  std::set<std::string> taken;
  for (const auto& [id, row] : view.machines.rows) {
    if (id == candidate.id()) return row.value.subnet();
    taken.insert(row.value.subnet());
  }
  UC_ASSIGN_OR_RETURN(const Ipv4Prefix network, Ipv4Prefix::Parse(view.settings.Get("").network()));
  for (uint32_t offset = 0; offset < network.size(); offset += 256) {
    std::string subnet = Ipv4Prefix{network.At(offset), 24}.ToString();
    if (!taken.contains(subnet) && (candidate.subnet().empty() || candidate.subnet() == subnet))
      return subnet;
  }
  if (!candidate.subnet().empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("its old subnet ", candidate.subnet(),
                     " is no longer free; reset it first with: uc machine reset"));
  }
  return absl::ResourceExhaustedError(absl::StrCat("the cluster's network ", network.ToString(),
                                                   " has no /24 left for another machine"));
}

v1::JoinTicket MakeTicket(const store::ClusterView& view, const v1::ClusterKeys& keys) {
  v1::JoinTicket ticket;
  *ticket.mutable_cluster() = view.settings.Get("");
  *ticket.mutable_keys() = keys;
  for (const auto& [id, row] : view.machines.rows)
    (*ticket.add_machines() = row.value).set_voter(view.IsVoter(id));
  return ticket;
}

absl::Status CannotRejoinError(const store::ClusterView& view, const v1::Machine& machine) {
  if (view.settings.Get("").policy().drill()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this cluster is a drill, and does not take ", machine.name(),
        " away from the cluster that the backup was made from. If that cluster is gone, first end "
        "the drill: uc cluster set --drill off"));
  }
  std::string host = "HOST";
  if (!machine.wireguard_endpoints().empty())
    host = machine.wireguard_endpoints(0).substr(0, machine.wireguard_endpoints(0).rfind(':'));
  return absl::FailedPreconditionError(absl::StrCat(
      machine.name(),
      " knows no machine of the restored cluster, so it cannot rejoin by itself. Take it out of "
      "its old cluster and into this one, with its volumes: uc machine add root@",
      host));
}

absl::Status AdmitMachine(const store::Mirror& mirror, const v1::AdmitRequest& request) {
  UC_RETURN_IF_ERROR(ValidateCandidate(request.candidate()));
  return mirror.Update([&](const store::ClusterView& view,
                           store::Transaction& transaction) -> absl::Status {
    v1::Machine machine = request.candidate();
    const v1::Machine::Membership membership = view.machines.Get(machine.id()).membership();
    if (membership == v1::Machine::MEMBERSHIP_ACTIVE) return absl::OkStatus();
    machine.set_from_backup(view.machines.Get(machine.id()).from_backup());
    if (machine.from_backup() && view.settings.Get("").policy().drill())
      return CannotRejoinError(view, view.machines.Get(machine.id()));
    if (membership == v1::Machine::MEMBERSHIP_EVICTED && !machine.from_backup()) {
      return absl::FailedPreconditionError("it was evicted; take it back with: uc machine rejoin " +
                                           view.MachineName(machine.id()));
    }
    if (membership == v1::Machine::MEMBERSHIP_LEAVING) {
      return absl::FailedPreconditionError("it is being removed; finish that with: uc machine rm " +
                                           view.MachineName(machine.id()));
    }
    for (int n = 2; request.rename_if_taken() && !CheckNameIsFree(view, machine).ok(); ++n) {
      machine.set_name(absl::StrCat(request.candidate().name().substr(0, 58), "-", n));
    }
    UC_RETURN_IF_ERROR(CheckNameIsFree(view, machine));
    UC_ASSIGN_OR_RETURN(*machine.mutable_subnet(), ChooseSubnet(view, request.candidate()));
    machine.set_membership(v1::Machine::MEMBERSHIP_JOINING);
    machine.clear_voter();
    machine.clear_cordon();
    WriteMachine(mirror.codec(), machine, transaction);
    return absl::OkStatus();
  });
}

absl::Status WithdrawMachine(const store::Mirror& mirror, const std::string& machine_id) {
  const v1::Machine machine =
      mirror.Read([&](const store::ClusterView& view) { return view.machines.Get(machine_id); });
  if (machine.membership() != v1::Machine::MEMBERSHIP_JOINING) return absl::OkStatus();
  if (!machine.from_backup()) return ForgetMachine(mirror, machine_id);
  // The restored store has replicas on this machine, so the record stays for a later attempt to
  // join.
  return EditMachine(mirror, machine_id,
                     [](const store::ClusterView&, v1::Machine& edited) {
                       if (edited.membership() == v1::Machine::MEMBERSHIP_JOINING)
                         edited.set_membership(v1::Machine::MEMBERSHIP_EVICTED);
                       return absl::OkStatus();
                     })
      .status();
}

absl::StatusOr<v1::Machine> UpdateMachine(const store::Mirror& mirror,
                                          const v1::UpdateMachineRequest& request) {
  return EditMachine(
      mirror, request.machine(),
      [&](const store::ClusterView& view, v1::Machine& machine) -> absl::Status {
        if (request.has_name()) machine.set_name(request.name());
        UC_RETURN_IF_ERROR(ValidateMachineName(machine.name()));
        if (request.has_public_ip()) {
          UC_ASSIGN_OR_RETURN(*machine.mutable_public_ip(), ParsePublicIp(request.public_ip()));
        }
        if (!request.wireguard_endpoints().empty()) {
          UC_ASSIGN_OR_RETURN(*machine.mutable_wireguard_endpoints(),
                              ParseEndpoints(request.wireguard_endpoints(), CurrentPort(machine)));
        }
        if (request.has_spot()) machine.set_spot(request.spot());
        for (const std::string& key : request.remove_labels()) machine.mutable_labels()->erase(key);
        for (const auto& [key, value] : request.set_labels()) {
          (*machine.mutable_labels())[key] = value;
        }
        UC_RETURN_IF_ERROR(ValidateLabels(machine.labels()));
        return CheckNameIsFree(view, machine);
      });
}

absl::StatusOr<v1::Machine> EditMachine(
    const store::Mirror& mirror, const std::string& name_or_id,
    const std::function<absl::Status(const store::ClusterView&, v1::Machine&)>& edit) {
  v1::Machine machine;
  UC_RETURN_IF_ERROR(mirror.Update(
      [&](const store::ClusterView& view, store::Transaction& transaction) -> absl::Status {
        // After a lost reply, a renamed machine is found only by its id.
        UC_ASSIGN_OR_RETURN(
            machine, store::FindMachine(view, machine.id().empty() ? name_or_id : machine.id()));
        const std::string before = machine.SerializeAsString();
        UC_RETURN_IF_ERROR(edit(view, machine));
        if (machine.SerializeAsString() != before)
          WriteMachine(mirror.codec(), machine, transaction);
        return absl::OkStatus();
      }));
  return machine;
}

absl::Status ForgetMachine(
    const store::Mirror& mirror, const std::string& machine_id,
    const std::function<bool(const store::ClusterView&, const v1::Replica&)>& keep_replica) {
  // This function does not wait for the mirror after the commit: a machine that removes itself is
  // being cut off from the mesh by then.
  UC_RETURN_IF_ERROR(mirror.Sync());
  store::Transaction transaction = {
      .puts = {mirror.codec().Put(store::keys::kAdmission, v1::LeaseHolder())},
      .deletes = {{store::keys::kMachines + machine_id},
                  {store::keys::kLive + machine_id},
                  {store::keys::kOneOffs + absl::StrCat(machine_id, "/"), true},
                  {store::keys::kHostCallers + machine_id},
                  {store::keys::kStatuses + absl::StrCat(machine_id, "/"), true}}};
  mirror.Read([&](const store::ClusterView& view) {
    // Without this guard, a late copy of the request could remove the machine after a new
    // admission.
    const auto record = view.machines.rows.find(machine_id);
    transaction.guards.push_back(
        {store::keys::kMachines + machine_id, store::Transaction::Guard::kCreatedAt,
         record == view.machines.rows.end() ? 0 : record->second.create_revision});
    for (const auto& [name, row] : view.replicas.rows) {
      if (row.value.machine_id() != machine_id) continue;
      if (!(keep_replica && keep_replica(view, row.value))) {
        transaction.deletes.push_back({store::keys::kReplicas + name});
      } else if (view.IsSuspended(row.value) != row.value.suspended()) {
        // The replica's status is deleted, so its record must say whether the replacement is to be
        // stopped.
        v1::Replica replica = row.value;
        replica.set_suspended(!replica.suspended());
        transaction.guards.push_back({store::keys::kReplicas + name,
                                      store::Transaction::Guard::kChangedAt, row.mod_revision});
        transaction.puts.push_back(mirror.codec().Put(store::keys::kReplicas + name, replica));
      }
    }
  });
  const bool writes_replicas = transaction.puts.size() > 1;
  if (writes_replicas) UC_RETURN_IF_ERROR(mirror.Read(store::CheckMachinesReadFormat));
  absl::Status status = mirror.store().Commit(transaction).status();
  if (!absl::IsAborted(status)) return status;
  // An earlier copy of the request may have removed the machine.
  UC_RETURN_IF_ERROR(mirror.Sync());
  const auto stays = [&](const store::ClusterView& view) {
    return view.machines.rows.contains(machine_id);
  };
  return mirror.Read(stays) ? status : absl::OkStatus();
}

}  // namespace uc::membership
