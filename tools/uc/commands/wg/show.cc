// `uc wg show` shows each machine's WireGuard links.
#include "absl/strings/str_format.h"
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

std::string FormatBinaryBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1024;
  absl::string_view units = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) units.remove_prefix(1);
  return absl::StrFormat("%.1f %ciB", amount, units.front());
}

std::string FormatMesh(const v1::MachineReply& reply, absl::Time now, const Style& style) {
  const v1::InspectMeshResponse& mesh = reply.payload().inspect_mesh();
  Table rows = {{"PEER", "SUBNET", "ENDPOINT", "HANDSHAKE", "RECEIVED", "SENT", "PUBLIC KEY"}};
  for (const auto& link : mesh.links()) {
    rows.push_back({link.machine(), link.subnet(), link.endpoint(),
                    link.has_last_handshake() ? FormatAge(link.last_handshake(), now) : "never",
                    FormatBinaryBytes(link.received_bytes()), FormatBinaryBytes(link.sent_bytes()),
                    link.public_key()});
  }
  std::sort(rows.begin() + 1, rows.end());
  return PrintableLines(absl::StrCat(reply.machine(), ": ", mesh.implementation(), ", port ",
                                     mesh.port(), ", MTU ", mesh.mtu(), ", public key ",
                                     mesh.public_key())) +
         FormatTable(rows, style);
}

Json LinkJson(const v1::InspectMeshResponse::Link& link) {
  return {{"machine", link.machine()},
          {"public_key", link.public_key()},
          {"subnet", link.subnet()},
          {"endpoint", link.endpoint()},
          {"last_handshake", TimeJson(link.last_handshake())},
          {"received_bytes", link.received_bytes()},
          {"sent_bytes", link.sent_bytes()}};
}

Json MeshJson(const v1::MachineReply& reply) {
  const v1::InspectMeshResponse& mesh = reply.payload().inspect_mesh();
  return {{"machine", reply.machine()},
          {"implementation", mesh.implementation()},
          {"public_key", mesh.public_key()},
          {"port", mesh.port()},
          {"mtu", mesh.mtu()},
          {"peers", ArrayOf(mesh.links(), LinkJson)}};
}

absl::StatusOr<ExitCode> RunWgShow(Session& session, const Words& machines) {
  v1::Query query;
  query.mutable_inspect_mesh();
  UC_ASSIGN_OR_RETURN(const Replies replies, QueryMachines(session, machines, query));
  Words texts;
  for (const v1::MachineReply& reply : replies)
    texts.push_back(FormatMesh(reply, absl::Now(), session.OutStyle()));
  session.Print(ArrayOf(replies, MeshJson), absl::StrJoin(texts, "\n"));
  return kDone;
}

}  // namespace

void DeclareWgShow(Syntax parent) {
  auto [command, machines] = parent.Command("show", "Show each machine's links", RunWgShow);
  command.Examples({"uc wg show -m m1"});
  command.MachineFilter(machines);
  command.Format();
}

}  // namespace uc::cli
