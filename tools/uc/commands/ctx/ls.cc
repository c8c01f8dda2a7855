// `uc ctx ls` lists the contexts of the config file.
#include "client/config.h"
#include "tools/uc/commands/ctx/connections_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

Json ContextsJson(const Config& config) {
  return ArrayOf(config.contexts, [&](const auto& context) {
    return Json{{"name", context.first},
                {"current", context.first == config.current_context},
                {"connections", ConnectionsJson(context.second)}};
  });
}

absl::StatusOr<ExitCode> RunCtxLs(Session& session) {
  UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(session.settings().config_path));
  Table rows = {{"NAME", "CURRENT", "CONNECTIONS"}};
  for (const auto& [name, connections] : config.contexts) {
    rows.push_back({name, name == config.current_context ? "yes" : "",
                    absl::StrJoin(connections, ", ", [](std::string* out, const Connection& one) {
                      out->append(one.ToString());
                    })});
  }
  session.PrintTable(ContextsJson(config), rows);
  return kDone;
}

}  // namespace

void DeclareCtxLs(Syntax parent) {
  parent.Command("ls", "List contexts", RunCtxLs).Examples({"uc ctx ls"}).Format();
}

}  // namespace uc::cli
