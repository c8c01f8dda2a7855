#include "client/compose/service.h"

#include <limits>

#include "client/compose/scalars.h"
#include "proto/convert.h"
#include "resolver/image_reference.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

constexpr int64_t kMaxCount = std::numeric_limits<int32_t>::max();
constexpr char kSetTwice[] = " is also set outside `deploy`, to another value; keep one";

v1::Resources& ResourcesOf(ServiceDraft& service) {
  return *service.container().mutable_resources();
}

v1::Healthcheck& HealthcheckOf(ServiceDraft& service) {
  return *service.container().mutable_healthcheck();
}

// For the limits that Compose lets be written in two places. Zero is no limit.
int64_t AgreedLimit(const Field& field, std::optional<int64_t> limit, int64_t earlier) {
  if (limit.value_or(0) == 0) return earlier;
  if (earlier != 0 && earlier != *limit) field.Error("this limit", kSetTwice);
  return *limit;
}

v1::Resources::Ulimit ReadUlimit(const Field& field) {
  const auto number = [](const Field& value) {
    return value.Integer(-1, std::numeric_limits<int64_t>::max()).value_or(0);
  };
  v1::Resources::Ulimit limit;
  if (!field.Is(Kind::kMap)) {
    limit.set_soft(number(field));
    limit.set_hard(limit.soft());
  } else if (field.ExpectKeys({"soft", "hard"}) && field.Find("soft") && field.Find("hard")) {
    limit.set_soft(number(field.Child("soft")));
    limit.set_hard(number(field.Child("hard")));
  } else {
    field.Error("give both `soft` and `hard`, or one number");
  }
  return limit;
}

google::protobuf::Duration DurationOf(const Field& field) {
  return ToProto(field.Duration().value_or(absl::ZeroDuration()));
}

}  // namespace

void ReadArguments(const Field& field, v1::Arguments& arguments) {
  if (field.Is(Kind::kList)) {
    for (const std::string& word : field.Texts()) arguments.add_values(word);
    return;
  }
  const std::optional<Words> command = SplitCommand(field.Text().value_or(""));
  if (!command) {
    field.Error("a quote is never closed, or a backslash ends the text");
    return;
  }
  if (command->cut_short) {
    field.Warn("no shell runs this, so as in Docker Compose it ends at the first unquoted ",
               "; & | < or >. To run all of it, write sh -c '...'");
  }
  if (field.node().text.find(kNoBreakSpace) != std::string::npos) {
    field.Warn("holds a no-break space, which does not separate words");
  }
  for (const std::string& word : command->words) arguments.add_values(word);
}

void ReadImage(const Field& field, ServiceDraft& service) {
  const std::optional<std::string> image = field.Text();
  if (!image) return;
  if (const auto parsed = ImageReference::Parse(*image); !parsed.ok()) {
    service.diagnostics.Error(field.node().position, parsed.status().message());
  }
  service.container().set_image(*image);
}

void ReadPullPolicy(const Field& field, ServiceDraft& service) {
  const std::string& text = field.node().text;
  if (text == "build" || text == "refresh" || text == "daily" || text == "weekly" ||
      text.starts_with("every_")) {
    field.Error(QuoteInput(text), " is not supported yet; use always, missing or never");
    return;
  }
  const auto policy = field.OneOf({"always", "missing", "if_not_present", "never"});
  service.spec.set_pull_policy(policy == "always"  ? v1::PULL_POLICY_ALWAYS
                               : policy == "never" ? v1::PULL_POLICY_NEVER
                                                   : v1::PULL_POLICY_MISSING);
}

void ReadCommand(const Field& field, ServiceDraft& service) {
  ReadArguments(field, *service.container().mutable_command());
}

void ReadEntrypoint(const Field& field, ServiceDraft& service) {
  ReadArguments(field, *service.container().mutable_entrypoint());
}

void ReadUser(const Field& field, ServiceDraft& service) {
  service.container().set_user(field.Text().value_or(""));
}

