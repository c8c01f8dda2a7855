// Follows a rollout at the console, and says how it ended.
#pragma once

#include <functional>
#include <optional>

#include "client/deploy/event_filter.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/interrupts.h"
#include "tools/uc/output/progress_view.h"

namespace uc::cli {

// Shows one rollout at the console. The caller makes the call that starts or follows the rollout:
// it gives the call cancellation() and Listener(), and passes the result to Finish.
class RolloutWatcher {
 public:
  // `on_event` also gets each event that is shown.
  RolloutWatcher(Session& session, const Cancellation& command, Client::OnEvent on_event = {});
  ~RolloutWatcher() { CloseView(); }

  // Is cancelled with the command, and by Ctrl-C once the rollout has started.
  const Cancellation& cancellation() const { return call_; }

  // Names the plan that will be rolled out. Without steps, the events must bring the stages.
  void Expect(const v1::Plan& plan);

  // Returns the callback that shows each event.
  Client::OnEvent Listener() { return std::bind_front(&RolloutWatcher::Show, this); }

  // Returns the rollout's outcome. If Ctrl-C at a terminal ended the call, it first asks whether to
  // cancel the rollout, watch on or detach. Detaching is an error for which RolloutMayGoOn is true.
  absl::StatusOr<v1::Outcome> Finish(absl::StatusOr<v1::Outcome> outcome);

 private:
  void Show(const v1::DeployEvent& event);
  void OpenView();
  void CloseView();
  void CancelRollout();

  Session& session_;
  const Cancellation& command_;
  const Client::OnEvent on_event_;
  Cancellation call_;
  const Cancellation::Hook on_command_cancelled_;
  std::optional<Interrupts::Catch> ctrl_c_;
  std::optional<Cancellation::Hook> on_ctrl_c_;
  v1::Plan plan_;
  // The rollout is set once it has started.
  std::optional<v1::RolloutName> rollout_;
  EventFilter filter_;
  // The view is opened at the first event, so that builds and questions have the screen before.
  std::optional<ProgressView> view_;
};

// Follows a rollout that has already started, with a RolloutWatcher.
absl::StatusOr<v1::Outcome> AttachAndWatch(Session& session, const v1::RolloutName& rollout);

// Prints the outcome for people; under JSON, only a failure. `plan` needs only its project set.
void ShowOutcome(Session& session, const v1::Plan& plan, const v1::Outcome& outcome);

// Returns the exit code of a deploy that had this outcome.
ExitCode ExitCodeOf(const v1::Outcome& outcome);

// Says that the rollout continues by itself, and how to follow it. Prints nothing under JSON.
void ShowDetached(Session& session, const v1::RolloutName& rollout);

}  // namespace uc::cli
