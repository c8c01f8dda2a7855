// `uc ps` lists replicas.
#include "client/replica_choice.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/service_view.h"

namespace uc::cli {
namespace {

struct ServicePsFlags {
  std::string project;
  std::string sort;
  bool all = false;
};

// A replica that needs more attention has a lower rank.
int HealthRank(const ReplicaEntry& entry) {
  switch (entry.status().state()) {
    case v1::ReplicaStatus::STATE_STARTING:
    case v1::ReplicaStatus::STATE_STOPPING:
      return 1;
    case v1::ReplicaStatus::STATE_RUNNING:
      return 2;
    case v1::ReplicaStatus::STATE_STOPPED:
    case v1::ReplicaStatus::STATE_COMPLETED:
      return 3;
    default:
      return 0;
  }
}

absl::StatusOr<ExitCode> RunServicePs(Session& session, const ServicePsFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, flags.project));
  UC_ASSIGN_OR_RETURN(auto list, client->ListReplicas(flags.project, session.cancellation()));
  auto& entries = *list.mutable_replicas();
  const auto is_hidden = [&](const ReplicaEntry& one) { return one.leftover() && !flags.all; };
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_hidden), entries.end());
  // The daemon sorts by service, and the stable sort keeps that order among equals.
  std::ranges::stable_sort(entries, [&](const ReplicaEntry& a, const ReplicaEntry& b) {
    if (flags.sort == "machine") return a.machine() < b.machine();
    return flags.sort == "health" && HealthRank(a) < HealthRank(b);
  });
  session.Print(ArrayOf(list.replicas(), ReplicaJson), FormatReplicas(list, session.OutStyle()));
  session.Report(list.notices());
  return kDone;
}

}  // namespace

void DeclareServicePs(Syntax parent) {
  auto [command, flags] = parent.Command("ps", "List replicas", RunServicePs);
  command.Examples({"uc ps", "uc ps --sort machine"});
  command.Name("--project-name", "NAME", flags.project, "Only this project's");
  command.Choice("-s,--sort", {"service", "machine", "health"}, flags.sort, "The order");
  command.Flag("-a,--all", flags.all, "Also those kept only for their output");
  command.Format();
}

}  // namespace uc::cli
