#include "client/replica_choice.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/spelling.h"
#include "base/status.h"
#include "proto/stream_rules.h"
#include "resolver/quote.h"

namespace uc {
namespace {

// A number with fewer digits is a slot, and never the start of an id.
constexpr size_t kMinNumericIdDigits = 4;

// Counts the containers in the list that the selector matches.
size_t CountSelected(const v1::ListReplicasResponse& list, const v1::ReplicaSelector& selector) {
  return std::ranges::count_if(list.replicas(), [&](const ReplicaEntry& entry) {
    return Selects(selector, entry.replica());
  });
}

absl::StatusOr<v1::ReplicaSelector> FindContainer(const v1::ListReplicasResponse& list,
                                                  const v1::ReplicaSelector& service,
                                                  const std::string& container) {
  v1::ReplicaSelector selector = service;
  const bool numeric = std::ranges::all_of(container, absl::ascii_isdigit);
  if (uint32_t slot = 0; numeric && absl::SimpleAtoi(container, &slot)) selector.set_slot(slot);
  selector.set_hook(container == "hook");
  if ((selector.hook() || selector.slot() > 0) && CountSelected(list, selector) > 0)
    return selector;

  const bool may_be_id =
      !container.empty() && (!numeric || container.size() >= kMinNumericIdDigits);
  std::vector<std::string> names;
  std::set<uint32_t> slots;
  for (const ReplicaEntry& entry : list.replicas()) {
    const v1::Replica& replica = entry.replica();
    if (!Selects(service, replica)) continue;
    if (FillsSlot(replica.role())) slots.insert(replica.slot());
    if (replica.name() == container ||
        (may_be_id && entry.status().container_id().starts_with(container))) {
      names.push_back(replica.name());
    }
  }
  if (names.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("the ids of several containers begin with ",
                                                   container, ": ", absl::StrJoin(names, ", ")));
  }
  if (names.empty()) {
    return absl::NotFoundError(
        absl::StrCat(service.service(), " has no container ", QuoteInput(container),
                     slots.empty() ? "" : "; its slots are " + absl::StrJoin(slots, ", "),
                     "; `uc ps -a` lists the containers"));
  }
  selector = service;
  selector.set_name(names.front());
  return selector;
}

// Returns true if the replica runs, or if it may run because its machine has not answered.
bool MayRun(const ReplicaEntry& entry) {
  using Status = v1::ReplicaStatus;
  const Status::State state = entry.status().state();
  if (state == Status::STATE_UNKNOWN) return entry.replica().phase() != v1::Replica::PHASE_RETIRED;
  return state == Status::STATE_RUNNING || state == Status::STATE_STARTING ||
         state == Status::STATE_UNHEALTHY || state == Status::STATE_STOPPING;
}

// The replica with the lowest rank is the best.
auto RankOf(const ReplicaEntry& entry) {
  const v1::Replica& replica = entry.replica();
  const v1::ReplicaStatus::State state = entry.status().state();
  return std::tuple(state == v1::ReplicaStatus::STATE_UNKNOWN, !MayRun(entry), entry.leftover(),
                    !FillsSlot(replica.role()), state != v1::ReplicaStatus::STATE_RUNNING,
                    replica.phase() != v1::Replica::PHASE_ROUTED, replica.slot(),
                    ~replica.revision());
}

}  // namespace

// Names may contain dots. NAME.PROJECT is tried first, so every service has an unambiguous name.
absl::StatusOr<v1::ListServicesResponse::Entry> FindService(const v1::ListServicesResponse& list,
                                                            const std::string& name,
                                                            const std::string& home) {
  std::vector<const v1::ListServicesResponse::Entry*> matches;
  std::vector<std::string> full_names;
  std::vector<std::string> known;
  for (const auto& entry : list.services()) {
    const std::string full_name = entry.service() + "." + entry.project();
    if (full_name == name) return entry;
    known.insert(known.end(), {entry.service(), full_name});
    if (entry.service() != name) continue;
    matches.push_back(&entry);
    full_names.push_back(full_name);
  }
  for (const auto* entry : matches) {
    if (matches.size() == 1 || entry->project() == home) return *entry;
  }
  if (matches.empty()) {
    const std::string suggestion = DidYouMean(name, known);
    return absl::NotFoundError(
        absl::StrCat("there is no service ", QuoteInput(name),
                     suggestion.empty() ? "; `uc ls` lists them" : suggestion));
  }
  return absl::InvalidArgumentError(absl::StrCat("several projects have a service ", name, ": say ",
                                                 absl::StrJoin(full_names, " or ")));
}

absl::StatusOr<v1::ReplicaSelector> FindSelector(const v1::ListReplicasResponse& list,
                                                 const std::string& target,
                                                 const std::string& home) {
  v1::ListServicesResponse services;
  std::set<std::pair<std::string, std::string>> seen;
  for (const ReplicaEntry& entry : list.replicas()) {
    if (!seen.emplace(entry.replica().project(), entry.replica().service()).second) continue;
    v1::ListServicesResponse::Entry& service = *services.add_services();
    service.set_project(entry.replica().project());
    service.set_service(entry.replica().service());
  }
  const std::vector<std::string> parts = absl::StrSplit(target, absl::MaxSplits('/', 1));
  const auto service = FindService(services, parts[0], home);
  v1::ReplicaSelector selector;
  // A container's name, as `uc ps` shows it, is a valid target without a service.
  if (absl::IsNotFound(service.status())) {
    for (const ReplicaEntry& entry : list.replicas()) {
      if (entry.replica().name() != target) continue;
      selector.set_project(entry.replica().project());
      selector.set_service(entry.replica().service());
      selector.set_name(target);
      return selector;
    }
  }
  UC_RETURN_IF_ERROR(service.status());
  selector.set_project(service->project());
  selector.set_service(service->service());
  if (parts.size() == 1) return selector;
  return FindContainer(list, selector, parts[1]);
}

absl::StatusOr<std::vector<ReplicaEntry>> FindReplicas(const v1::ListReplicasResponse& list,
                                                       const std::string& target,
                                                       const std::string& home) {
  UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, FindSelector(list, target, home));
  std::vector<ReplicaEntry> found;
  for (const ReplicaEntry& entry : list.replicas()) {
    if (Selects(selector, entry.replica())) found.push_back(entry);
  }
  return found;
}

absl::StatusOr<ReplicaEntry> ChooseReplica(const v1::ListReplicasResponse& list,
                                           const v1::ReplicaSelector& selector, bool must_run) {
  const ReplicaEntry* best = nullptr;
  for (const ReplicaEntry& entry : list.replicas()) {
    // A hook or a one-off container is chosen only if the selector names it.
    const bool meant =
        FillsSlot(entry.replica().role()) || selector.hook() || !selector.name().empty();
    if (!meant || !Selects(selector, entry.replica()) || (must_run && !MayRun(entry))) continue;
    if (best == nullptr || RankOf(entry) < RankOf(*best)) best = &entry;
  }
  if (best != nullptr) return *best;
  std::string subject = "no replica of " + selector.service() + " is";
  if (selector.slot() > 0)
    subject = absl::StrCat(selector.service(), "/", selector.slot(), " is not");
  if (selector.hook()) subject = "the hook of " + selector.service() + " is not";
  if (!selector.name().empty()) subject = selector.name() + " is not";
  return absl::FailedPreconditionError(
      absl::StrCat(subject, must_run ? " running" : " there", "; see `uc ps -a`"));
}

}  // namespace uc
