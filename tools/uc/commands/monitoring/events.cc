// `uc events` prints what has happened on all machines, and can follow new events.
#include "client/events.h"

#include "absl/strings/ascii.h"
#include "proto/events/event_text.h"
#include "tools/uc/commands/monitoring/event_flags.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using v1::Event;

struct EventsFlags {
  EventFlags events;
  bool follow = false;
};

std::string SubjectOf(const Event& event) {
  if (event.has_rollout()) return absl::StrCat(event.project(), " revision ", event.revision());
  if (event.has_problem()) return event.problem().kind();
  if (event.has_gap())
    return event.gap().of_cluster() ? "in the cluster's events" : "in its events";
  return event.replica().empty() ? event.agent() : event.replica();
}

Words DetailsOf(const Event& event) {
  const Event::Rollout& rollout = event.rollout();
  Words details = {event.attachment().address(), event.attachment().volume()};
  if (event.kind() == Event::KIND_CONTAINER) details.push_back(event.container_id().substr(0, 12));
  if (event.status() == Event::STATUS_MANIFEST_PULLED) details.push_back(event.image());
  if (event.run() > 1) details.push_back(absl::StrCat("run ", event.run()));
  if (event.has_exit_code()) details.push_back(absl::StrCat("exit code ", event.exit_code()));
  if (rollout.purpose() != v1::Relocation::PURPOSE_UNSPECIFIED)
    details.push_back(EnumWord(rollout.purpose()));
  if (event.status() == Event::STATUS_STARTED) {
    details.push_back(absl::StrJoin(rollout.services(), " "));
    if (!rollout.author().user().empty()) details.push_back("by " + rollout.author().user());
  }
  details.push_back(event.reason());
  details.push_back(event.problem().message());
  std::erase(details, "");
  return details;
}

std::string EventLine(const Event& event, const Style& style) {
  const Words details = DetailsOf(event);
  const std::string subject = SubjectOf(event);
  const std::string line = absl::StrCat(
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3S%Ez", FromProto(event.time()), absl::LocalTimeZone()),
      "  ", PadRight(style.Show(event.machine()), 4), "  ", PadRight(KindWord(event.kind()), 10),
      "  ", PadRight(StatusWord(event.status()), 15), "  ", style.Show(subject),
      subject.empty() ? "" : "  ", style.Show(absl::StrJoin(details, ", ")));
  return style.Paint(event.has_gap() ? Color::kYellow : Color::kNone,
                     absl::StripTrailingAsciiWhitespace(line));
}

absl::StatusOr<ExitCode> RunEvents(Session& session, const EventsFlags& flags) {
  v1::ReadEventsRequest request;
  *request.mutable_since() = flags.events.since;
  UC_ASSIGN_OR_RETURN(*request.mutable_selector(), SelectorOf(flags.events));
  request.set_follow(flags.follow);
  const Words& projects = flags.events.projects;
  UC_ASSIGN_OR_RETURN(
      Client* const client,
      ConnectFor(session, projects.size() == 1 ? projects[0] : "", flags.events.services));
  const auto print = [&, style = session.OutStyle()](const Event& event) {
    session.out() << (session.json() ? EventJson(event) : EventLine(event, style)) + "\n"
                  << std::flush;
    return session.out() ? absl::OkStatus()
                         : absl::DataLossError("could not write all of the output");
  };
  const auto warn = [&](const absl::Status& outage) {
    session.Warn(absl::StrCat("trying again: ", outage.message()));
  };
  const absl::Status read = Events(*client).Read(request, {print, warn}, session.cancellation());
  if (!(flags.follow && absl::IsCancelled(read))) UC_RETURN_IF_ERROR(read);
  return kDone;
}

}  // namespace

void DeclareEvents(Syntax parent) {
  auto [command, flags] =
      parent.Command("events", "Print what has happened, on all machines", RunEvents);
  command.Examples({"uc events -f", "uc events --since 1h -s web -o json"});
  command.Flag("-f,--follow", flags.follow, "Go on with what happens next");
  DeclareEventFlags(command, flags.events, "Start after a cursor, or at a time such as 10m");
  command.Format();
}

}  // namespace uc::cli
