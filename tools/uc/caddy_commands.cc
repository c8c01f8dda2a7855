// caddy deploy, config, certs, root and logs.
#include <ostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "base/utf8.h"
#include "client/ingress.h"
#include "proto/convert.h"
#include "resolver/global_options.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"
#include "uc/v1/ingress.pb.h"

namespace uc::cli {
namespace {

using Certificate = v1::InspectIngressResponse::Certificate;

constexpr size_t kMaxFileBytes = 256 << 10;

struct DeployCaddy {
  std::optional<std::string> caddyfile;
  std::optional<std::string> directory;
  std::optional<std::string> root;
  std::optional<std::string> email;
  Words machines;
};

struct ShowConfig {
  std::string machine;
};

struct ListCertificates {
  std::string machine;
};

struct ShowRoot {};

// An empty path gives an empty text.
absl::StatusOr<std::string> ReadText(const Session& session, const std::string& path) {
  if (path.empty()) return "";
  UC_ASSIGN_OR_RETURN(std::string text, ReadFile(session.PathOf(path), kMaxFileBytes));
  if (!IsValidUtf8(text) || absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(path + " is not UTF-8 text");
  }
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

absl::StatusOr<v1::ConfigureIngressRequest> RequestFor(const Session& session,
                                                       const DeployCaddy& command) {
  v1::ConfigureIngressRequest request;
  v1::AcmeSettings& acme = *request.mutable_acme();
  for (const std::string& machine : command.machines) request.add_machines(machine);
  if (command.directory) acme.set_directory(*command.directory);
  if (command.email) acme.set_email(*command.email);
  if (command.root) {
    UC_ASSIGN_OR_RETURN(*acme.mutable_trusted_root(), ReadText(session, *command.root));
  }
  if (!command.caddyfile) return request;
  UC_ASSIGN_OR_RETURN(*request.mutable_caddyfile(), ReadText(session, *command.caddyfile));
  UC_ASSIGN_OR_RETURN(const GlobalOptions options, ReadGlobalOptions(request.caddyfile()));
  if (PathExists(session.PathOf(options.acme_ca_root))) {
    UC_ASSIGN_OR_RETURN(*request.mutable_snippet_root(), ReadText(session, options.acme_ca_root));
  }
  return request;
}

std::string Describe(const v1::ConfigureIngressResponse& plan) {
  const v1::AcmeSettings& acme = plan.acme();
  std::string text =
      acme.directory().empty()
          ? "Certificates come from the cluster's own authority. For ones that browsers trust: "
            "--acme-ca letsencrypt\n"
          : absl::StrCat("Certificates come from ", acme.directory(),
                         acme.email().empty() ? "" : ", for " + acme.email(),
                         plan.acme_changed() ? ". That agrees to its terms of service.\n" : ".\n");
  for (const std::string& machine : plan.starting())
    absl::StrAppend(&text, "Caddy starts on ", machine, ", and takes its ports 80 and 443.\n");
  for (const std::string& machine : plan.stopping())
    absl::StrAppend(&text, "Caddy stops on ", machine, ", which then serves no site.\n");
  if (!plan.snippet_changed()) return text;
  text +=
      "The global snippet changes. That reloads the ingress on every machine, which closes open "
      "WebSockets and can fail requests.\n";
  for (const v1::PortSpec& site : plan.sites())
    absl::StrAppend(&text, "  serves ", UrlOf(site), "\n");
  return text;
}

absl::StatusOr<ExitCode> Execute(Session& session, const DeployCaddy& command) {
  UC_ASSIGN_OR_RETURN(v1::ConfigureIngressRequest request, RequestFor(session, command));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->ConfigureIngress(request, session.cancellation()));
  std::ostream& out = session.console().out;
  out << PrintableLines(Describe(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) return kDone;
  const bool changes = plan.acme_changed() || plan.snippet_changed() || !plan.starting().empty() ||
                       !plan.stopping().empty();
  if (changes) UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  if (!command.machines.empty()) {
    const absl::Status set = SetIngressMachines(*client, command.machines, session.cancellation());
    if (!set.ok()) return session.Unfinished(set, "Run the same command again to finish.");
    request.clear_machines();
  }
  request.set_dry_run(false);
  const auto done = client->ConfigureIngress(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status(), "Run the same command again to finish.");
  for (int late = plan.warnings_size(); late < done->warnings_size(); ++late) {
    session.Warn(done->warnings(late));
  }
  out << (changes ? "Saved." : "Nothing has changed.")
      << " Certificates that are missing are asked for now; see: uc caddy certs\n";
  return done->warnings_size() > plan.warnings_size() ? kUnfinished : kDone;
}

// The answer of that machine or, with none named, of the first by name that has a Caddy.
absl::StatusOr<v1::MachineReply> Inspect(Session& session, const std::string& machine,
                                         bool with_config) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::Query query;
  query.mutable_inspect_ingress()->set_with_config(with_config);
  UC_ASSIGN_OR_RETURN(const auto replies, client->Ask(machine.empty() ? Words() : Words{machine},
                                                      query, session.cancellation()));
  Words reasons;
  for (const v1::MachineReply& reply : replies) {
    if (reply.has_payload()) return reply;
    reasons.push_back(absl::StrCat(reply.machine(), ": ", reply.status().message()));
  }
  return absl::FailedPreconditionError("no Caddy answered: " + absl::StrJoin(reasons, "; "));
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowConfig& command) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, Inspect(session, command.machine, true));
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
  if (session.flags().json) {
    session.console().out << JsonText({{"machine", reply.machine()},
                                       {"version", ingress.caddy_version()},
                                       {"snippets", snippets},
                                       {"config", Json::parse(ingress.config(), nullptr, false)}});
  } else {
    session.console().out << PrintableLines(
        absl::StrCat(text, "# What Caddy runs\n", ingress.config()));
  }
  return kDone;
}

