// The commands that need no cluster: ctx and version.
#include <ostream>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/version.h"
#include "client/contexts.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"

namespace uc::cli {

absl::StatusOr<ExitCode> Execute(Session& session, const ListContextsCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(session.settings().config_path));
  std::vector<std::vector<std::string>> rows = {{"NAME", "CURRENT", "CONNECTIONS"}};
  for (const auto& [name, connections] : config.contexts) {
    rows.push_back({name, name == config.current_context ? "yes" : "",
                    absl::StrJoin(connections, ", ", [](std::string* out, const Connection& one) {
                      out->append(one.ToString());
                    })});
  }
  session.console().out << (session.flags().json ? ContextsJson(config)
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowContextCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(const Target target, ChooseTarget(session.settings()));
  session.console().out << (session.flags().json ? TargetJson(target)
                                                 : Printable(target.Name()) + "\n");
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UseContextCommand& command) {
  const std::string& path = session.settings().config_path;
  std::string name = command.name;
  if (name.empty()) {
    UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(path));
    if (config.contexts.empty()) {
      return absl::NotFoundError("there is no context yet; see `uc machine init` and `uc ctx add`");
    }
    std::vector<std::string> names;
    for (const auto& context : config.contexts) names.push_back(context.first);
    UC_ASSIGN_OR_RETURN(name, session.Pick("context", names, config.current_context));
  }
  UC_RETURN_IF_ERROR(UseContext(path, name));
  session.console().out << "The current context is " << Printable(name) << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UseConnectionCommand& command) {
  UC_ASSIGN_OR_RETURN(const Target target, ChooseTarget(session.settings()));
  if (target.context.empty())
    return absl::InvalidArgumentError("with --connect there is no context to change");
  std::string address = command.address;
  if (address.empty()) {
    std::vector<std::string> addresses;
    addresses.reserve(target.connections.size());
    for (const Connection& one : target.connections) addresses.push_back(one.ToString());
    UC_ASSIGN_OR_RETURN(address, session.Pick("connection", addresses, addresses.front()));
  }
  UC_RETURN_IF_ERROR(PreferConnection(session.settings().config_path, target.context, address));
  session.console().out << Printable(target.context + " tries " + address) << " first.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const VersionCommand& /*command*/) {
  session.console().out << (session.flags().json ? VersionJson()
                                                 : "uc " + std::string(Version()) + "\n");
  return kDone;
}

}  // namespace uc::cli
