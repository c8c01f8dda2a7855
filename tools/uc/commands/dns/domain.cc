#include "tools/uc/commands/dns/domain.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "resolver/validate.h"

namespace uc::cli {

absl::StatusOr<ExitCode> ChangeDomain(Session& session, const std::string& typed) {
  const std::string domain = absl::AsciiStrToLower(absl::StripSuffix(typed, "."));
  if (!typed.empty()) UC_RETURN_IF_ERROR(ValidateHostname(domain));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& old = cluster.settings().domain();
  if (old != domain) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Change the domain of ", session.target().Name(), " from ",
                     old.empty() ? "none" : old, " to ", domain.empty() ? "none" : domain, "?")));
    UC_RETURN_IF_ERROR(client->SetDomain(domain, session.cancellation()));
  }
  if (domain.empty()) {
    session.out() << "The cluster has no domain.\n";
  } else {
    session.out() << "The cluster's domain is " << domain << ".";
    if (!domain.ends_with(kReservedSuffix))
      session.out() << " Point *." << domain << " at its machines.";
    session.out() << "\n";
  }
  if (old != domain && !old.empty())
    session.out() << "Services keep their hostnames until their next deploy.\n";
  return kDone;
}

}  // namespace uc::cli
