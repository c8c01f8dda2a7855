// `uc ctx add` saves a context for an existing cluster, given one of its machines.
#include "client/contexts.h"
#include "tools/uc/commands/machine/setup.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct CtxAddFlags {
  HostFlags host;
  std::string name;
};

absl::StatusOr<ExitCode> RunCtxAdd(Session& session, const CtxAddFlags& flags) {
  UC_ASSIGN_OR_RETURN(const Connection connection, ConnectionTo(session, flags.host));
  UC_ASSIGN_OR_RETURN(const std::string name,
                      AddContext(session.settings().config_path, flags.name, connection,
                                 {.accept_new_host_key = true}, session.cancellation()));
  UC_RETURN_IF_ERROR(session.SwitchTo(name).status());
  session.out() << "The current context is " << Printable(name) << ", with the connections:\n";
  for (const Connection& one : session.target().connections)
    session.out() << "  " << Printable(one.ToString()) << "\n";
  return kDone;
}

}  // namespace

void DeclareCtxAdd(Syntax parent) {
  auto [command, flags] =
      parent.Command("add", "Save a context from one machine of a cluster", RunCtxAdd);
  command.Examples({"uc ctx add root@203.0.113.10 --name prod"});
  DeclareHostFlags(command, flags.host);
  command.Name("-n,--name", "NAME", flags.name, "The context's name");
  command.Yes();
}

}  // namespace uc::cli
