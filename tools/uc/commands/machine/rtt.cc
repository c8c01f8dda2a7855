// `uc machine rtt` times round trips between the machines.
#include "absl/strings/str_format.h"
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunMachineRtt(Session& session) {
  v1::Query query;
  query.mutable_measure_latency();
  UC_ASSIGN_OR_RETURN(const Replies replies, QueryMachines(session, {}, query));
  Json pairs = Json::array();
  Table rows = {{"MACHINE", "PEER", "ROUND TRIP"}};
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().measure_latency().entries()) {
      const bool answered = entry.has_round_trip();
      const double milliseconds = absl::ToDoubleMilliseconds(FromProto(entry.round_trip()));
      pairs.push_back({{"machine", reply.machine()},
                       {"peer", entry.machine()},
                       {"round_trip_ms", answered ? Json(milliseconds) : Json()}});
      rows.push_back({reply.machine(), entry.machine(),
                      answered ? absl::StrFormat("%.1fms", milliseconds) : "no answer"});
    }
  }
  std::sort(rows.begin() + 1, rows.end());
  session.PrintTable(pairs, rows);
  return kDone;
}

}  // namespace

void DeclareMachineRtt(Syntax parent) {
  parent.Command("rtt", "Time round trips between machines", RunMachineRtt)
      .Examples({"uc machine rtt"})
      .Format();
}

}  // namespace uc::cli
