// What the machines say about themselves: machine rtt, machine logs and wg show.
#include <algorithm>
#include <map>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/machines.h"
#include "proto/convert.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"

namespace uc::cli {
namespace {

using Replies = std::vector<v1::MachineReply>;
using Rows = std::vector<std::vector<std::string>>;

absl::Status NobodyAnswered() { return absl::UnavailableError("no machine answered"); }

// The replies of the machines that answer, with a warning for each that does not.
absl::StatusOr<Replies> Answers(Session& session, const std::vector<std::string>& machines,
                                const v1::Query& query) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(Replies replies, client->Ask(machines, query, session.cancellation()));
  for (const v1::MachineReply& reply : replies) {
    if (!reply.has_payload()) session.Warn(reply.machine() + ": " + reply.status().message());
  }
  std::erase_if(replies, [](const v1::MachineReply& reply) { return !reply.has_payload(); });
  if (replies.empty()) return NobodyAnswered();
  return replies;
}

Rows LatencyRows(const Replies& replies) {
  Rows rows = {{"MACHINE", "PEER", "ROUND TRIP"}};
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

std::string FormatBinaryBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1024;
  absl::string_view units = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) units.remove_prefix(1);
  return absl::StrFormat("%.1f %ciB", amount, units.front());
}

std::string FormatMesh(const v1::MachineReply& reply, absl::Time now, const Style& style) {
  const v1::InspectMeshResponse& mesh = reply.payload().inspect_mesh();
  Rows rows = {{"PEER", "SUBNET", "ENDPOINT", "HANDSHAKE", "RECEIVED", "SENT", "PUBLIC KEY"}};
  for (const auto& link : mesh.links()) {
    rows.push_back({link.machine(), link.subnet(), link.endpoint(),
                    link.has_last_handshake() ? FormatAge(link.last_handshake(), now) : "never",
                    FormatBinaryBytes(link.received_bytes()), FormatBinaryBytes(link.sent_bytes()),
                    link.public_key()});
  }
  std::sort(rows.begin() + 1, rows.end());
  return PrintableLines(absl::StrCat(reply.machine(), ": ", mesh.implementation(), ", port ",
                                     mesh.port(), ", MTU ", mesh.mtu(), ", public key ",
                                     mesh.public_key())) +
         FormatTable(rows, style);
}

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const LatencyCommand& /*command*/) {
  v1::Query query;
  query.mutable_measure_latency();
  UC_ASSIGN_OR_RETURN(const Replies replies, Answers(session, {}, query));
  session.console().out << (session.flags().json
                                ? LatencyJson(replies)
                                : FormatTable(LatencyRows(replies), session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowMeshCommand& command) {
  v1::Query query;
  query.mutable_inspect_mesh();
  UC_ASSIGN_OR_RETURN(const Replies replies, Answers(session, command.machines, query));
  std::ostream& out = session.console().out;
  if (session.flags().json) {
    out << MeshJson(replies);
    return kDone;
  }
  for (const v1::MachineReply& reply : replies) {
    out << (&reply == &replies.front() ? "" : "\n")
        << FormatMesh(reply, absl::Now(), session.OutStyle());
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const MachineLogsCommand& command) {
  const bool json = session.flags().json;
  if (json && command.follow) {
    return absl::InvalidArgumentError("--format json prints one document, so it cannot --follow");
  }
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  LogOptions options = {
      .machines = command.machines, .program = command.program, .follow = command.follow};
  if (command.tail) options.tail = *command.tail;
  std::ostream& out = session.console().out;
  std::map<std::string, std::string> logs;
  const auto on_log = [&](const std::string& machine, const absl::StatusOr<std::string>& text) {
    if (!text.ok()) {
      session.Warn(absl::StrCat(machine, ": ", text.status().message()));
      return true;
    }
    logs[machine] = *text;
    if (!json && !text->empty())
      out << PrintableLines(*text, Printable(machine) + "  ") << std::flush;
    return out.good();
  };
  UC_RETURN_IF_ERROR(ReadLogs(*client, options, on_log, session.cancellation()));
  if (logs.empty()) return NobodyAnswered();
  if (json) out << LogsJson(logs);
  return kDone;
}

}  // namespace uc::cli
