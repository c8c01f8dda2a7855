#include "tools/uc/output/service_view.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/replica_choice.h"
#include "resolver/image_reference.h"
#include "resolver/port_syntax.h"
#include "tools/uc/output/table.h"

namespace uc::cli {
namespace {

// The ways to write a pinned image, from the longest to the shortest.
enum class ImageForm : uint8_t { kWhole, kNameAndVersion, kVersion };

// The version is the tag and the start of the digest, which tells two builds of one tag apart. At
// its longest it is as wide as the narrowest cell that a table cuts.
std::string WriteImage(const std::string& image, ImageForm form) {
  constexpr size_t kDigestDigits = 6;
  constexpr size_t kTagHead = 10;
  constexpr size_t kTagTail = 14;
  const absl::StatusOr<ImageReference> reference = ImageReference::Parse(image);
  if (form == ImageForm::kWhole || !reference.ok()) return image;
  std::string tag = reference->tag;
  const std::string& digest = reference->digest;
  const std::string pin =
      digest.empty() ? "" : "@" + digest.substr(digest.find(':') + 1, kDigestDigits);
  if (form == ImageForm::kNameAndVersion) {
    const std::string& path = reference->path;
    return absl::StrCat(path.substr(path.rfind('/') + 1), tag.empty() ? "" : ":", tag, pin);
  }
  // A long tag loses its middle, because a commit's hash may be at either end.
  if (tag.size() > kTagHead + 1 + kTagTail)
    tag.replace(kTagHead, tag.size() - kTagHead - kTagTail, "…");
  return tag + pin;
}

// Formats rows that have an IMAGE column. On a narrow terminal the images get shorter before any
// column is left out. Each of `drop_orders` is an order in which columns may be left out.
std::string FormatWithImages(const Table& rows, const std::vector<Words>& drop_orders,
                             const Style& style) {
  const size_t column = std::ranges::find(rows.front(), "IMAGE") - rows.front().begin();
  std::vector<TableLayout> layouts;
  for (const Words& expendable : drop_orders) {
    for (const ImageForm form :
         {ImageForm::kWhole, ImageForm::kNameAndVersion, ImageForm::kVersion}) {
      Table shown = rows;
      for (Words& row : shown) row[column] = WriteImage(row[column], form);
      shown.front()[column] = form == ImageForm::kVersion ? "VERSION" : "IMAGE";
      layouts.push_back({std::move(shown), expendable});
    }
  }
  return FormatBestLayout(layouts, style);
}

Table ServiceRows(const v1::ListServicesResponse& list) {
  Table rows = {{"PROJECT", "SERVICE", "MODE", "READY", "REVISION", "IMAGE", "ENDPOINTS"}};
  for (const auto& entry : list.services()) {
    std::vector<std::string> endpoints;
    for (const v1::PortSpec& port : entry.ports()) {
      endpoints.push_back(IsHttp(port) ? UrlOf(port) : FormatPort(port));
    }
    rows.push_back({entry.project(), entry.service(), EnumWord(entry.mode()), Readiness(entry),
                    RevisionText(entry), entry.image(), absl::StrJoin(endpoints, ", ")});
  }
  return rows;
}

std::string DescribeState(const ReplicaEntry& entry) {
  const v1::ReplicaStatus& status = entry.status();
  std::string text = EnumWord(status.state());
  const bool ended = status.state() == v1::ReplicaStatus::STATE_STOPPED ||
                     status.state() == v1::ReplicaStatus::STATE_RESTARTING;
  if (ended && status.suspended()) return text + " (by uc stop)";
  if (ended && status.has_exit_code()) absl::StrAppend(&text, " (exit ", status.exit_code(), ")");
  if (entry.replica().phase() == v1::Replica::PHASE_DRAINING) text += " (draining)";
  if (entry.replica().role() == v1::Replica::ROLE_JOB) text += " (job)";
  return text;
}

Table ReplicaRows(const v1::ListReplicasResponse& list, absl::Time now) {
  constexpr size_t kShortId = 12;
  Table rows = {{"PROJECT", "REPLICA", "MACHINE", "STATE", "STARTED", "RESTARTS", "REVISION",
                 "CONTAINER", "ADDRESS", "IMAGE"}};
  for (const ReplicaEntry& entry : list.replicas()) {
    const v1::Replica& replica = entry.replica();
    const v1::ReplicaStatus& status = entry.status();
    rows.push_back({replica.project(), ReplicaLabel(replica), entry.machine(), DescribeState(entry),
                    status.has_started_at() ? FormatAge(status.started_at(), now) : "",
                    absl::StrCat(status.restarts()), absl::StrCat(replica.revision()),
                    status.container_id().substr(0, kShortId), status.address(), replica.image()});
  }
  return rows;
}

}  // namespace

std::string Readiness(const v1::ListServicesResponse::Entry& entry) {
  if (entry.mode() == v1::ServiceSpec::MODE_JOB) return entry.revision() == 0 ? "" : "done";
  if (entry.triggered()) return "job";
  if (entry.stopped()) return "stopped";
  return absl::StrCat(entry.ready_replicas(), "/", entry.desired_replicas());
}

std::string RevisionText(const v1::ListServicesResponse::Entry& entry) {
  return absl::StrCat(entry.revision(),
                      entry.rollout().empty() ? "" : " (rollout " + entry.rollout() + ")");
}

std::string FormatServices(const v1::ListServicesResponse& list, const Style& style) {
  std::vector<Words> drop_orders = {{"MODE", "ENDPOINTS", "REVISION", "PROJECT"}};
  // The revision matters less than the endpoints, unless it tells of an open rollout.
  if (std::ranges::all_of(list.services(), [](const auto& one) { return one.rollout().empty(); }))
    drop_orders.insert(drop_orders.begin(), Words{"MODE", "REVISION", "ENDPOINTS", "PROJECT"});
  return FormatWithImages(ServiceRows(list), drop_orders, style);
}

std::string FormatReplicas(const v1::ListReplicasResponse& list, const Style& style) {
  const Words drop_order = {"ADDRESS",  "CONTAINER", "REVISION", "STARTED",
                            "RESTARTS", "PROJECT",   "MACHINE"};
  return FormatWithImages(ReplicaRows(list, absl::Now()), {drop_order}, style);
}

Json ServiceJson(const v1::ListServicesResponse::Entry& entry) {
  return {{"project", entry.project()},
          {"service", entry.service()},
          {"revision", entry.revision()},
          {"image", entry.image()},
          {"mode", EnumWord(entry.mode())},
          {"desired_replicas", entry.desired_replicas()},
          {"ready_replicas", entry.ready_replicas()},
          {"ports", ArrayOf(entry.ports(), FormatPort)},
          {"urls", UrlsJson(entry.ports())},
          {"rollout", entry.rollout()},
          {"stopped", entry.stopped()}};
}

Json ReplicaJson(const v1::ListReplicasResponse::Entry& entry) {
  const v1::Replica& replica = entry.replica();
  const v1::ReplicaStatus& status = entry.status();
  return {{"project", replica.project()},
          {"service", replica.service()},
          {"slot", replica.slot()},
          {"name", replica.name()},
          {"machine", entry.machine()},
          {"machine_id", replica.machine_id()},
          {"container_id", status.container_id()},
          {"image", replica.image()},
          {"revision", replica.revision()},
          {"state", EnumWord(status.state())},
          {"phase", EnumWord(replica.phase())},
          {"role", EnumWord(replica.role())},
          {"leftover", entry.leftover()},
          {"suspended", status.suspended()},
          {"address", status.address()},
          {"restarts", status.restarts()},
          {"exit_code", status.has_exit_code() ? Json(status.exit_code()) : Json()},
          {"started_at", TimeJson(status.started_at())}};
}

}  // namespace uc::cli
