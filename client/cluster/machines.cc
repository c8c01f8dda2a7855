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

constexpr absl::Duration kLogPollInterval = absl::Seconds(1);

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

absl::StatusOr<std::vector<v1::Deployment>> PlanRestorations(Client& client,
                                                             const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto services, client.ListServices("", cancellation));
  std::vector<v1::Deployment> deployments;
  for (const auto& entry : services.services()) {
    if (entry.revision() == 0) continue;
    if (deployments.empty() || deployments.back().project() != entry.project()) {
      deployments.emplace_back().set_project(entry.project());
    }
    deployments.back().add_restore(entry.service());
  }
  return deployments;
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
      // NotFound means that the machine has been removed meanwhile.
      if (absl::IsNotFound(more.status())) continue;
      UC_RETURN_IF_ERROR(more.status());
      replies.insert(replies.end(), more->begin(), more->end());
    }
  }
}

}  // namespace uc
