#include "tools/uc/commands/monitoring/event_flags.h"

#include "absl/strings/ascii.h"
#include "client/events.h"

namespace uc::cli {

void DeclareEventFlags(Syntax command, EventFlags& flags, const std::string& since_help) {
  command.Value("--since", "TIME|CURSOR", since_help, [&flags](const std::string& text) {
    const absl::StatusOr<v1::EventStart> since = ParseEventStart(text, absl::LocalTimeZone());
    if (since.ok()) flags.since = *since;
    return since.status();
  });
  command.List("-p,--project,--project-name", "NAME", flags.projects, "Only these projects")
      .Commas();
  command.List("-s,--service", "NAME[.PROJECT]", flags.services, "Only these services").Commas();
  command.MachineFilter(flags.machines);
  command
      .List("-k,--kind", "KIND", flags.kinds,
            "Only container, replica, agent, attachment, rollout, machine or problem")
      .Commas();
}

absl::StatusOr<v1::EventSelector> SelectorOf(const EventFlags& flags) {
  v1::EventSelector selector;
  for (const std::string& name : flags.projects) selector.add_projects(name);
  for (const std::string& name : flags.services) selector.add_services(name);
  for (const std::string& name : flags.machines) selector.add_machines(name);
  for (const std::string& word : flags.kinds) {
    v1::Event::Kind kind = v1::Event::KIND_UNSPECIFIED;
    if (!v1::Event::Kind_Parse("KIND_" + absl::AsciiStrToUpper(word), &kind) ||
        kind == v1::Event::KIND_UNSPECIFIED) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--kind: ", QuoteInput(word),
          " is not one of container, replica, agent, attachment, rollout, machine, problem, gap"));
    }
    selector.add_kinds(kind);
  }
  return selector;
}

}  // namespace uc::cli
