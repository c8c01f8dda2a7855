// `uc caddy config` prints the snippets, and the configuration that Caddy runs.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCaddyConfig(Session& session, const std::string& machine) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, machine, true));
  const v1::InspectIngressResponse& ingress = reply.payload().inspect_ingress();
  Json snippets = Json::array();
  std::string text =
      absl::StrCat("# Caddy ", ingress.caddy_version(), " on ", reply.machine(), "\n\n");
  for (const v1::Snippet& snippet : ingress.snippets()) {
    snippets.push_back({{"project", snippet.project()},
                        {"service", snippet.service()},
                        {"caddyfile", snippet.caddyfile()}});
    absl::StrAppend(&text, "# ",
                    snippet.service().empty() ? "The global snippet"
                                              : absl::StrCat("The x-caddy of ", snippet.service(),
                                                             ".", snippet.project()),
                    "\n", snippet.caddyfile(), "\n");
  }
  session.Print({{"machine", reply.machine()},
                 {"version", ingress.caddy_version()},
                 {"snippets", snippets},
                 {"config", Json::parse(ingress.config(), nullptr, false)}},
                PrintableLines(absl::StrCat(text, "# What Caddy runs\n", ingress.config())));
  return kDone;
}

}  // namespace

void DeclareCaddyConfig(Syntax parent) {
  auto [command, machine] =
      parent.Command("config", "Print the snippets and Caddy's configuration", RunCaddyConfig);
  command.Examples({"uc caddy config"});
  command.Name("-m,--machine", "NAME", machine, "As this machine has them");
  command.Format();
}

}  // namespace uc::cli
