#include "tools/uc/commands/rollout/watch.h"

#include "client/deploy/event_filter.h"
#include "tools/uc/framework/interrupts.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/output/progress_view.h"

namespace uc::cli {
namespace {

enum class InterruptChoice : uint8_t { kDetach, kCancel, kWatch };

// Asks what Ctrl-C was meant to do. The end of the input, as after a second Ctrl-C, detaches.
InterruptChoice AskAfterInterrupt(Session& session, const v1::RolloutName& rollout) {
  session.err() << "Revision " << rollout.revision() << " of " << Printable(rollout.project())
                << " is still rolling out.\n";
  while (true) {
    const std::string answer =
        session
            .Prompt("[d]etach and leave it running, [c]ancel and undo it, or [w]atch on? [d/c/W] ")
            .value_or("d");
    if (answer == "d" || answer == "detach") return InterruptChoice::kDetach;
    if (answer == "c" || answer == "cancel") return InterruptChoice::kCancel;
    if (answer == "w" || answer == "watch" || answer.empty()) return InterruptChoice::kWatch;
  }
}

// Shows one rollout until it ends. Ctrl-C cancels the call that streams its events, so the watcher
// asks the user what to do, and attaches again without repeating a line.
class Watcher {
 public:
  Watcher(Session& session, Client& client, v1::RolloutName rollout, Client::OnEvent on_event,
          const Cancellation& cancellation)
      : session_(session),
        client_(client),
        on_event_(std::move(on_event)),
        cancellation_(cancellation),
        rollout_(std::move(rollout)),
        view_(session.console(), session.ErrStyle(), session.CanRedraw()) {
    session_.DivertWarnings([this](const std::string& lines) { view_.PrintAbove(lines); });
  }
  ~Watcher() { session_.DivertWarnings(nullptr); }

  // Starts `planned` or, if that is null, attaches to the rollout.
  absl::StatusOr<v1::Outcome> Run(const PlannedDeploy* planned) {
    if (planned != nullptr) {
      v1::DeployEvent first_stage;
      *first_stage.mutable_leg()->mutable_steps() = planned->plan.steps();
      Show(first_stage);
    }
    absl::StatusOr<v1::Outcome> outcome = Listen(planned);
    while (absl::IsCancelled(outcome.status()) && started_ && CanAsk()) {
      view_.Pause();
      const InterruptChoice choice = AskAfterInterrupt(session_, rollout_);
      if (choice == InterruptChoice::kDetach) break;
      if (choice == InterruptChoice::kCancel) Cancel();
      outcome = Listen(nullptr);
    }
    if (outcome.ok() || !started_ || RolloutMayGoOn(outcome.status())) return outcome;
    return LostSightOf(rollout_, outcome.status());
  }

 private:
  bool CanAsk() const {
    const Console& console = session_.console();
    return console.in_is_terminal && console.err_is_terminal && !cancellation_.cancelled();
  }

  absl::StatusOr<v1::Outcome> Listen(const PlannedDeploy* planned) {
    const Interrupts::Catch ctrl_c(session_.console().interrupts, cancellation_);
    const auto show = [this](const v1::DeployEvent& event) { Show(event); };
    return planned != nullptr ? client_.Deploy(*planned, show, ctrl_c.cancellation())
                              : client_.AttachRollout(rollout_, show, ctrl_c.cancellation());
  }

  void Show(const v1::DeployEvent& event) {
    if (event.has_started()) {
      started_ = true;
      rollout_.set_revision(event.started().revision());
    }
    if (const std::optional<v1::DeployEvent> news = filter_.Pass(event)) view_.Show(*news);
    if (on_event_) on_event_(event);
  }

  // A failure is only a warning, because the rollout is watched to its end either way.
  void Cancel() {
    v1::SteerRolloutRequest request;
    *request.mutable_rollout() = rollout_;
    const absl::Status status = client_.CancelRollout(request, session_.cancellation()).status();
    if (!status.ok()) session_.Warn(absl::StrCat("could not cancel: ", status.message()));
  }

  Session& session_;
  Client& client_;
  const Client::OnEvent on_event_;
  const Cancellation& cancellation_;
  v1::RolloutName rollout_;
  bool started_ = false;
  EventFilter filter_;
  ProgressView view_;
};

}  // namespace

absl::StatusOr<v1::Outcome> DeployAndWatch(Session& session, const PlannedDeploy& planned,
                                           const Client::OnEvent& on_event,
                                           const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  return Watcher(session, *client, NameRollout(planned.plan.project(), 0), on_event, cancellation)
      .Run(&planned);
}

absl::StatusOr<v1::Outcome> AttachAndWatch(Session& session, const v1::RolloutName& rollout) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  return Watcher(session, *client, rollout, {}, session.cancellation()).Run(nullptr);
}

void ShowOutcome(Session& session, const v1::Plan& plan, const v1::Outcome& outcome) {
  if (ExitCodeOf(outcome) != kDone) {
    session.err() << FormatFailure(outcome, session.ErrStyle());
  } else if (!session.json()) {
    session.out() << FormatSuccess(plan, outcome, session.OutStyle());
  }
}

ExitCode ExitCodeOf(const v1::Outcome& outcome) {
  switch (outcome.result()) {
    case v1::Outcome::RESULT_COMMITTED:
    case v1::Outcome::RESULT_UNCHANGED:
      return kDone;
    case v1::Outcome::RESULT_ABANDONED:
      return kFailed;
    case v1::Outcome::RESULT_ROLLED_BACK:
      return kRolledBack;
    default:
      return kUnfinished;
  }
}

void ShowDetached(Session& session, const v1::RolloutName& rollout) {
  if (session.json()) return;
  const std::string project = Printable(rollout.project());
  session.out() << "The rollout of revision " << rollout.revision() << " of " << project
                << " goes on by itself. Follow it: uc rollout attach " << project << "/"
                << rollout.revision() << "\n";
}

}  // namespace uc::cli
