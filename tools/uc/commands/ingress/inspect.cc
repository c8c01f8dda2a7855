#include "tools/uc/commands/ingress/inspect.h"

namespace uc::cli {

absl::StatusOr<v1::MachineReply> InspectIngress(Session& session, const std::string& machine,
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
  return absl::FailedPreconditionError("no ingress answered: " + absl::StrJoin(reasons, "; "));
}

}  // namespace uc::cli