std::string Expiry(const Certificate& certificate, const char* format) {
  if (!certificate.has_expires_at()) return "";
  return absl::FormatTime(format, FromProto(certificate.expires_at()), absl::UTCTimeZone());
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListCertificates& command) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, Inspect(session, command.machine, false));
  Json list = Json::array();
  std::vector<Words> rows = {{"HOSTNAME", "STATE", "ISSUER", "EXPIRES", "PROBLEM"}};
  for (const Certificate& one : reply.payload().inspect_ingress().certificates()) {
    const std::string state = EnumWord(Certificate::State_Name(one.state()));
    rows.push_back({one.hostname(), state, one.internal() ? "internal" : one.issuer(),
                    Expiry(one, "%F"), one.problem()});
    list.push_back({{"hostname", one.hostname()},
                    {"state", state},
                    {"internal", one.internal()},
                    {"issuer", one.issuer()},
                    {"fingerprint", one.fingerprint()},
                    {"expires_at", Expiry(one, "%FT%TZ")},
                    {"problem", one.problem()}});
  }
  if (session.flags().json) {
    session.console().out << JsonText(list);
  } else {
    session.console().out << FormatTable(rows, session.OutStyle());
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowRoot& /*command*/) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, Inspect(session, "", false));
  const std::string& root = reply.payload().inspect_ingress().root_certificate();
  if (root.empty())
    return absl::FailedPreconditionError("the cluster makes its root once it has quorum");
  session.console().out << PrintableLines(root);
  return kDone;
}

}  // namespace

void DeclareCaddyCommands(Syntax group) {
  auto [app, deploy] = group.Command<DeployCaddy>(
      "deploy", "Set the global snippet, and where certificates come from");
  app.Examples({"uc caddy deploy --acme-ca letsencrypt --email ops@example.com",
                "uc caddy deploy --caddyfile Caddyfile"});
  app.Text("--caddyfile", "FILE", deploy.caddyfile, "The global snippet; \"\" for none");
  app.Text("--acme-ca", "DIRECTORY", deploy.directory,
           "letsencrypt, letsencrypt-staging, an ACME URL, or internal");
  app.Text("--acme-ca-root", "FILE", deploy.root, "The root to trust for that URL, in PEM");
  app.Text("--email", "ADDRESS", deploy.email, "For the ACME account");
  app.List("-m,--machine", "MACHINE", deploy.machines, "Run Caddy on these, and on no others")
      .Commas();
  app.DryRun("Check it and stop");
  app.Yes();

  auto [config_app, config] =
      group.Command<ShowConfig>("config", "Print the snippets and Caddy's configuration");
  config_app.Examples({"uc caddy config"});
  config_app.Name("-m,--machine", "NAME", config.machine, "As this machine has them");
  config_app.Format();

  auto [certs_app, certs] =
      group.Command<ListCertificates>("certs", "List the sites' certificates");
  certs_app.Examples({"uc caddy certs"});
  certs_app.Name("-m,--machine", "NAME", certs.machine, "As this machine serves them");
  certs_app.Format();

  group.Command<ShowRoot>("root", "Print the root certificate of the cluster's own authority")
      .first.Examples({"uc caddy root > root.crt"});

  auto [logs_app, logs] = group.Command<MachineLogsCommand>("logs", "Print Caddy's log");
  logs_app.Examples({"uc caddy logs -f"});
  logs.program = "caddy";
  logs_app.MachineFilter(logs.machines);
  logs_app.Number("-n,--tail", logs.tail, "Lines from the end of each (default 100)");
  logs_app.Flag("-f,--follow", logs.follow, "Keep printing new lines");
  logs_app.Format();
}

}  // namespace uc::cli
