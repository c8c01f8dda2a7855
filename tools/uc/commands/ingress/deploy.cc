// `uc caddy deploy` sets the global snippet, the source of certificates, and where Caddy runs.
#include "base/files.h"
#include "base/text_file.h"
#include "base/utf8.h"
#include "client/ingress.h"
#include "resolver/global_options.h"
#include "tools/uc/framework/command.h"
#include "uc/v1/ingress.pb.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxFileBytes = 256 << 10;

struct CaddyDeployFlags {
  std::optional<std::string> caddyfile;
  std::optional<std::string> directory;
  std::optional<std::string> root;
  std::optional<std::string> email;
  Words machines;
};

// An empty path gives an empty text.
absl::StatusOr<std::string> ReadText(const Session& session, const std::string& path) {
  if (path.empty()) return "";
  UC_ASSIGN_OR_RETURN(std::string text, ReadTextFile(session.PathOf(path), kMaxFileBytes));
  if (!IsValidUtf8(text))
    return absl::InvalidArgumentError(path + " is not UTF-8 text; save it as UTF-8");
  return text;
}

absl::StatusOr<v1::ConfigureIngressRequest> RequestFor(const Session& session,
                                                       const CaddyDeployFlags& flags) {
  v1::ConfigureIngressRequest request;
  v1::AcmeSettings& acme = *request.mutable_acme();
  for (const std::string& machine : flags.machines) request.add_machines(machine);
  if (flags.directory) acme.set_directory(*flags.directory);
  if (flags.email) acme.set_email(*flags.email);
  if (flags.root) {
    UC_ASSIGN_OR_RETURN(*acme.mutable_trusted_root(), ReadText(session, *flags.root));
  }
  if (!flags.caddyfile) return request;
  UC_ASSIGN_OR_RETURN(*request.mutable_caddyfile(), ReadText(session, *flags.caddyfile));
  UC_ASSIGN_OR_RETURN(const GlobalOptions options, ReadGlobalOptions(request.caddyfile()));
  if (PathExists(session.PathOf(options.acme_ca_root))) {
    UC_ASSIGN_OR_RETURN(*request.mutable_snippet_root(), ReadText(session, options.acme_ca_root));
  }
  return request;
}

std::string DescribeIngressPlan(const v1::ConfigureIngressResponse& plan) {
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

absl::StatusOr<ExitCode> RunCaddyDeploy(Session& session, const CaddyDeployFlags& flags) {
  UC_ASSIGN_OR_RETURN(v1::ConfigureIngressRequest request, RequestFor(session, flags));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->ConfigureIngress(request, session.cancellation()));
  session.out() << PrintableLines(DescribeIngressPlan(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) return kDone;
  const bool changes = plan.acme_changed() || plan.snippet_changed() || !plan.starting().empty() ||
                       !plan.stopping().empty();
  if (changes) UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  if (!flags.machines.empty()) {
    const absl::Status set = SetIngressMachines(*client, flags.machines, session.cancellation());
    if (!set.ok()) return session.Unfinished(set);
    request.clear_machines();
  }
  request.set_dry_run(false);
  const auto done = client->ConfigureIngress(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status());
  for (int late = plan.warnings_size(); late < done->warnings_size(); ++late) {
    session.Warn(done->warnings(late));
  }
  session.out() << (changes ? "Saved." : "Nothing has changed.")
                << " Certificates that are missing are asked for now; see: uc caddy certs\n";
  return done->warnings_size() > plan.warnings_size() ? kUnfinished : kDone;
}

}  // namespace

void DeclareCaddyDeploy(Syntax parent) {
  auto [command, flags] = parent.Command(
      "deploy", "Set the global snippet, and where certificates come from", RunCaddyDeploy);
  command.Examples({"uc caddy deploy --acme-ca letsencrypt --email ops@example.com",
                    "uc caddy deploy --caddyfile Caddyfile"});
  command.Text("--caddyfile", "FILE", flags.caddyfile, "The global snippet; \"\" for none");
  command.Text("--acme-ca", "DIRECTORY", flags.directory,
               "letsencrypt, letsencrypt-staging, an ACME URL, or internal");
  command.Text("--acme-ca-root", "FILE", flags.root, "The root to trust for that URL, in PEM");
  command.Text("--email", "ADDRESS", flags.email, "For the ACME account");
  command.List("-m,--machine", "MACHINE", flags.machines, "Run Caddy on these, and on no others")
      .Commas();
  command.DryRun("Check it and stop");
  command.Yes();
}

}  // namespace uc::cli
