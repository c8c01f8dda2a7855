#include "proto/events/event_text.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace uc {
namespace {

using Json = nlohmann::ordered_json;
using v1::Event;

// Returns an enum value's name without its prefix: "RUNNING" for "STATUS_RUNNING".
std::string WithoutPrefix(const std::string& name) {
  return name.empty() ? "UNKNOWN" : name.substr(name.find('_') + 1);
}

std::string LowerWithoutPrefix(const std::string& name) {
  return absl::AsciiStrToLower(WithoutPrefix(name));
}

// The overloads of PutIfSet leave the key out if the value is empty or zero.
void PutIfSet(Json& json, const char* key, const std::string& text) {
  if (!text.empty()) json[key] = text;
}

void PutIfSet(Json& json, const char* key, uint64_t number) {
  if (number != 0) json[key] = number;
}

void PutIfSet(Json& json, const char* key, const google::protobuf::Timestamp& time) {
  if (time.seconds() != 0)
    json[key] = absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", FromProto(time), absl::UTCTimeZone());
}

Json BindingJson(const Event::Binding& binding) {
  Json json = {{"protocol", LowerWithoutPrefix(v1::PortSpec::Protocol_Name(binding.protocol()))},
               {"mode", LowerWithoutPrefix(v1::PortSpec::Mode_Name(binding.mode()))},
               {"address", binding.address()}};
  PutIfSet(json, "hostname", binding.hostname());
  PutIfSet(json, "container_port", binding.container_port());
  PutIfSet(json, "host_port", binding.host_port());
  if (binding.count() > 1) {
    const auto range = [&](uint32_t first) {
      return absl::StrCat(first, "-", first + binding.count() - 1);
    };
    json["container_port_range"] = range(binding.container_port());
    json["host_port_range"] = range(binding.host_port());
  }
  return json;
}

void PutContainer(Json& json, const Event& event) {
  PutIfSet(json, "container_id", event.container_id());
  PutIfSet(json, "image", event.image());
  PutIfSet(json, "image_digest", event.image_digest());
  if (event.has_exit_code()) json["exit_code"] = event.exit_code();
  PutIfSet(json, "reason", event.reason());
  if (event.kind() != Event::KIND_CONTAINER && event.kind() != Event::KIND_REPLICA) return;
  Json& bindings = json["port_bindings"] = Json::array();
  for (const Event::Binding& binding : event.port_bindings())
    bindings.push_back(BindingJson(binding));
}

void PutReplica(Json& json, const Event& event) {
  PutIfSet(json, "pull_started_at", event.pull_started_at());
  PutIfSet(json, "pull_stopped_at", event.pull_stopped_at());
  PutIfSet(json, "execution_started_at", event.execution_started_at());
  PutIfSet(json, "execution_stopped_at", event.execution_stopped_at());
  Json container = {{"name", event.replica()}, {"status", StatusWord(event.status())}};
  PutContainer(container, event);
  json["containers"] = Json::array({container});
}

void PutRollout(Json& json, const Event::Rollout& rollout) {
  json["services"] = std::vector<std::string>(rollout.services().begin(), rollout.services().end());
  if (rollout.purpose() != v1::Relocation::PURPOSE_UNSPECIFIED)
    json["purpose"] = LowerWithoutPrefix(v1::Relocation::Purpose_Name(rollout.purpose()));
  PutIfSet(json, "reverts_to", rollout.reverts_to());
  Json author;
  PutIfSet(author, "user", rollout.author().user());
  PutIfSet(author, "command", rollout.author().command());
  PutIfSet(author, "git_commit", rollout.author().git_commit());
  if (rollout.author().git_dirty()) author["git_dirty"] = true;
  if (!author.is_null()) json["author"] = author;
}

}  // namespace

std::string KindWord(Event::Kind kind) { return LowerWithoutPrefix(Event::Kind_Name(kind)); }
std::string StatusWord(Event::Status status) { return WithoutPrefix(Event::Status_Name(status)); }

std::string EventJson(const Event& event) {
  Json json = {{"id", event.id()}};
  PutIfSet(json, "time", event.time());
  json["kind"] = KindWord(event.kind());
  json["status"] = StatusWord(event.status());
  json["machine"] = event.machine();
  PutIfSet(json, "machine_id", event.machine_id());
  PutIfSet(json, "project", event.project());
  PutIfSet(json, "service", event.service());
  PutIfSet(json, "revision", event.revision());
  PutIfSet(json, "replica", event.replica());
  PutIfSet(json, "slot", event.slot());
  PutIfSet(json, "agent", event.agent());
  PutIfSet(json, "run", event.run());
  PutContainer(json, event);
  if (event.kind() == Event::KIND_REPLICA) PutReplica(json, event);
  PutIfSet(json, "address", event.attachment().address());
  PutIfSet(json, "volume", event.attachment().volume());
  if (event.has_rollout()) PutRollout(json, event.rollout());
  if (event.has_problem()) {
    const v1::Problem& problem = event.problem();
    json["problem"] = {{"kind", problem.kind()},
                       {"subject", problem.subject()},
                       {"message", problem.message()},
                       {"advice", problem.advice()},
                       {"command", problem.command()}};
    PutIfSet(json["problem"], "began_at", problem.began_at());
  }
  if (event.has_gap()) json["journal"] = event.gap().of_cluster() ? "cluster" : "machine";
  PutIfSet(json, "first_missing", event.gap().first());
  PutIfSet(json, "last_missing", event.gap().last());
  json["cursor"] = event.cursor();
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace uc
