// `uc dns release` removes a domain that `uc dns reserve` set.
#include "tools/uc/commands/dns/domain.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunDnsRelease(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& domain = cluster.settings().domain();
  if (!domain.empty() && !domain.ends_with(kReservedSuffix)) {
    return absl::FailedPreconditionError(
        absl::StrCat(domain, " was not reserved; to remove it: uc dns set \"\""));
  }
  return ChangeDomain(session, "");
}

}  // namespace

void DeclareDnsRelease(Syntax parent) {
  parent.Command("release", "Give that domain up", RunDnsRelease)
      .Examples({"uc dns release"})
      .Yes();
}

}  // namespace uc::cli
