#include "tools/uc/commands/machine/queries.h"

#include "absl/strings/str_split.h"
#include "client/machines.h"

namespace uc::cli {
namespace {

absl::Status NobodyAnswered() { return absl::UnavailableError("no machine answered"); }

Json LogsJson(const std::map<std::string, std::string>& logs) {
  Json lines = Json::array();
  for (const auto& [machine, text] : logs) {
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      lines.push_back({{"machine", machine}, {"line", std::string(line)}});
    }
  }
  return lines;
}

}  // namespace

absl::StatusOr<Replies> QueryMachines(Session& session, const Words& machines,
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

absl::StatusOr<ExitCode> PrintAgentLogs(Session& session, const AgentLogFlags& flags) {
  const bool json = session.json();
  if (json && flags.follow) {
    return absl::InvalidArgumentError("--format json prints one document, so it cannot --follow");
  }
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  LogOptions options = {
      .machines = flags.machines, .program = flags.program, .follow = flags.follow};
  if (flags.tail) options.tail = *flags.tail;
  std::map<std::string, std::string> logs;
  const auto on_log = [&](const std::string& machine, const absl::StatusOr<std::string>& text) {
    if (!text.ok()) {
      session.Warn(absl::StrCat(machine, ": ", text.status().message()));
      return true;
    }
    logs[machine] = *text;
    if (!json && !text->empty())
      session.out() << PrintableLines(*text, Printable(machine) + "  ") << std::flush;
    return session.out().good();
  };
  UC_RETURN_IF_ERROR(ReadLogs(*client, options, on_log, session.cancellation()));
  if (logs.empty()) return NobodyAnswered();
  session.PrintJson(LogsJson(logs));
  return kDone;
}

void DeclareAgentLogFlags(Syntax command, AgentLogFlags& flags) {
  command.MachineFilter(flags.machines);
  command.Number("-n,--tail", flags.tail, "Lines from the end of each (default 100)");
  command.Flag("-f,--follow", flags.follow, "Keep printing new lines");
}

}  // namespace uc::cli
