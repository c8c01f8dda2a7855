// `uc ctx use`, or `uc ctx` alone, makes a context the current one.
#include "client/config.h"
#include "client/contexts.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCtxUse(Session& session, const std::string& typed) {
  const std::string& path = session.settings().config_path;
  std::string name = typed;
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
  session.out() << "The current context is " << Printable(name) << ".\n";
  return kDone;
}

}  // namespace

void DeclareCtxUse(Syntax parent) {
  auto [command, typed] = parent.Command("use", "Make a context the current one", RunCtxUse);
  command.Examples({"uc ctx use staging"});
  command.Text("NAME", "", typed, "The context (default: pick from a list)")
      .Completes(NameKind::kContext);
  command.Yes();
  parent.Runs(RunCtxUse);
}

}  // namespace uc::cli
