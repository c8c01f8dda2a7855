// inspect, start, stop and restart.
#include <map>
#include <ostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/services.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/output/json.h"
#include "tools/uc/listings.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using v1::ControlRequest;
using v1::ControlResult;

struct InspectServiceCommand {
  std::string service;
  std::string project;
};

struct ControlCommand {
  Words services;
  std::string project;
  // Without its project and services.
  ControlRequest request;
};

std::string DescribeService(const v1::ServiceDetails& details, const Style& style) {
  const v1::ListServicesResponse::Entry& service = details.service();
  std::string text;
  const auto add = [&](absl::string_view label, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&text, PadRight(label, 10), Printable(value), "\n");
  };
  add("Service:", service.service());
  add("Project:", service.project());
  add("Revision:", RevisionText(service));
  add("Mode:", EnumWord(v1::ServiceSpec::Mode_Name(service.mode())));
  add("Ready:", Readiness(service));
  add("Image:", service.image());
  for (const v1::PortSpec& port : service.ports())
    IsHttp(port) ? add("URL:", UrlOf(port)) : add("Port:", FormatPort(port));

  absl::StrAppend(&text, "\n", style.Paint(Color::kBold, "Settings:"), "\n");
  for (const v1::ServiceDetails::Setting& setting : details.settings())
    absl::StrAppend(&text, "  ", Printable(setting.field()), ": ", Printable(setting.value()),
                    "\n");
  v1::ListReplicasResponse replicas;
  *replicas.mutable_replicas() = details.replicas();
  if (!replicas.replicas().empty()) absl::StrAppend(&text, "\n", FormatReplicas(replicas, style));
  return text;
}

absl::StatusOr<ExitCode> Execute(Session& session, const InspectServiceCommand& command) {
  UC_ASSIGN_OR_RETURN(const FoundServices found,
                      FindServices(session, command.project, {command.service}));
  const auto& entry = found.services.front();
  UC_ASSIGN_OR_RETURN(
      const v1::ServiceDetails details,
      Services(*found.client).Inspect(entry.project(), entry.service(), session.cancellation()));
  session.console().out << (session.flags().json ? ServiceDetailsJson(details)
                                                 : DescribeService(details, session.OutStyle()));
  session.Report(details.notices());
  return kDone;
}

// Prints what becomes of each replica, as it does.
class ControlView {
 public:
  ControlView(Session& session, ControlRequest::Action action)
      : session_(session),
        done_(action == ControlRequest::ACTION_START  ? "started"
              : action == ControlRequest::ACTION_STOP ? "stopped"
                                                      : "restarted"),
        already_(action == ControlRequest::ACTION_START ? "running" : "stopped") {}

  void Show(const v1::ControlEvent& event) {
    if (event.has_warning()) session_.Warn(event.warning());
    if (event.has_waiting()) {
      session_.Progress(event.waiting() == 0 ? "Waiting for another change of the project to end"
                                             : absl::StrCat("Waiting for the rollout of revision ",
                                                            event.waiting(), " to end"));
    }
    if (event.has_result()) Show(event.result());
  }

  // Whether any replica may not be as it was.
  bool changed() const { return changed_; }

 private:
  void Show(const ControlResult& result) {
    const std::string replica =
        absl::StrCat(result.service(), "/", result.slot(), " on ", result.machine());
    const Console& console = session_.console();
    const ControlResult::Result how = result.result();
    changed_ = changed_ || how == ControlResult::RESULT_DONE || how == ControlResult::RESULT_FAILED;
    if (how == ControlResult::RESULT_DONE || how == ControlResult::RESULT_UNCHANGED) {
      if (session_.flags().json) return;
      console.out << Printable(replica)
                  << (how == ControlResult::RESULT_DONE ? " " + done_ : " is already " + already_)
                  << "\n"
                  << std::flush;
      return;
    }
    const std::string why = how == ControlResult::RESULT_UNREACHABLE
                                ? absl::StrCat(result.machine(), " does not answer (",
                                               result.detail(), "); run this again when it is back")
                                : result.detail();
    session_.PrintError(absl::StrCat(replica, " was not ", done_, ": ", why));
    console.err << PrintableLines(result.output(), "  | ") << std::flush;
  }

  Session& session_;
  const std::string done_;
  const std::string already_;
  bool changed_ = false;
};

