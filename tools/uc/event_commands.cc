// events, and webhook add, ls and rm.
#include <istream>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "base/utf8.h"
#include "client/events.h"
#include "proto/convert.h"
#include "proto/events/event_text.h"
#include "resolver/quote.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using v1::Event;

constexpr size_t kMaxLineFileBytes = 4096;

struct Choice {
  Words projects;
  Words services;
  Words machines;
  Words kinds;
  v1::EventStart since;
};

struct EventsCommand {
  Choice choice;
  bool follow = false;
};

struct AddWebhookCommand {
  Choice choice;
  // [NAME] URL.
  Words words;
  std::string name;
  std::string secret_file;
  std::string url_file;
};

struct ListWebhooksCommand {};

struct RemoveWebhooksCommand {
  Words names;
};

absl::StatusOr<v1::EventSelector> SelectorOf(const Choice& choice) {
  v1::EventSelector selector;
  for (const std::string& name : choice.projects) selector.add_projects(name);
  for (const std::string& name : choice.services) selector.add_services(name);
  for (const std::string& name : choice.machines) selector.add_machines(name);
  for (const std::string& word : choice.kinds) {
    Event::Kind kind = Event::KIND_UNSPECIFIED;
    if (!Event::Kind_Parse("KIND_" + absl::AsciiStrToUpper(word), &kind) ||
        kind == Event::KIND_UNSPECIFIED) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--kind: ", QuoteInput(word),
          " is not one of container, replica, agent, attachment, rollout, machine, gap"));
    }
    selector.add_kinds(kind);
  }
  return selector;
}

