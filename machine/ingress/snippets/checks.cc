#include "machine/ingress/snippets/checks.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/ingress/snippets/template.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::snippets {
namespace {

using Names = decltype(RenderedSnippet::services);

constexpr absl::Duration kCheckTimeout = absl::Seconds(20);

const v1::ServiceSpec& CommittedSpec(const store::ClusterView& view, const std::string& project,
                                     const std::string& service) {
  const auto& services = view.projects.Get(project).services();
  const auto found = services.find(service);
  return view.specs.Get(
      store::keys::SpecId(project, found == services.end() ? 0 : found->second, service));
}

void AddNames(const std::string& project, const v1::ServiceSpec& spec, Names& names) {
  names.emplace(project, absl::AsciiStrToLower(spec.name()));
  for (const std::string& alias : spec.aliases()) {
    names.emplace(project, absl::AsciiStrToLower(alias));
  }
}

Names CommittedNames(const store::ClusterView& view) {
  Names names;
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [service, revision] : head.value.services()) {
      AddNames(project, CommittedSpec(view, project, service), names);
    }
  }
  return names;
}

absl::Status CheckTemplate(const v1::Snippet& snippet, const Names& names) {
  const routes::RoutingTable::Snippet source = {snippet.project(), snippet.service(),
                                                snippet.caddyfile()};
  UC_ASSIGN_OR_RETURN(const RenderedSnippet rendered, RenderSnippet(source));
  for (const auto& service : rendered.services) {
    if (names.contains(service)) continue;
    return absl::NotFoundError(absl::StrCat(
        SnippetName(source), ": the project ", service.first, " has no service ",
        QuoteInput(service.second), "; another project's is written \"NAME.PROJECT.internal\""));
  }
  return absl::OkStatus();
}

// Queries the machines that have an ingress, one at a time, until a Caddy accepts or rejects the
// snippets.
absl::StatusOr<v1::CheckSnippetsResponse> QueryCaddy(const store::Mirror& mirror,
                                                     peers::Peers& peers, const v1::Query& query) {
  const std::vector<peers::Recipient> recipients = mirror.Read([](const store::ClusterView& view) {
    std::vector<peers::Recipient> machines = peers::AllRecipients(view, kCheckTimeout);
    std::erase_if(machines, [&](const peers::Recipient& one) {
      return !view.machines.Get(one.machine_id).ingress();
    });
    std::stable_partition(machines.begin(), machines.end(),
                          [&](const peers::Recipient& one) { return view.IsLive(one.machine_id); });
    return machines;
  });
  std::string reason = "all run with --no-ingress";
  // The SDK's in-memory cluster has no Caddy, and says so with Unimplemented.
  bool unsupported = !recipients.empty();
  for (const peers::Recipient& recipient : recipients) {
    const v1::MachineReply reply = peers::Broadcast(peers, {recipient}, query).front();
    const v1::CheckSnippetsResponse& response = reply.payload().check_snippets();
    if (response.entries_size() == query.check_snippets().snippets_size()) return response;
    const absl::Status status = FromProto(reply.status());
    if (absl::IsInvalidArgument(status)) return status;
    reason = absl::StrCat(reply.machine(), ": ", status.message());
    unsupported = unsupported && absl::IsUnimplemented(status);
  }
  return absl::Status(
      unsupported ? absl::StatusCode::kUnimplemented : absl::StatusCode::kFailedPrecondition,
      "no machine's Caddy can check the snippet: " + reason);
}

absl::StatusOr<v1::CheckSnippetsResponse> Check(const store::Mirror& mirror, peers::Peers& peers,
                                                const v1::Query& query, const Names& names) {
  const auto& snippets = query.check_snippets().snippets();
  for (const v1::Snippet& snippet : snippets) UC_RETURN_IF_ERROR(CheckTemplate(snippet, names));
  UC_ASSIGN_OR_RETURN(v1::CheckSnippetsResponse response, QueryCaddy(mirror, peers, query));
  for (int i = 0; i < snippets.size(); ++i) {
    for (const v1::PortSpec& site : response.entries(i).sites()) {
      UC_RETURN_IF_ERROR(Annotate(ValidatePort(site),
                                  SnippetName({snippets[i].project(), snippets[i].service()})));
    }
  }
  return response;
}

bool IsSnippetSite(const v1::PortSpec& port) { return port.mode() == v1::PortSpec::MODE_SNIPPET; }

}  // namespace

absl::Status AddSnippetSites(const store::Mirror& mirror, peers::Peers& peers,
                             v1::Deployment& deployment) {
  const std::string& project = deployment.project();
  v1::Query query;
  // The spec that owns each of the query's snippets, or null for a snippet that is being removed.
  std::vector<v1::ServiceSpec*> owners;
  const auto add_to_query = [&](const std::string& service, v1::ServiceSpec* spec) {
    v1::Snippet& snippet = *query.mutable_check_snippets()->add_snippets();
    snippet.set_project(project);
    snippet.set_service(service);
    if (spec != nullptr) snippet.set_caddyfile(spec->caddyfile());
    owners.push_back(snippet.caddyfile().empty() ? nullptr : spec);
  };
  mirror.Read([&](const store::ClusterView& view) {
    std::set<std::string> removed(deployment.remove().begin(), deployment.remove().end());
    if (deployment.whole_project() && deployment.remove_orphans()) {
      for (const auto& [name, revision] : view.projects.Get(project).services()) {
        if (std::ranges::count(deployment.spared(), name) == 0) removed.insert(name);
      }
    }
    for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
      removed.erase(spec.name());
      auto& ports = *spec.mutable_ports();
      ports.erase(std::remove_if(ports.begin(), ports.end(), IsSnippetSite), ports.end());
      const v1::ServiceSpec& committed = CommittedSpec(view, project, spec.name());
      if (spec.caddyfile() != committed.caddyfile()) {
        add_to_query(spec.name(), &spec);
        continue;
      }
      for (const v1::PortSpec& port : committed.ports()) {
        if (IsSnippetSite(port)) *ports.Add() = port;
      }
    }
    for (const std::string& name : removed) add_to_query(name, nullptr);
  });
  if (std::ranges::all_of(owners, std::logical_not())) return absl::OkStatus();

  Names names = mirror.Read(CommittedNames);
  for (const v1::ServiceSpec& spec : deployment.services()) AddNames(project, spec, names);
  UC_ASSIGN_OR_RETURN(const v1::CheckSnippetsResponse response, Check(mirror, peers, query, names));
  for (int i = 0; i < response.entries_size(); ++i) {
    if (owners[i] != nullptr) owners[i]->mutable_ports()->MergeFrom(response.entries(i).sites());
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::CheckSnippetsResponse::Entry> CheckGlobalSnippet(const store::Mirror& mirror,
                                                                    peers::Peers& peers,
                                                                    const std::string& caddyfile) {
  v1::Query query;
  query.mutable_check_snippets()->add_snippets()->set_caddyfile(caddyfile);
  UC_ASSIGN_OR_RETURN(const v1::CheckSnippetsResponse response,
                      Check(mirror, peers, query, mirror.Read(CommittedNames)));
  return response.entries(0);
}

}  // namespace uc::snippets
