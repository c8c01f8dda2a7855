#include "tools/uc/commands/rollout/watch.h"

#include "tools/uc/output/plan_view.h"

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

}  // namespace

RolloutWatcher::RolloutWatcher(Session& session, const Cancellation& command,
                               Client::OnEvent on_event)
    : session_(session),
      command_(command),
      on_event_(std::move(on_event)),
      on_command_cancelled_(command, [this] { call_.Cancel(); }) {}

void RolloutWatcher::Expect(const v1::Plan& plan) {
  CloseView();
  plan_ = plan;
}

void RolloutWatcher::Show(const v1::DeployEvent& event) {
  if (!view_) OpenView();
  if (event.has_started() && !rollout_) {
    rollout_ = NameRollout(plan_.project(), event.started().revision());
    ctrl_c_.emplace(session_.console().interrupts, command_);
    on_ctrl_c_.emplace(ctrl_c_->cancellation(), [this] { call_.Cancel(); });
  }
  if (const std::optional<v1::DeployEvent> fresh = filter_.Pass(event)) view_->Show(*fresh);
  if (on_event_) on_event_(event);
}

absl::StatusOr<v1::Outcome> RolloutWatcher::Finish(absl::StatusOr<v1::Outcome> outcome) {
  on_ctrl_c_.reset();
  ctrl_c_.reset();
  const Console& console = session_.console();
  const bool can_ask = rollout_ && console.in_is_terminal && console.err_is_terminal;
  while (can_ask && absl::IsCancelled(outcome.status()) && !command_.cancelled()) {
    view_->Pause();
    const InterruptChoice choice = AskAfterInterrupt(session_, *rollout_);
    if (choice == InterruptChoice::kDetach) break;
    if (choice == InterruptChoice::kCancel) CancelRollout();
    const Interrupts::Catch ctrl_c(console.interrupts, command_);
    outcome = session_.client().AttachRollout(*rollout_, Listener(), ctrl_c.cancellation());
  }
  CloseView();
  if (outcome.ok() || !rollout_ || RolloutMayGoOn(outcome.status())) return outcome;
  return LostSightOf(*rollout_, outcome.status());
}

void RolloutWatcher::OpenView() {
  view_.emplace(session_.console(), session_.ErrStyle(), session_.CanRedraw());
  session_.DivertWarnings([this](const std::string& lines) { view_->PrintAbove(lines); });
  filter_ = {};
  if (plan_.steps().empty()) return;
  v1::DeployEvent first_stage;
  *first_stage.mutable_leg()->mutable_steps() = plan_.steps();
  view_->Show(*filter_.Pass(first_stage));
}

void RolloutWatcher::CloseView() {
  session_.DivertWarnings(nullptr);
  view_.reset();
}

// A failure is only a warning, because the rollout is watched to its end either way.
void RolloutWatcher::CancelRollout() {
  v1::SteerRolloutRequest request;
  *request.mutable_rollout() = *rollout_;
  const absl::Status status =
      session_.client().CancelRollout(request, session_.cancellation()).status();
  if (!status.ok()) session_.Warn(absl::StrCat("could not cancel: ", status.message()));
}

absl::StatusOr<v1::Outcome> AttachAndWatch(Session& session, const v1::RolloutName& rollout) {
  RolloutWatcher watcher(session, session.cancellation());
  v1::Plan plan;
  plan.set_project(rollout.project());
  watcher.Expect(plan);
  return watcher.Finish(
      session.client().AttachRollout(rollout, watcher.Listener(), watcher.cancellation()));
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