std::string SubjectOf(const Event& event) {
  if (event.has_rollout()) return absl::StrCat(event.project(), " revision ", event.revision());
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
    details.push_back(EnumWord(v1::Relocation::Purpose_Name(rollout.purpose())));
  if (event.status() == Event::STATUS_STARTED) {
    details.push_back(absl::StrJoin(rollout.services(), " "));
    if (!rollout.author().user().empty()) details.push_back("by " + rollout.author().user());
  }
  details.push_back(event.reason());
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

absl::StatusOr<ExitCode> Execute(Session& session, const EventsCommand& command) {
  v1::ReadEventsRequest request;
  *request.mutable_since() = command.choice.since;
  UC_ASSIGN_OR_RETURN(*request.mutable_selector(), SelectorOf(command.choice));
  request.set_follow(command.follow);
  const Words& projects = command.choice.projects;
  UC_ASSIGN_OR_RETURN(
      Client* const client,
      ConnectFor(session, projects.size() == 1 ? projects[0] : "", command.choice.services));
  const auto print = [&, style = session.OutStyle()](const Event& event) {
    std::ostream& out = session.console().out;
    out << (session.flags().json ? EventJson(event) : EventLine(event, style)) + "\n" << std::flush;
    return out ? absl::OkStatus() : absl::DataLossError("could not write all of the output");
  };
  const auto warn = [&](const absl::Status& outage) {
    session.Warn(absl::StrCat("trying again: ", outage.message()));
  };
  const absl::Status read = Events(*client).Read(request, {print, warn}, session.cancellation());
  if (!(command.follow && absl::IsCancelled(read))) UC_RETURN_IF_ERROR(read);
  return kDone;
}

// Without the line break at its end.
absl::StatusOr<std::string> ReadLine(Session& session, const std::string& file) {
  std::string text;
  if (file != "-") {
    UC_ASSIGN_OR_RETURN(text, ReadFile(session.PathOf(file), kMaxLineFileBytes));
  } else if (session.console().in_is_terminal) {
    return absl::InvalidArgumentError("a value typed here would show on the screen; pipe it in");
  } else {
    UC_ASSIGN_OR_RETURN(text, session.ReadInput(kMaxLineFileBytes + 1));
    if (text.size() > kMaxLineFileBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("standard input: larger than the limit of ", kMaxLineFileBytes, " bytes"));
    }
  }
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

absl::StatusOr<v1::AddWebhookRequest> RequestOf(Session& session,
                                                const AddWebhookCommand& command) {
  if (command.url_file == "-" && command.secret_file == "-")
    return absl::InvalidArgumentError("only one of --url-file and --secret-file can be -");
  Words words = command.words;
  if (!command.name.empty()) words.insert(words.begin(), command.name);
  if (!command.url_file.empty()) {
    UC_ASSIGN_OR_RETURN(words.emplace_back(), ReadLine(session, command.url_file));
  }
  if (words.empty() || words.size() > 2)
    return absl::InvalidArgumentError("give one URL, or --url-file, and at most one name");
  v1::AddWebhookRequest request;
  request.set_name(words.size() == 2 ? words[0] : "hook-" + RandomId().substr(0, 6));
  if (!IsValidUtf8(words.back())) return absl::InvalidArgumentError("the URL is not text");
  request.set_url(words.back());
  request.set_secret(Webhooks::NewSecret());
  if (!command.secret_file.empty()) {
    UC_ASSIGN_OR_RETURN(*request.mutable_secret(), ReadLine(session, command.secret_file));
  }
  UC_ASSIGN_OR_RETURN(*request.mutable_selector(), SelectorOf(command.choice));
  *request.mutable_since() = command.choice.since;
  return request;
}

Words KindWords(const v1::EventSelector& selector) {
  Words words;
  for (int i = 0; i < selector.kinds_size(); ++i) words.push_back(KindWord(selector.kinds(i)));
  return words;
}

Json WebhookJson(const v1::WebhookInfo& hook) {
  return {{"name", hook.name()},
          {"url", hook.url()},
          {"projects", ArrayOf(hook.selector().projects())},
          {"services", ArrayOf(hook.selector().services())},
          {"machines", ArrayOf(hook.selector().machines())},
          {"kinds", KindWords(hook.selector())},
          {"created_at", TimeJson(hook.created_at())},
          {"machine", hook.machine()},
          {"delivered", hook.delivered()},
          {"delivered_at", TimeJson(hook.delivered_at())},
          {"pending_id", hook.pending_id()},
          {"pending_since", TimeJson(hook.pending_since())},
          {"failures", hook.failures()},
          {"error", hook.error()},
          {"off", hook.off()}};
}

absl::StatusOr<ExitCode> Execute(Session& session, const AddWebhookCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::AddWebhookRequest request, RequestOf(session, command));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::WebhookInfo hook,
                      Webhooks(*client).Add(request, session.cancellation()));
  if (hook.off()) session.Warn("the cluster's webhooks are off; run: uc cluster set --webhooks on");
  const bool generated = command.secret_file.empty();
  std::ostream& out = session.console().out;
  if (session.flags().json) {
    Json json = WebhookJson(hook);
    if (generated) json["secret"] = request.secret();
    out << JsonText(json);
  } else {
    out << "Added the webhook " << hook.name() << ".\n";
    if (generated) out << "Its secret, which is not shown again: " << request.secret() << "\n";
  }
  return kDone;
}

std::string Wants(const v1::EventSelector& selector) {
  Words parts;
  const auto add = [&](const char* flag, const auto& values) {
    if (!values.empty()) parts.push_back(absl::StrCat(flag, "=", absl::StrJoin(values, ",")));
  };
  add("kind", KindWords(selector));
  add("project", selector.projects());
  add("service", selector.services());
  add("machine", selector.machines());
  return parts.empty() ? "all" : absl::StrJoin(parts, " ");
}

