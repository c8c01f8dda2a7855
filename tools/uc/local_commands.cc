// The commands that need no cluster: ctx and version.
#include <ostream>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/version.h"
#include "client/config.h"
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
  UC_RETURN_IF_ERROR(UpdateConfig(session.settings().config_path, [&](Config& config) {
    config.current_context = command.name;
    return FindContext(config, command.name).status();
  }));
  session.console().out << "The current context is " << Printable(command.name) << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const VersionCommand& /*command*/) {
  session.console().out << (session.flags().json ? VersionJson()
                                                 : "uc " + std::string(Version()) + "\n");
  return kDone;
}

}  // namespace uc::cli
