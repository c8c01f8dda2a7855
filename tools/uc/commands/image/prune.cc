// `uc prune` removes the images that uc brought to the machines and no longer needs.
#include "base/bytes.h"
#include "client/pruning.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

using PruneResults = std::map<std::string, v1::PruneResponse>;

// One image on one machine.
struct PruneItem {
  std::string machine;
  v1::SpareImage image;
  // The result is "planned", "removed", "kept" or "failed". For the last two, `detail` says why.
  std::string result = "planned";
  std::string detail;
};

std::vector<PruneItem> PruneItemsOf(const PrunePlan& plan, const PruneResults& results = {}) {
  std::vector<PruneItem> items;
  for (const v1::MachineReply& reply : plan.machines) {
    const auto done = results.find(reply.machine_id());
    for (const v1::SpareImage& image : reply.payload().plan_prune().images()) {
      PruneItem& item = items.emplace_back(PruneItem{reply.machine(), image});
      if (done == results.end()) continue;
      item.result = "removed";
      for (const auto& [result, why] :
           {std::pair("kept", &done->second.kept()), std::pair("failed", &done->second.failed())}) {
        if (why->contains(image.id())) item = {reply.machine(), image, result, why->at(image.id())};
      }
    }
  }
  return items;
}

int64_t BytesPlanned(const std::vector<PruneItem>& items) {
  int64_t bytes = 0;
  for (const PruneItem& item : items) bytes += item.image.bytes();
  return bytes;
}

int64_t BytesFreed(const PruneResults& results) {
  int64_t bytes = 0;
  for (const auto& [machine, result] : results) bytes += result.freed_bytes();
  return bytes;
}

std::string FormatPrunePlan(const PrunePlan& plan, const Style& style) {
  const std::vector<PruneItem> items = PruneItemsOf(plan);
  Table rows = {{"MACHINE", "IMAGE", "SIZE", "WHY"}};
  for (const PruneItem& item : items)
    rows.push_back(
        {item.machine, item.image.name(), FormatBytes(item.image.bytes()), item.image.reason()});
  std::string text =
      items.empty() ? "Nothing to prune.\n"
                    : absl::StrCat(FormatTable(rows, style), "\n", Count(items.size(), "image"),
                                   " to remove, up to ", FormatBytes(BytesPlanned(items)), ".\n");
  size_t more = 0;
  int64_t more_bytes = 0;
  for (const v1::MachineReply& reply : plan.machines) {
    more += reply.payload().plan_prune().rollback_images();
    more_bytes += reply.payload().plan_prune().rollback_bytes();
  }
  if (more == 0) return text;
  return absl::StrCat(text, "Kept for rollbacks: ", Count(more, "image"), ", up to ",
                      FormatBytes(more_bytes), ". --all takes those too.\n");
}

Json PruneJson(const PrunePlan& plan, const PruneResults& results) {
  const std::vector<PruneItem> items = PruneItemsOf(plan, results);
  Json images = Json::array();
  for (const PruneItem& item : items) {
    images.push_back({{"machine", item.machine},
                      {"id", item.image.id()},
                      {"name", item.image.name()},
                      {"bytes", item.image.bytes()},
                      {"reason", item.image.reason()},
                      {"result", item.result},
                      {"detail", item.detail}});
  }
  Json skipped = Json::array();
  for (const v1::MachineReply& reply : plan.machines) {
    if (!reply.has_payload())
      skipped.push_back({{"machine", reply.machine()}, {"problem", reply.status().message()}});
  }
  return {{"images", images},
          {"bytes", BytesPlanned(items)},
          {"freed_bytes", BytesFreed(results)},
          {"skipped", skipped}};
}

// Fails if no machine has a plan.
absl::Status WarnAboutPlan(Session& session, const PrunePlan& plan) {
  bool any = false;
  for (const v1::MachineReply& reply : plan.machines) {
    any |= reply.has_payload();
    if (!reply.has_payload()) {
      session.Warn(absl::StrCat(reply.machine(), " is left out: ", reply.status().message()));
    } else if (reply.payload().plan_prune().stale()) {
      session.Warn(reply.machine() +
                   " is out of touch with the store, and goes by what it last knew");
    }
  }
  return any ? absl::OkStatus()
             : absl::FailedPreconditionError("no machine could say what it can spare");
}

absl::StatusOr<ExitCode> RunPrune(Session& session, const PruneOptions& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  Pruning pruning(*client);
  UC_ASSIGN_OR_RETURN(const PrunePlan plan, pruning.Plan(flags, session.cancellation()));
  UC_RETURN_IF_ERROR(WarnAboutPlan(session, plan));
  const bool json = session.json();
  const bool only_plan = session.flags().dry_run || PruneItemsOf(plan).empty();
  if (!json || !only_plan)
    session.Preview([&](const Style& style) { return FormatPrunePlan(plan, style); });
  if (only_plan) {
    session.PrintJson(PruneJson(plan, {}));
    return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Remove them?"));

  const absl::StatusOr<PruneResults> results = pruning.Apply(plan, session.cancellation());
  if (!results.ok())
    return session.Unfinished(results.status(), "Some may be gone. To see what is left: uc prune");
  size_t removed = 0;
  bool failed = false;
  for (const PruneItem& item : PruneItemsOf(plan, *results)) {
    removed += item.result == "removed" ? 1 : 0;
    failed |= item.result == "failed";
    if (item.result != "removed")
      session.Warn(absl::StrCat(item.image.name(), " was not removed from ", item.machine, ": ",
                                item.detail));
  }
  session.Print(PruneJson(plan, *results),
                absl::StrCat("Removed ", Count(removed, "image"), ", which freed ",
                             FormatBytes(BytesFreed(*results)), ".\n"));
  return failed ? kUnfinished : kDone;
}

}  // namespace

void DeclarePrune(Syntax parent) {
  auto [command, flags] =
      parent.Command("prune", "Remove images that uc brought and no longer needs", RunPrune);
  command.Examples({"uc prune --dry-run", "uc prune --all -m m2 -y"});
  command.MachineFilter(flags.machines);
  command.Flag("-a,--all", flags.all, "Also those that only a rollback would need");
  command.PlanFlags();
}

}  // namespace uc::cli