void ReadWorkingDir(const Field& field, ServiceDraft& service) {
  service.container().set_working_dir(field.Text().value_or(""));
}

void ReadPrivileged(const Field& field, ServiceDraft& service) {
  service.container().set_privileged(field.Bool().value_or(false));
}

void ReadCpus(const Field& field, ServiceDraft& service) {
  v1::Resources& resources = ResourcesOf(service);
  resources.set_nano_cpus(AgreedLimit(field, field.NanoCpus(), resources.nano_cpus()));
}

void ReadMemory(const Field& field, ServiceDraft& service) {
  v1::Resources& resources = ResourcesOf(service);
  resources.set_memory_bytes(AgreedLimit(field, field.Bytes(), resources.memory_bytes()));
}

void ReadShmSize(const Field& field, ServiceDraft& service) {
  ResourcesOf(service).set_shm_bytes(field.Bytes().value_or(0));
}

void ReadUlimits(const Field& field, ServiceDraft& service) {
  if (!field.ExpectMap()) return;
  for (const auto& [name, value] : field.node().entries) {
    (*ResourcesOf(service).mutable_ulimits())[name] = ReadUlimit(field.Child(name));
  }
}

void ReadMode(const Field& field, ServiceDraft& service) {
  const std::string& text = field.node().text;
  if (text == "replicated-job" || text == "global-job") {
    field.Error(QuoteInput(text), " is not supported yet");
    return;
  }
  service.spec.set_mode(field.OneOf({"replicated", "global"}) == "global"
                            ? v1::ServiceSpec::MODE_GLOBAL
                            : v1::ServiceSpec::MODE_REPLICATED);
}

void ReadReplicas(const Field& field, ServiceDraft& service) {
  const std::optional<int64_t> count = field.Integer(0, kMaxCount);
  if (!count) return;
  if (service.spec.has_replicas() && service.spec.replicas() != *count) {
    field.Error("the number, as `scale`,", kSetTwice);
  }
  service.spec.set_replicas(*count);
}

void ReadMachines(const Field& field, ServiceDraft& service) {
  // Unlike a list's items, one text may hold several names, as it may come from a variable.
  const std::vector<std::string> names =
      field.Is(Kind::kScalar) ? SplitList(field.node().text) : field.Texts();
  if (field.Is(Kind::kScalar) && names.empty()) {
    field.Error("names no machine; to allow any, leave it out");
  }
  for (const std::string& name : names) service.spec.mutable_placement()->add_machines(name);
}

void ReadAliases(const Field& field, ServiceDraft& service) {
  for (const std::string& alias : field.Texts()) service.spec.add_aliases(alias);
}

void ReadHealthTest(const Field& field, ServiceDraft& service) {
  v1::Healthcheck& check = HealthcheckOf(service);
  if (field.Is(Kind::kScalar)) {
    check.add_test("CMD-SHELL");
    check.add_test(field.node().text);
  } else {
    for (const std::string& word : field.Texts()) check.add_test(word);
  }
}

void ReadHealthInterval(const Field& field, ServiceDraft& service) {
  *HealthcheckOf(service).mutable_interval() = DurationOf(field);
}

void ReadHealthTimeout(const Field& field, ServiceDraft& service) {
  *HealthcheckOf(service).mutable_timeout() = DurationOf(field);
}

void ReadHealthStartPeriod(const Field& field, ServiceDraft& service) {
  *HealthcheckOf(service).mutable_start_period() = DurationOf(field);
}

void ReadHealthRetries(const Field& field, ServiceDraft& service) {
  HealthcheckOf(service).set_retries(field.Integer(0, kMaxCount).value_or(0));
}

// The table has this after the check's other keys, which it cancels.
void ReadHealthDisable(const Field& field, ServiceDraft& service) {
  if (field.Bool() != true) return;
  HealthcheckOf(service).Clear();
  HealthcheckOf(service).add_test("NONE");
}

}  // namespace uc::compose
