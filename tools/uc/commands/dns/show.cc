// `uc dns show` prints the cluster's domain.
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunDnsShow(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& domain = cluster.settings().domain();
  session.Print({{"domain", domain}}, domain.empty() ? "" : Printable(domain) + "\n");
  if (domain.empty() && !session.json())
    session.err() << "The cluster has no domain. Set one with `uc dns set DOMAIN`.\n";
  return kDone;
}

}  // namespace

void DeclareDnsShow(Syntax parent) {
  parent.Command("show", "Print the cluster's domain", RunDnsShow)
      .Examples({"uc dns show"})
      .Format();
}

}  // namespace uc::cli
