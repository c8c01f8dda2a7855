// `uc ingress config` prints HAProxy's configuration, and then the snippets and Caddy's.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunIngressConfig(Session& session, const std::string& machine) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, machine, true));
  const v1::InspectIngressResponse& ingress = reply.payload().inspect_ingress();
  Json snippets = Json::array();
  std::string text;
  // A machine that has yet to be upgraded runs only Caddy.
  if (!ingress.haproxy_version().empty()) {
    absl::StrAppend(&text, "# HAProxy ", ingress.haproxy_version(), " on ", reply.machine(), "\n",
                    ingress.haproxy_config(), "\n");
  }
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
  if (!ingress.snippets().empty() || ingress.haproxy_version().empty()) {
    absl::StrAppend(&text, "# Caddy ", ingress.caddy_version(), " on ", reply.machine(), "\n",
                    ingress.config());
  }
  session.Print({{"machine", reply.machine()},
                 {"haproxy_version", ingress.haproxy_version()},
                 {"haproxy_config", ingress.haproxy_config()},
                 {"version", ingress.caddy_version()},
                 {"snippets", snippets},
                 {"config", Json::parse(ingress.config(), nullptr, false)}},
                PrintableLines(text));
  return kDone;
}

}  // namespace

void DeclareIngressConfig(Syntax parent) {
  auto [command, machine] = parent.Command(
      "config", "Print the configuration in force, and the snippets", RunIngressConfig);
  command.Examples({"uc ingress config"});
  command.Name("-m,--machine", "NAME", machine, "As this machine has them");
  command.Format();
}

}  // namespace uc::cli