std::string ResultsJson(const std::vector<ControlResult>& results) {
  Json list = Json::array();
  for (const ControlResult& result : results) {
    list.push_back({{"project", result.project()},
                    {"service", result.service()},
                    {"slot", result.slot()},
                    {"name", result.replica()},
                    {"machine", result.machine()},
                    {"result", EnumWord(ControlResult::Result_Name(result.result()))},
                    {"detail", result.detail()},
                    {"output", result.output()}});
  }
  return JsonText(list);
}

absl::StatusOr<ExitCode> Execute(Session& session, const ControlCommand& command) {
  UC_ASSIGN_OR_RETURN(const FoundServices found,
                      FindServices(session, command.project, command.services));
  std::map<std::string, ControlRequest> requests;
  for (const auto& entry : found.services) {
    ControlRequest& request = requests.try_emplace(entry.project(), command.request).first->second;
    request.set_project(entry.project());
    request.add_services(entry.service());
  }
  ControlView view(session, command.request.action());
  std::vector<ControlResult> all;
  absl::Status failure;
  for (const auto& [project, request] : requests) {
    const auto results = Services(*found.client)
                             .Control(
                                 request, [&](const v1::ControlEvent& event) { view.Show(event); },
                                 session.cancellation());
    failure = results.status();
    if (!failure.ok()) break;
    all.insert(all.end(), results->begin(), results->end());
  }
  if (!failure.ok()) {
    // Whatever the error, it is then not true that nothing has changed.
    return session.Unfinished(view.changed() ? absl::UnavailableError(failure.message()) : failure,
                              "What had begun goes on. To see what stands: uc ps");
  }
  if (session.flags().json) session.console().out << ResultsJson(all);
  const bool whole = std::ranges::all_of(all, [](const ControlResult& result) {
    return result.result() == ControlResult::RESULT_DONE ||
           result.result() == ControlResult::RESULT_UNCHANGED;
  });
  return whole ? kDone : view.changed() ? kUnfinished : kFailed;
}

// Seconds as in Docker, where -1 means no limit; or a time with its unit.
absl::Status ParseGracePeriod(const std::string& text, ControlRequest& request) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365);
  absl::Duration grace = kLongest;
  if ((text != "-1" && !absl::ParseDuration(text, &grace) &&
       !absl::ParseDuration(text + "s", &grace)) ||
      grace < absl::ZeroDuration() || grace > kLongest) {
    return absl::InvalidArgumentError(absl::StrCat(
        QuoteInput(text), " is not a number of seconds, a time such as 2m within a year, or -1"));
  }
  *request.mutable_grace_period() = ToProto(grace);
  return absl::OkStatus();
}

Syntax AddControl(Syntax parent, const std::string& name, ControlRequest::Action action,
                  const std::string& help) {
  auto [app, command] = parent.Command<ControlCommand>(name, help);
  ControlRequest& request = command.request;
  request.set_action(action);
  app.Many("SERVICE", "", command.services, "NAME or NAME.PROJECT").Required();
  app.Name("--project-name", "PROJECT", command.project, "Their project");
  if (action != ControlRequest::ACTION_START) {
    app.Value("-s,--signal", "SIGNAL", "In place of the service's stop signal",
              [&request](const std::string& signal) {
                if (signal.empty()) return absl::InvalidArgumentError("the value is empty");
                request.set_signal(signal);
                return ValidateStop(signal, {});
              });
    app.Value("-t,--timeout", "SECONDS", "From the signal to SIGKILL; -1 waits for ever",
              [&request](const std::string& text) { return ParseGracePeriod(text, request); });
  }
  app.Yes();
  app.Format();
  return app;
}

}  // namespace

void DeclareLifecycleCommands(Syntax parent) {
  auto [app, inspect] = parent.Command<InspectServiceCommand>(
      "inspect", "Show a service's settings, URLs and replicas");
  app.Examples({"uc inspect web", "uc inspect web.shop -o json"});
  app.Name("SERVICE", "", inspect.service, "NAME or NAME.PROJECT").Required();
  app.Name("--project-name", "PROJECT", inspect.project, "Its project");
  app.Format();

  AddControl(parent, "start", ControlRequest::ACTION_START, "Start services that were stopped")
      .Examples({"uc start web worker"});
  AddControl(parent, "stop", ControlRequest::ACTION_STOP, "Stop services, and keep them stopped")
      .Examples({"uc stop web", "uc stop -s SIGINT -t 30 worker"});
  AddControl(parent, "restart", ControlRequest::ACTION_RESTART,
             "Restart services, a replica at a time")
      .Examples({"uc restart web"});
}

}  // namespace uc::cli
