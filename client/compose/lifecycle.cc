#include "client/compose/lifecycle.h"

#include <set>

#include "client/compose/environment.h"
#include "client/compose/scalars.h"
#include "proto/convert.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::RestartPolicy;
using v1::RolloutConfig;

google::protobuf::Duration DurationOf(const Field& field) {
  return ToProto(field.Duration().value_or(absl::ZeroDuration()));
}

void ReadRolloutConfig(const Field& field, RolloutConfig& config) {
  field.ExpectKeys(
      {"parallelism", "delay", "order", "monitor", "failure_action", "max_failure_ratio"});
  if (const auto count = field.Find("parallelism")) {
    config.set_parallelism(count->Integer(0, INT32_MAX).value_or(0));
  }
  if (const auto delay = field.Find("delay")) *config.mutable_delay() = DurationOf(*delay);
  if (const auto monitor = field.Find("monitor")) *config.mutable_monitor() = DurationOf(*monitor);
  if (const auto order = field.Find("order")) {
    config.set_order(order->OneOf({"start-first", "stop-first"}) == "start-first"
                         ? RolloutConfig::ORDER_START_FIRST
                         : RolloutConfig::ORDER_STOP_FIRST);
  }
  if (const auto action = field.Find("failure_action")) {
    const auto word = action->OneOf({"rollback", "pause", "continue"});
    config.set_failure_action(word == "rollback" ? RolloutConfig::FAILURE_ACTION_ROLLBACK
                              : word == "pause"  ? RolloutConfig::FAILURE_ACTION_PAUSE
                                                 : RolloutConfig::FAILURE_ACTION_CONTINUE);
  }
  if (const auto ratio = field.Find("max_failure_ratio")) ratio->Warn("is ignored");
}

}  // namespace

void ReadDependsOn(const Field& field, ServiceDraft& service) {
  if (!field.ExpectMap()) return;
  for (const auto& [name, node] : field.node().entries) {
    const Field item = field.Child(name);
    v1::Dependency& dependency = *service.spec.add_depends_on();
    dependency.set_service(name);
    if (!item.Is(Node::Kind::kNull)) item.ExpectKeys({"condition", "required", "restart"});
    if (const auto condition = item.Find("condition")) {
      const auto word = condition->OneOf(
          {"service_started", "service_healthy", "service_completed_successfully"});
      dependency.set_condition(word == "service_started"   ? v1::Dependency::CONDITION_STARTED
                               : word == "service_healthy" ? v1::Dependency::CONDITION_HEALTHY
                                                           : v1::Dependency::CONDITION_COMPLETED);
    }
    if (const auto flag = item.Find("required")) dependency.set_optional(flag->Bool() == false);
    if (const auto flag = item.Find("restart")) dependency.set_restart(flag->Bool() == true);
    if (service.root.Find("services")->Find(name) == nullptr && !dependency.optional()) {
      item.Error("there is no such service");
    }
  }
}

void ReadUpdateConfig(const Field& field, ServiceDraft& service) {
  ReadRolloutConfig(field, *service.spec.mutable_update());
}

void ReadRollbackConfig(const Field& field, ServiceDraft& service) {
  ReadRolloutConfig(field, *service.spec.mutable_rollback());
}

void ReadRestart(const Field& field, ServiceDraft& service) {
  const std::string text = field.Text().value_or("always");
  if (text == "always" || text == "unless-stopped") return;
  RestartPolicy& policy = *service.container().mutable_restart();
  const bool counted = text.starts_with("on-failure:");
  const int64_t attempts = counted ? ParseInteger(text.substr(11)).value_or(-1) : 0;
  if (text == "no" || text == "false") {
    policy.set_condition(RestartPolicy::CONDITION_NEVER);
  } else if ((text == "on-failure" || counted) && attempts >= 0 && attempts <= INT32_MAX) {
    policy.set_condition(RestartPolicy::CONDITION_ON_FAILURE);
    policy.set_max_attempts(attempts);
  } else {
    field.Error("expected no, always, unless-stopped or on-failure[:COUNT], not ",
                QuoteInput(text));
  }
}

void ReadRestartPolicy(const Field& field, ServiceDraft& service) {
  field.ExpectKeys({"condition", "delay", "max_attempts", "window"});
  RestartPolicy& policy = *service.container().mutable_restart();
  if (const auto condition = field.Find("condition")) {
    const auto word = condition->OneOf({"any", "on-failure", "none"});
    policy.set_condition(word == "any"    ? RestartPolicy::CONDITION_ALWAYS
                         : word == "none" ? RestartPolicy::CONDITION_NEVER
                                          : RestartPolicy::CONDITION_ON_FAILURE);
  }
  if (const auto count = field.Find("max_attempts")) {
    policy.set_max_attempts(count->Integer(0, INT32_MAX).value_or(0));
  }
  if (const auto delay = field.Find("delay")) *policy.mutable_delay() = DurationOf(*delay);
  if (const auto window = field.Find("window")) *policy.mutable_window() = DurationOf(*window);
}

void ReadStopSignal(const Field& field, ServiceDraft& service) {
  service.container().set_stop_signal(field.Text().value_or(""));
}

void ReadStopGracePeriod(const Field& field, ServiceDraft& service) {
  *service.container().mutable_stop_grace_period() = DurationOf(field);
}

void ReadPreDeploy(const Field& field, ServiceDraft& service) {
  if (!field.ExpectKeys({"command", "environment", "user", "privileged", "timeout"})) return;
  v1::Hook& hook = *service.spec.mutable_pre_deploy();
  if (const auto command = field.Find("command")) ReadArguments(*command, *hook.mutable_command());
  if (const auto variables = field.Find("environment")) {
    ServiceDraft scratch = service;
    scratch.spec.Clear();
    ReadEnvironment(*variables, scratch);
    *hook.mutable_environment() = scratch.container().environment();
  }
  if (const auto user = field.Find("user")) hook.set_user(user->Text().value_or(""));
  if (const auto flag = field.Find("privileged")) hook.set_privileged(flag->Bool() == true);
  if (const auto timeout = field.Find("timeout")) *hook.mutable_timeout() = DurationOf(*timeout);
}

void MarkJobs(const Node& root, std::vector<v1::ServiceSpec>& specs, Diagnostics& diagnostics) {
  std::set<std::string> awaited;
  for (const v1::ServiceSpec& spec : specs) {
    for (const v1::Dependency& other : spec.depends_on()) {
      if (other.condition() == v1::Dependency::CONDITION_COMPLETED) awaited.insert(other.service());
    }
  }
  for (v1::ServiceSpec& spec : specs) {
    if (!awaited.contains(spec.name())) continue;
    if (spec.replicas() > 1 || spec.mode() == v1::ServiceSpec::MODE_GLOBAL) {
      diagnostics.Warn(root.Find("services")->Find(spec.name())->key_position, spec.name(),
                       " runs as one container, since a service waits for it to complete");
    }
    spec.set_mode(v1::ServiceSpec::MODE_JOB);
    spec.clear_replicas();
  }
}

}  // namespace uc::compose
