// `uc caddy certs` lists the sites' certificates.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

using Certificate = v1::InspectIngressResponse::Certificate;

std::string Expiry(const Certificate& certificate, const char* format) {
  if (!certificate.has_expires_at()) return "";
  return absl::FormatTime(format, FromProto(certificate.expires_at()), absl::UTCTimeZone());
}

absl::StatusOr<ExitCode> RunCaddyCerts(Session& session, const std::string& machine) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, machine, false));
  Json list = Json::array();
  Table rows = {{"HOSTNAME", "STATE", "ISSUER", "EXPIRES", "PROBLEM"}};
  for (const Certificate& one : reply.payload().inspect_ingress().certificates()) {
    const std::string state = EnumWord(one.state());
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
  session.PrintTable(list, rows);
  return kDone;
}

}  // namespace

void DeclareCaddyCerts(Syntax parent) {
  auto [command, machine] = parent.Command("certs", "List the sites' certificates", RunCaddyCerts);
  command.Examples({"uc caddy certs"});
  command.Name("-m,--machine", "NAME", machine, "As this machine serves them");
  command.Format();
}

}  // namespace uc::cli
