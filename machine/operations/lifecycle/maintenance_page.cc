#include "machine/operations/lifecycle/maintenance_page.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/cluster/peers/broadcast.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/http_options.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::lifecycle {
namespace {

// Every machine keeps all the pages in memory.
constexpr size_t kMaxMaintenancePages = 100;
constexpr absl::Duration kPageConfirmTimeout = absl::Seconds(15);

absl::Status ValidatePageRequest(const v1::SetMaintenancePageRequest& request) {
  if (!request.project().empty()) UC_RETURN_IF_ERROR(ValidateProjectName(request.project()));
  UC_RETURN_IF_ERROR(ValidateServiceName(request.service()));
  UC_RETURN_IF_ERROR(ValidateMaintenancePage(request.page().html()));
  return ValidateAllowList("allow", request.page().allow());
}

// Returns the project whose committed service the request means.
absl::StatusOr<std::string> ProjectOfPage(const store::ClusterView& view,
                                          const v1::SetMaintenancePageRequest& request) {
  std::vector<std::string> projects;
  for (const auto& [project, row] : view.projects.rows) {
    if ((request.project().empty() || request.project() == project) &&
        row.value.services().contains(request.service())) {
      projects.push_back(project);
    }
  }
  if (projects.size() == 1) return projects.front();
  if (projects.empty()) {
    return absl::NotFoundError(
        absl::StrCat(request.project().empty() ? "the cluster" : "the project " + request.project(),
                     " has no committed service ", QuoteInput(request.service())));
  }
  return absl::InvalidArgumentError(absl::StrCat("the projects ", absl::StrJoin(projects, " and "),
                                                 " have a service ", request.service(),
                                                 "; name the project"));
}

absl::Status CheckPageFits(const store::ClusterView& view, const std::string& project,
                           const std::string& service) {
  const uint64_t revision = view.projects.Get(project).services().at(service);
  if (!HasSite(view.specs.Get(store::keys::SpecId(project, revision, service)))) {
    return absl::FailedPreconditionError(absl::StrCat(
        service, ".", project, " has no HTTP(S) site to show a page on; to stop it: ", "uc stop ",
        service, ".", project));
  }
  if (view.maintenance_pages.rows.size() < kMaxMaintenancePages ||
      view.maintenance_pages.Find(absl::StrCat(project, "/", service)) != nullptr) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("at most ", kMaxMaintenancePages,
                   " services can be under maintenance at a time; see: uc ls"));
}

absl::Status WritePage(const store::ClusterView& view, const store::Codec& codec,
                       const v1::SetMaintenancePageRequest& request, absl::Time now,
                       store::Transaction& write, v1::SetMaintenancePageResponse& response) {
  UC_ASSIGN_OR_RETURN(const std::string project, ProjectOfPage(view, request));
  response.set_project(project);
  response.set_service(request.service());
  const std::string id = absl::StrCat(project, "/", request.service());
  const v1::MaintenancePage* old = view.maintenance_pages.Find(id);
  if (!request.has_page()) {
    response.set_changed(old != nullptr);
    if (old != nullptr) write.deletes.push_back({store::keys::kMaintenancePages + id});
    return absl::OkStatus();
  }
  UC_RETURN_IF_ERROR(CheckPageFits(view, project, request.service()));
  v1::MaintenancePage page = request.page();
  *page.mutable_since() = old == nullptr ? ToProto(now) : old->since();
  response.set_changed(old == nullptr || old->html() != page.html() ||
                       !std::ranges::equal(old->allow(), page.allow()));
  if (!response.changed()) return absl::OkStatus();
  write.puts.push_back(codec.Put(store::keys::kMaintenancePages + id, page));
  // The commit that removes a service removes its page, so no page may be written after it.
  write.guards.push_back({store::keys::kProjects + project, store::Transaction::Guard::kChangedAt,
                          view.projects.ModRevision(project)});
  return absl::OkStatus();
}

// Makes each machine with an ingress catch up with the store and refresh its routes. Returns a
// warning for each machine that does not confirm this.
std::vector<std::string> AwaitIngresses(const store::Mirror& mirror, peers::Peers& peers,
                                        const Cancellation& cancellation) {
  v1::MachineCommand command;
  command.mutable_control()->set_action(v1::MachineCommand::Control::ACTION_CONFIRM_KNOWN);
  const std::vector<peers::Recipient> machines = mirror.Read([&](const store::ClusterView& view) {
    command.set_store_revision(view.revision);
    std::vector<peers::Recipient> all = peers::AllRecipients(view, kPageConfirmTimeout);
    std::erase_if(all, [&](const peers::Recipient& one) {
      return !view.machines.Get(one.machine_id).ingress();
    });
    return all;
  });
  const auto replies = std::make_shared<Queue<std::string>>();
  for (const peers::Recipient& machine : machines) {
    peers.Send({machine.machine_id, machine.timeout, &cancellation}, command,
               [replies, name = machine.name](const absl::StatusOr<v1::CommandResult>& result) {
                 replies->Push(result.ok() ? ""
                                           : absl::StrCat(name, " has not confirmed it: ",
                                                          ValidUtf8(result.status().message())));
               });
  }
  std::vector<std::string> warnings;
  while (warnings.size() < machines.size()) {
    for (std::string& reply : replies->PopAll()) warnings.push_back(std::move(reply));
  }
  std::erase(warnings, "");
  std::ranges::sort(warnings);
  return warnings;
}

}  // namespace

absl::StatusOr<v1::SetMaintenancePageResponse> SetMaintenancePage(
    const store::Mirror& mirror, peers::Peers& peers, const v1::SetMaintenancePageRequest& request,
    absl::Time now, const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(ValidatePageRequest(request));
  v1::SetMaintenancePageResponse response;
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    return WritePage(view, mirror.codec(), request, now, write, response);
  }));
  for (const std::string& warning : AwaitIngresses(mirror, peers, cancellation))
    response.add_warnings(warning);
  return response;
}

}  // namespace uc::lifecycle
