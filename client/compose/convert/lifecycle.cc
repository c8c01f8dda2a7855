#include "client/compose/convert/lifecycle.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "client/compose/convert/assign.h"
#include "client/compose/convert/secrets.h"
#include "client/compose/text/scalars.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using v1::Constraint;
using v1::RestartPolicy;

// Returns the KEY of node.labels.KEY or engine.labels.KEY, or an empty string.
std::string LabelIn(const std::string& subject) {
  static const LazyRE2 kLabel = {R"((?i:node|engine)\.labels\.(\S+))"};
  std::string label;
  return RE2::FullMatch(subject, *kLabel, &label) ? label : "";
}

void ReadConstraint(const Field& item, v1::Placement& placement) {
  static const LazyRE2 kComparison = {R"(\s*([^\s=!]+)\s*([=!])=\s*(.*?)\s*)"};
  static const auto* const kSubjects = new std::map<std::string, Constraint::Subject>{
      {"node.hostname", Constraint::SUBJECT_NAME},
      {"node.id", Constraint::SUBJECT_ID},
      {"node.platform.os", Constraint::SUBJECT_OS},
      {"node.platform.arch", Constraint::SUBJECT_ARCHITECTURE}};
  std::string subject;
  std::string sign;
  std::string value;
  RE2::FullMatch(item->text, *kComparison, &subject, &sign, &value);
  const std::string label = LabelIn(subject);
  absl::AsciiStrToLower(&subject);
  if (subject == "node.role") {
    return item.Warn("node.role is ignored, as machines have no roles; use a label or x-machines");
  }
  if (label.empty() && !kSubjects->contains(subject)) {
    return item.Error("expected node.labels.KEY, node.hostname, node.id, node.platform.os or ",
                      "node.platform.arch, then == or != and a value, not ",
                      QuoteInput(item->text));
  }
  Constraint& constraint = *placement.add_constraints();
  if (label.empty()) constraint.set_subject(kSubjects->at(subject));
  if (constraint.subject() == Constraint::SUBJECT_ARCHITECTURE) {
    value = value == "x86_64" ? "amd64" : value == "aarch64" ? "arm64" : value;
  }
  constraint.set_label(label);
  constraint.set_value(value);
  constraint.set_negated(sign == "!");
}

// Docker Compose accepts the words of `restart` and of `restart_policy` under either key.
void ReadRestartWord(const Field& field, ServiceDraft& service, RestartPolicy& policy,
                     const char* expected) {
  const std::string& text = field->text;
  service.spec.set_always_restart(text == "always" || text == "unless-stopped" || text == "any");
  const bool counted = text.starts_with("on-failure:");
  const int64_t attempts = counted ? ParseInteger(text.substr(text.find(':') + 1)).value_or(-1) : 0;
  if (text == "no" || text == "none" || text == "false") {
    policy.set_condition(RestartPolicy::CONDITION_NEVER);
  } else if ((text == "on-failure" || counted) && attempts >= 0 && attempts <= INT32_MAX) {
    policy.set_condition(RestartPolicy::CONDITION_ON_FAILURE);
    policy.set_max_attempts(attempts);
  } else if (!text.empty() && !service.spec.always_restart()) {
    field.Error("expected ", expected, ", not ", QuoteInput(text));
  }
}

void ReadHook(const Field& field, ServiceDraft& service, v1::Hook& hook) {
  for (const char* key : {"command", "user", "privileged", "working_dir", "timeout"}) {
    if (field->Has(key)) Assign(field.At(key), key, hook);
  }
  ReadValues(field.At("environment"), service, *hook.mutable_environment(),
             *hook.mutable_secret_environment());
}

}  // namespace

void ReadMode(const Field& field, ServiceDraft& service) {
  if (field->text == "global-job") {
    field.Error("a job runs on one machine only; write replicated-job, once for each machine");
  } else if (field->text == "global") {
    service.spec.set_mode(v1::ServiceSpec::MODE_GLOBAL);
  } else if (field->text == "replicated") {
    service.spec.set_mode(v1::ServiceSpec::MODE_REPLICATED);
  } else if (field->text != "replicated-job") {
    field.Error("expected replicated or global or replicated-job, not ", QuoteInput(field->text));
  }
}

