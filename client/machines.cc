#include "client/machines.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/quote.h"

namespace uc {
namespace {

using ServiceEntry = v1::ListServicesResponse::Entry;

constexpr absl::Duration kLogPollInterval = absl::Seconds(1);

std::vector<v1::Deployment> Restorations(const v1::ListServicesResponse& list,
                                         const std::function<bool(const ServiceEntry&)>& wanted) {
  std::vector<v1::Deployment> deployments;
  for (const ServiceEntry& entry : list.services()) {
    if (entry.revision() == 0 || !wanted(entry)) continue;
    if (deployments.empty() || deployments.back().project() != entry.project()) {
      deployments.emplace_back().set_project(entry.project());
    }
    deployments.back().add_restore(entry.service());
  }
  return deployments;
}

// How far one machine's log has been read.
struct LogCursor {
  std::optional<uint64_t> offset;
  bool failing = false;
};

v1::Query LogQuery(const LogOptions& options, const LogCursor& cursor) {
  v1::Query query;
  query.mutable_read_log()->set_program(options.program);
  query.mutable_read_log()->set_tail(options.tail);
  if (cursor.offset) query.mutable_read_log()->set_offset(*cursor.offset);
  return query;
}

bool Advance(LogCursor& cursor, const v1::MachineReply& reply, const OnLog& on_log) {
  const bool was_failing = std::exchange(cursor.failing, !reply.has_payload());
  if (cursor.failing) return was_failing || on_log(reply.machine(), FromProto(reply.status()));
  cursor.offset = reply.payload().read_log().offset();
  return on_log(reply.machine(), reply.payload().read_log().text());
}

}  // namespace

absl::StatusOr<MachineEntry> FindMachine(const v1::ListMachinesResponse& list,
                                         const std::string& name_or_id) {
  std::vector<std::string> names;
  for (const MachineEntry& entry : list.machines()) {
    if (entry.machine().name() == name_or_id || entry.machine().id() == name_or_id) return entry;
    names.push_back(entry.machine().name());
  }
  return absl::NotFoundError(absl::StrCat("there is no machine ", QuoteInput(name_or_id), ", only ",
                                          absl::StrJoin(names, ", ")));
}

absl::StatusOr<Removal> PlanRemoval(Client& client, const std::string& machine,
                                    const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto machines, client.ListMachines(cancellation));
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(machines, machine));
  Removal removal = {.machine = entry.machine(), .last = machines.machines_size() == 1};
  UC_ASSIGN_OR_RETURN(const auto replicas, client.ListReplicas("", cancellation));
  // By project and name, whether the service has data there.
  std::map<std::pair<std::string, std::string>, bool> lost;
  for (const auto& one : replicas.replicas()) {
    const v1::Replica& replica = one.replica();
    if (replica.machine_id() != removal.machine.id() || one.leftover()) continue;
    removal.replicas.push_back(replica);
    const auto& volumes = one.status().writable_volumes();
    removal.volumes.insert(volumes.begin(), volumes.end());
    lost[{replica.project(), replica.service()}] |= !volumes.empty();
  }
  if (removal.last || removal.replicas.empty()) return removal;
  UC_ASSIGN_OR_RETURN(const auto services, client.ListServices("", cancellation));
  removal.restorations = Restorations(services, [&](const ServiceEntry& service) {
    const auto found = lost.find({service.project(), service.service()});
    // Restoring a paused service would decide for its owner how the pause ends.
    return found != lost.end() && !found->second && service.rollout() != "paused";
  });
  return removal;
}

absl::StatusOr<std::vector<v1::Deployment>> PlanRestorations(Client& client,
                                                             const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto services, client.ListServices("", cancellation));
  return Restorations(services, [](const ServiceEntry&) { return true; });
}

absl::Status ReadLogs(Client& client, const LogOptions& options, const OnLog& on_log,
                      const Cancellation& cancellation) {
  std::map<std::string, LogCursor> cursors;
  UC_ASSIGN_OR_RETURN(auto replies,
                      client.Ask(options.machines, LogQuery(options, {}), cancellation));
  while (true) {
    for (const v1::MachineReply& reply : replies) {
      if (!Advance(cursors[reply.machine_id()], reply, on_log)) return absl::OkStatus();
    }
    if (!options.follow || !cancellation.Sleep(kLogPollInterval)) return absl::OkStatus();
    replies.clear();
    for (const auto& [id, cursor] : cursors) {
      const auto more = client.Ask({id}, LogQuery(options, cursor), cancellation);
      if (cancellation.cancelled()) return absl::OkStatus();
      // NotFound: the machine has been removed meanwhile.
      if (absl::IsNotFound(more.status())) continue;
      UC_RETURN_IF_ERROR(more.status());
      replies.insert(replies.end(), more->begin(), more->end());
    }
  }
}

}  // namespace uc
