#include "machine/telemetry/events/selection.h"

#include <algorithm>
#include <initializer_list>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/telemetry/events/cluster_journal.h"
#include "proto/convert.h"
#include "resolver/quote.h"

namespace uc::events {
namespace {

using v1::Event;

constexpr int kMaxEntries = 100;
constexpr size_t kMaxNameBytes = 256;

template <typename List, typename Value>
bool Allows(const List& list, const Value& value) {
  return list.empty() || absl::c_linear_search(list, value);
}

bool AllowsAnyKind(const v1::EventSelector& selector, std::initializer_list<Event::Kind> kinds) {
  return absl::c_any_of(kinds, [&](Event::Kind kind) { return Allows(selector.kinds(), kind); });
}

// Returns the id of a machine that the cluster journal mentions, or an empty string.
std::string FindFormerMachineId(const store::ClusterView& view, const std::string& name_or_id) {
  std::string id;
  v1::ReadJournalRequest request;
  for (bool more = true; more;) {
    const v1::JournalPage page = ReadClusterJournal(view, request);
    for (const v1::JournalEntry& entry : page.entries()) {
      const Event& event = entry.event();
      if (event.machine() == name_or_id || event.machine_id() == name_or_id)
        id = event.machine_id();
    }
    *request.mutable_after() = page.end();
    more = page.more();
  }
  return id;
}

}  // namespace

absl::StatusOr<v1::EventSelector> ResolveSelector(const store::ClusterView& view,
                                                  v1::EventSelector selector) {
  for (const auto* names : {&selector.projects(), &selector.services(), &selector.machines()}) {
    if (std::max(names->size(), selector.kinds_size()) > kMaxEntries)
      return absl::InvalidArgumentError(
          absl::StrCat("a filter has at most ", kMaxEntries, " values"));
    for (const std::string& name : *names) {
      if (name.empty() || name.size() > kMaxNameBytes) {
        return absl::InvalidArgumentError(
            absl::StrCat("a filter's value has 1 to ", kMaxNameBytes, " bytes"));
      }
    }
  }
  for (const int kind : selector.kinds()) {
    if (kind == Event::KIND_UNSPECIFIED || !Event::Kind_IsValid(kind))
      return absl::InvalidArgumentError(absl::StrCat("this daemon knows no kind of event ", kind));
  }
  for (std::string& name : *selector.mutable_machines()) {
    const v1::Machine* machine = view.FindMachine(name);
    const std::string id = machine != nullptr ? machine->id() : FindFormerMachineId(view, name);
    if (id.empty()) {
      return absl::NotFoundError(
          absl::StrCat("there is no machine ", QuoteInput(name), "; see: uc machine ls"));
    }
    name = id;
  }
  return selector;
}

absl::StatusOr<Cursor> ResolveStart(const store::ClusterView& view, const v1::EventStart& start,
                                    absl::Time now) {
  if (view.settings.rows.empty())
    return absl::UnavailableError("it has not reached the cluster's store yet");
  if (start.has_cursor()) return Cursor::Parse(start.cursor(), view.settings.Get("").id());
  const absl::Time since = start.has_age() ? now - FromProto(start.age()) : FromProto(start.time());
  return Cursor{.since = std::max(since, absl::UnixEpoch())};
}

bool Selects(const v1::EventSelector& selector, const Event& event) {
  if (event.kind() == Event::KIND_GAP) {
    return event.gap().of_cluster()
               ? AllowsAnyKind(selector, {Event::KIND_ROLLOUT, Event::KIND_MACHINE,
                                          Event::KIND_PROBLEM, Event::KIND_GAP})
               : SelectsFromMachine(selector, event.machine_id());
  }
  const auto allows_service = [&](const std::string& service) {
    return Allows(selector.services(), service) ||
           Allows(selector.services(), absl::StrCat(service, ".", event.project()));
  };
  return Allows(selector.kinds(), event.kind()) && Allows(selector.projects(), event.project()) &&
         Allows(selector.machines(), event.machine_id()) &&
         (allows_service(event.service()) ||
          absl::c_any_of(event.rollout().services(), allows_service));
}

bool SelectsFromMachine(const v1::EventSelector& selector, const std::string& machine_id) {
  return Allows(selector.machines(), machine_id) &&
         AllowsAnyKind(selector, {Event::KIND_CONTAINER, Event::KIND_REPLICA, Event::KIND_AGENT,
                                  Event::KIND_ATTACHMENT, Event::KIND_GAP});
}

}  // namespace uc::events