void ReadMachines(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    // One item may hold several names, because it may come from a variable.
    const std::vector<std::string> names = SplitList(item->text);
    if (names.empty()) item.Error("names no machine; to allow any, leave it out");
    for (const std::string& name : names) service.spec.mutable_placement()->add_machines(name);
  }
}

void ReadConstraints(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) ReadConstraint(item, *service.spec.mutable_placement());
}

void ReadPreferences(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    const std::string label = LabelIn(item->At("spread").text);
    if (label.empty()) item.At("spread").Error("expected node.labels.KEY");
    service.spec.mutable_placement()->add_spread(label);
  }
}

void ReadDependsOn(const Field& field, ServiceDraft& service) {
  for (const auto& [name, node] : field->entries) {
    // The unknown service is already reported.
    if (service.project().declared.Find(name) == nullptr) continue;
    v1::Dependency& dependency = *service.spec.add_depends_on();
    dependency.set_service(name);
    if (node.At("condition").text == "service_healthy") {
      dependency.set_condition(v1::Dependency::CONDITION_HEALTHY);
    }
    if (IsAwaited(node)) dependency.set_condition(v1::Dependency::CONDITION_COMPLETED);
    dependency.set_optional(!node.At("required").IsTrue());
    // A link implies `restart`, which uc does not need: a name follows a service's new containers.
    dependency.set_restart(node.At("restart").IsTrue() && !node.implied);
  }
}

void ReadHealthDisable(const Field& field, ServiceDraft& service) {
  if (!field->IsTrue()) return;
  service.container().clear_healthcheck();
  service.container().mutable_healthcheck()->add_test("NONE");
}

void ReadRestart(const Field& field, ServiceDraft& service) {
  RestartPolicy policy;
  ReadRestartWord(field, service, policy, "no, always, unless-stopped or on-failure[:COUNT]");
  if (policy.ByteSizeLong() > 0) *service.container().mutable_restart() = policy;
}

void ReadRestartCondition(const Field& field, ServiceDraft& service) {
  service.container().clear_restart();
  ReadRestartWord(field, service, *service.container().mutable_restart(),
                  "any, on-failure or none");
}

void ReadPreDeploy(const Field& field, ServiceDraft& service) {
  ReadHook(field, service, *service.spec.mutable_pre_deploy());
}

void ReadPreStart(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    v1::Hook& step = *service.container().add_pre_start();
    ReadHook(item, service, step);
    step.set_per_replica(item->At("per_replica").IsTrue());
    // The normal form gives a step with no image the service's, which may yet have to be built.
    if (const std::string& image = item->At("image").text; image != service.node.At("image").text)
      step.set_image(image);
  }
}

void ReadPostStart(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    ReadHook(item, service, *service.container().add_post_start());
  }
}

void ReadPreStop(const Field& field, ServiceDraft& service) {
  for (const Field& item : field.Items()) {
    ReadHook(item, service, *service.container().add_pre_stop());
  }
}

void MakeJobIfAwaited(ServiceDraft& service) {
  const bool awaited = service.relations().awaited.contains(service.name);
  if (!awaited && service.node.At("deploy").At("mode").text != "replicated-job") return;
  v1::ServiceSpec& spec = service.spec;
  const auto warn = [&](const char* what) {
    service.project().diagnostics.Warn(service.node.key_position, service.name, " is a job, so ",
                                       what);
  };
  if ((spec.has_replicas() && spec.replicas() != 1) ||
      spec.mode() == v1::ServiceSpec::MODE_GLOBAL) {
    warn("it runs as one container");
  }
  if (!spec.ports().empty() || !spec.caddyfile().empty()) warn("it publishes nothing");
  spec.set_mode(v1::ServiceSpec::MODE_JOB);
  spec.clear_replicas();
  spec.clear_ports();
  spec.clear_caddyfile();
  spec.clear_http();
}

}  // namespace uc::compose