std::string Standing(const v1::WebhookInfo& hook) {
  if (hook.off()) return "off; run: uc cluster set --webhooks on";
  if (hook.machine().empty()) return "waiting for a machine";
  if (hook.pending_id().empty()) return "up to date";
  const std::string behind =
      FormatElapsed(absl::Now() - FromProto(hook.pending_since())) + " behind";
  if (hook.failures() == 0) return behind;
  return absl::StrCat(behind, "; ", Count(hook.failures(), "failure"), ": ", hook.error());
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListWebhooksCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Webhooks(*client).List(session.cancellation()));
  Json json = Json::array();
  std::vector<Words> rows = {{"NAME", "URL", "EVENTS", "DELIVERED", "BY", "STATE"}};
  for (const v1::WebhookInfo& hook : list.webhooks()) {
    json.push_back(WebhookJson(hook));
    rows.push_back({hook.name(), hook.url(), Wants(hook.selector()), absl::StrCat(hook.delivered()),
                    hook.machine(), Standing(hook)});
  }
  session.console().out << (session.flags().json ? JsonText(json)
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RemoveWebhooksCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Webhooks(*client).List(session.cancellation()));
  Words names;
  for (const std::string& word : command.names) {
    const size_t before = names.size();
    for (const v1::WebhookInfo& hook : list.webhooks()) {
      if (hook.name() == word || hook.url() == word) names.push_back(hook.name());
    }
    if (names.size() > before) continue;
    return absl::NotFoundError(absl::StrCat(
        "there is no webhook ", absl::StrContains(word, '/') ? "with that URL" : QuoteInput(word),
        "; see: uc webhook ls"));
  }
  const std::string joined = absl::StrJoin(names, ", ");
  UC_RETURN_IF_ERROR(session.Confirm(absl::StrCat("Remove ", joined, "?")));
  UC_RETURN_IF_ERROR(Webhooks(*client).Remove(names, session.cancellation()));
  session.console().out << "Removed " << joined << ".\n";
  return kDone;
}

void DeclareChoice(Syntax app, Choice& choice, const std::string& since_help) {
  app.Value("--since", "TIME|CURSOR", since_help, [&choice](const std::string& text) {
    const absl::StatusOr<v1::EventStart> since = ParseEventStart(text, absl::LocalTimeZone());
    if (since.ok()) choice.since = *since;
    return since.status();
  });
  app.List("-p,--project,--project-name", "NAME", choice.projects, "Only these projects").Commas();
  app.List("-s,--service", "NAME[.PROJECT]", choice.services, "Only these services").Commas();
  app.MachineFilter(choice.machines);
  app.List("-k,--kind", "KIND", choice.kinds,
           "Only container, replica, agent, attachment, rollout or machine")
      .Commas();
}

}  // namespace

void DeclareEventCommands(Syntax root) {
  auto [events, events_command] =
      root.Command<EventsCommand>("events", "Print what has happened, on all machines");
  events.Examples({"uc events -f", "uc events --since 1h -s web -o json"});
  events.Flag("-f,--follow", events_command.follow, "Go on with what happens next");
  DeclareChoice(events, events_command.choice, "Start after a cursor, or at a time such as 10m");
  events.Format();

  Syntax group = root.Group("webhook", "Post events to URLs");
  auto [add, add_command] = group.Command<AddWebhookCommand>("add", "Post events to a URL");
  add.Examples({"uc webhook add https://hooks.example.com/uc -k rollout"});
  add.Many("URL", "", add_command.words, "Where to post, after a name for the webhook if you like");
  add.Name("-n,--name", "NAME", add_command.name, "Its name (default: a random one)");
  add.Name("--secret-file", "FILE", add_command.secret_file,
           "Sign with this secret, and make no new one; - is standard input");
  add.Name("--url-file", "FILE", add_command.url_file, "Read a URL that holds a secret from here");
  DeclareChoice(add, add_command.choice, "Start with earlier events (default: now)");
  add.Yes();
  add.Format();

  group.Command<ListWebhooksCommand>("ls", "List the webhooks, and how delivery stands")
      .first.Examples({"uc webhook ls"})
      .Format();

  auto [remove, remove_command] = group.Command<RemoveWebhooksCommand>("rm", "Remove webhooks");
  remove.Examples({"uc webhook rm alerts"});
  remove.Many("NAME", "", remove_command.names, "Their names or URLs").Required();
  remove.Yes();
}

}  // namespace uc::cli
