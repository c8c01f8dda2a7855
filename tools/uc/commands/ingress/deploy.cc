// `uc ingress deploy` changes the ingress's settings, and where it runs.
#include "base/files.h"
#include "base/text_file.h"
#include "base/utf8.h"
#include "client/ingress.h"
#include "google/protobuf/util/message_differencer.h"
#include "resolver/global_options.h"
#include "tools/uc/commands/ingress/deploy_flags.h"
#include "tools/uc/framework/command.h"
#include "uc/v1/ingress.pb.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxFileBytes = 256 << 10;

struct IngressDeployFlags {
  std::optional<std::string> caddyfile;
  std::optional<std::string> directory;
  std::optional<std::string> root;
  std::optional<std::string> email;
  Words machines;
  ProxyFlags proxies;
  DnsChallengeFlags dns;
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
                                                       const IngressDeployFlags& flags) {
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

// Adds the settings that are sent whole, of which the flags may change only a part. Returns whether
// the DNS challenge changes. A new value of a variable counts, because the old one is never shown.
absl::StatusOr<bool> AddMergedSettings(Session& session, const IngressDeployFlags& flags,
                                       v1::ConfigureIngressRequest& request) {
  if (!flags.proxies.given() && !flags.dns.given()) return false;
  v1::ConfigureIngressRequest read;
  read.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto current,
                      session.client().ConfigureIngress(read, session.cancellation()));
  if (!current.has_trusted_proxies()) {
    return absl::FailedPreconditionError(
        "the machine's release has no trusted proxies or DNS challenge; run: uc machine upgrade");
  }
  if (flags.proxies.given()) {
    *request.mutable_trusted_proxies() = ApplyProxyFlags(flags.proxies, current.trusted_proxies());
  }
  if (!flags.dns.given()) return false;
  UC_ASSIGN_OR_RETURN(*request.mutable_dns_challenge(),
                      ApplyDnsChallengeFlags(session, flags.dns, current.dns_challenge()));
  return !google::protobuf::util::MessageDifferencer::Equals(request.dns_challenge(),
                                                             current.dns_challenge());
}

std::string DescribeDnsChallenge(const v1::DnsChallenge& dns) {
  if (dns.provider().empty()) return "";
  std::set<std::string> names;
  for (const auto& [name, value] : dns.environment()) names.insert(name);
  std::string text = absl::StrCat(
      "Wildcards use the DNS challenge, through lego's provider ", dns.provider(),
      names.empty() ? "" : " with ", absl::StrJoin(names, ", "),
      dns.resolvers().empty() ? "" : ", checked at ", absl::StrJoin(dns.resolvers(), ", "), ".\n");
  for (const std::string& domain : dns.domains())
    absl::StrAppend(&text, "  one certificate for ", domain, " and *.", domain, "\n");
  return text;
}

std::string DescribeTrustedProxies(const v1::ConfigureIngressResponse& plan) {
  const v1::TrustedProxies& proxies = plan.trusted_proxies();
  if (proxies.ranges().empty()) {
    return plan.trusted_proxies_changed() ? "No proxy is trusted any more.\n" : "";
  }
  Words ways;
  if (proxies.proxy_protocol()) ways.emplace_back("must send the PROXY protocol");
  if (!proxies.proxy_protocol() || !proxies.header().empty()) {
    ways.push_back("may name the visitor in " +
                   (proxies.header().empty() ? "X-Forwarded-For" : proxies.header()));
  }
  return absl::StrCat("Connections from ", absl::StrJoin(proxies.ranges(), ", "), " ",
                      absl::StrJoin(ways, ", and "), ".\n");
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
  text += DescribeDnsChallenge(plan.dns_challenge()) + DescribeTrustedProxies(plan);
  for (const std::string& machine : plan.starting())
    absl::StrAppend(&text, "The ingress starts on ", machine,
                    ", and takes its ports 80 and 443.\n");
  for (const std::string& machine : plan.stopping())
    absl::StrAppend(&text, "The ingress stops on ", machine, ", which then serves no site.\n");
  if (!plan.snippet_changed()) return text;
  text +=
      "The global snippet changes. That reloads Caddy on every machine, which closes the "
      "WebSockets of snippets' sites.\n";
  for (const v1::PortSpec& site : plan.sites())
    absl::StrAppend(&text, "  serves ", UrlOf(site), "\n");
  return text;
}

absl::StatusOr<ExitCode> RunIngressDeploy(Session& session, const IngressDeployFlags& flags) {
  UC_ASSIGN_OR_RETURN(v1::ConfigureIngressRequest request, RequestFor(session, flags));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const bool dns_changes, AddMergedSettings(session, flags, request));
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->ConfigureIngress(request, session.cancellation()));
  session.out() << PrintableLines(DescribeIngressPlan(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) return kDone;
  const bool changes = plan.acme_changed() || plan.snippet_changed() || !plan.starting().empty() ||
                       !plan.stopping().empty() || plan.trusted_proxies_changed() || dns_changes;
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
  session.out()
      << (changes ? "Saved." : "Nothing has changed.")
      << " Missing certificates are asked for as soon as their authority allows; see: uc cert ls\n";
  return done->warnings_size() > plan.warnings_size() ? kUnfinished : kDone;
}

}  // namespace

void DeclareIngressDeploy(Syntax parent) {
  auto [command, flags] = parent.Command(
      "deploy", "Set where certificates come from, whom to trust, and the global snippet",
      RunIngressDeploy);
  command.Examples(
      {"uc ingress deploy --acme-ca letsencrypt --email ops@example.com",
       "uc ingress deploy --wildcard example.com --dns-provider hetzner --dns-env HETZNER_API_KEY",
       "uc ingress deploy --trusted-proxy 10.0.0.0/24 --proxy-protocol",
       "uc ingress deploy --caddyfile Caddyfile"});
  command.Text("--caddyfile", "FILE", flags.caddyfile, "The global snippet; \"\" for none");
  command.Text("--acme-ca", "DIRECTORY", flags.directory,
               "letsencrypt, letsencrypt-staging, an ACME URL, or internal");
  command.Text("--acme-ca-root", "FILE", flags.root, "The root to trust for that URL, in PEM");
  command.Text("--email", "ADDRESS", flags.email, "For the ACME account");
  DeclareDnsChallengeFlags(command, flags.dns);
  DeclareProxyFlags(command, flags.proxies);
  command.List("-m,--machine", "MACHINE", flags.machines, "Run it on these, and on no others")
      .Commas();
  command.DryRun("Check it and stop");
  command.Yes();
}

}  // namespace uc::cli
