#include "tools/uc/commands/service/control.h"

#include "client/services.h"
#include "resolver/validate.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/status_line.h"

namespace uc::cli {
namespace {

using v1::ControlRequest;
using v1::ControlResult;

struct ControlFlags {
  Words services;
  std::string project;
  // RunControl adds the project and the services.
  ControlRequest request;
};

// The grace period that stands for no limit.
constexpr absl::Duration kLongestGrace = absl::Hours(24 * 365);

std::string ControlledReplica(const ControlResult& replica) {
  return absl::StrCat(replica.service(), "/", replica.slot(), " on ", replica.machine());
}

std::string DescribeWait(const v1::ControlProgress& progress) {
  constexpr int kMostNamed = 3;
  Words names;
  for (int i = 0; i < std::min(progress.replicas_size(), kMostNamed); ++i)
    names.push_back(ControlledReplica(progress.replicas(i)));
  const int others = progress.replicas_size() - kMostNamed;
  const std::string replicas =
      absl::StrJoin(names, ", ") + (others > 0 ? absl::StrCat(" and ", others, " more") : "");
  const absl::Duration grace = FromProto(progress.grace_period());
  switch (progress.awaited()) {
    case v1::ControlProgress::AWAITED_UNROUTED:
      return absl::StrCat("Waiting for the requests to ", replicas, " to end");
    case v1::ControlProgress::AWAITED_STOPPED:
      return absl::StrCat("Waiting ",
                          grace < kLongestGrace ? "up to " + absl::FormatDuration(grace) + " " : "",
                          "for ", replicas, " to stop");
    case v1::ControlProgress::AWAITED_READY:
      return absl::StrCat("Waiting for ", replicas, " to become ready");
    case v1::ControlProgress::AWAITED_ROUTED:
      return absl::StrCat("Waiting for ", replicas, " to get traffic");
    default:
      return "Waiting for " + replicas;
  }
}

// Prints the result of each replica as it arrives, and in between says on stderr what is awaited.
class ControlView {
 public:
  ControlView(Session& session, ControlRequest::Action action)
      : session_(session),
        done_(action == ControlRequest::ACTION_START  ? "started"
              : action == ControlRequest::ACTION_STOP ? "stopped"
                                                      : "restarted"),
        already_(action == ControlRequest::ACTION_START ? "running" : "stopped") {}

  void Show(const v1::ControlEvent& event) {
    EndWait();
    if (event.has_progress() && session_.CanRedraw()) {
      status_.emplace(session_.console(), DescribeWait(event.progress()));
    } else if (event.has_progress()) {
      session_.Progress(DescribeWait(event.progress()));
    }
    if (event.has_warning()) session_.Warn(event.warning());
    if (event.has_waiting()) {
      session_.Progress(event.waiting() == 0 ? "Waiting for another change of the project to end"
                                             : absl::StrCat("Waiting for the rollout of revision ",
                                                            event.waiting(), " to end"));
    }
    if (event.has_result()) Show(event.result());
  }

  // Takes the line of progress off the terminal.
  void EndWait() { status_.reset(); }

  // Returns whether any replica may have changed.
  bool changed() const { return changed_; }

 private:
  void Show(const ControlResult& result) {
    const std::string replica = ControlledReplica(result);
    const Console& console = session_.console();
    const ControlResult::Result how = result.result();
    changed_ = changed_ || how == ControlResult::RESULT_DONE || how == ControlResult::RESULT_FAILED;
    if (how == ControlResult::RESULT_DONE || how == ControlResult::RESULT_UNCHANGED) {
      if (session_.json()) return;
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
  std::optional<StatusLine> status_;
};

Json ControlResultJson(const ControlResult& result) {
  return {{"project", result.project()}, {"service", result.service()},
          {"slot", result.slot()},       {"name", result.replica()},
          {"machine", result.machine()}, {"result", EnumWord(result.result())},
          {"detail", result.detail()},   {"output", result.output()}};
}

absl::StatusOr<ExitCode> RunControl(Session& session, const ControlFlags& flags) {
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, flags.project, flags.services));
  std::map<std::string, ControlRequest> requests;
  for (const auto& entry : services) {
    ControlRequest& request = requests.try_emplace(entry.project(), flags.request).first->second;
    request.set_project(entry.project());
    request.add_services(entry.service());
  }
  ControlView view(session, flags.request.action());
  std::vector<ControlResult> all;
  const Services::OnEvent show = [&](const v1::ControlEvent& event) { view.Show(event); };
  for (const auto& [project, request] : requests) {
    const auto results = Services(session.client()).Control(request, show, session.cancellation());
    view.EndWait();
    if (const absl::Status& failure = results.status(); !failure.ok()) {
      // Once a replica has changed, no error may exit with the code for "nothing changed".
      return session.Unfinished(
          view.changed() ? absl::UnavailableError(failure.message()) : failure,
          "What had begun goes on. To see what stands: uc ps");
    }
    all.insert(all.end(), results->begin(), results->end());
  }
  session.PrintJson(ArrayOf(all, ControlResultJson));
  const bool complete = std::ranges::all_of(all, [](const ControlResult& result) {
    return result.result() == ControlResult::RESULT_DONE ||
           result.result() == ControlResult::RESULT_UNCHANGED;
  });
  return complete ? kDone : view.changed() ? kUnfinished : kFailed;
}

// Takes seconds as Docker does, where -1 means no limit, or a time with its unit.
absl::Status ParseGracePeriod(const std::string& text, ControlRequest& request) {
  absl::Duration grace = kLongestGrace;
  if ((text != "-1" && !absl::ParseDuration(text, &grace) &&
       !absl::ParseDuration(text + "s", &grace)) ||
      grace < absl::ZeroDuration() || grace > kLongestGrace) {
    return absl::InvalidArgumentError(absl::StrCat(
        QuoteInput(text), " is not a number of seconds, a time such as 2m within a year, or -1"));
  }
  *request.mutable_grace_period() = ToProto(grace);
  return absl::OkStatus();
}

}  // namespace

Syntax DeclareControl(Syntax parent, const std::string& name, ControlRequest::Action action,
                      const std::string& help) {
  auto [command, flags] = parent.Command(name, help, RunControl);
  ControlRequest& request = flags.request;
  request.set_action(action);
  command.Many("SERVICE", "", flags.services, "NAME or NAME.PROJECT").Required();
  command.Name("--project-name", "PROJECT", flags.project, "Their project");
  if (action != ControlRequest::ACTION_START) {
    command.Value("-s,--signal", "SIGNAL", "In place of the service's stop signal",
                  [&request](const std::string& signal) {
                    if (signal.empty()) return absl::InvalidArgumentError("the value is empty");
                    request.set_signal(signal);
                    return ValidateStop(signal, {});
                  });
    command.Value("-t,--timeout", "SECONDS", "From the signal to SIGKILL; -1 waits for ever",
                  [&request](const std::string& text) { return ParseGracePeriod(text, request); });
  }
  command.Yes();
  command.Format();
  return command;
}

}  // namespace uc::cli
