// `uc machine rtt` times round trips between the machines.
#include "absl/strings/str_format.h"
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

Table LatencyRows(const Replies& replies) {
  Table rows = {{"MACHINE", "PEER", "ROUND TRIP"}};
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().measure_latency().entries()) {
      const double milliseconds = absl::ToDoubleMilliseconds(FromProto(entry.round_trip()));
      rows.push_back(
          {reply.machine(), entry.machine(),
           entry.has_round_trip() ? absl::StrFormat("%.1fms", milliseconds) : "no answer"});
    }
  }
  std::sort(rows.begin() + 1, rows.end());
  return rows;
}

Json LatencyJson(const std::vector<v1::MachineReply>& replies) {
  Json pairs = Json::array();
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().measure_latency().entries()) {
      const double milliseconds = absl::ToDoubleMilliseconds(FromProto(entry.round_trip()));
      pairs.push_back({{"machine", reply.machine()},
                       {"peer", entry.machine()},
                       {"round_trip_ms", entry.has_round_trip() ? Json(milliseconds) : Json()}});
    }
  }
  return pairs;
}

absl::StatusOr<ExitCode> RunMachineRtt(Session& session) {
  v1::Query query;
  query.mutable_measure_latency();
  UC_ASSIGN_OR_RETURN(const Replies replies, QueryMachines(session, {}, query));
  session.PrintTable(LatencyJson(replies), LatencyRows(replies));
  return kDone;
}

}  // namespace

void DeclareMachineRtt(Syntax parent) {
  parent.Command("rtt", "Time round trips between machines", RunMachineRtt)
      .Examples({"uc machine rtt"})
      .Format();
}

}  // namespace uc::cli
