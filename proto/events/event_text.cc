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
std::string Word(const std::string& name) {
  return name.empty() ? "UNKNOWN" : name.substr(name.find('_') + 1);
}

std::string LowerWord(const std::string& name) { return absl::AsciiStrToLower(Word(name)); }

// The overloads of PutIfSet leave the key out if the value is empty or zero.
void Put(Json& json, const char* key, const std::string& text) {
  if (!text.empty()) json[key] = text;
}

void Put(Json& json, const char* key, uint64_t number) {
  if (number != 0) json[key] = number;
}

void Put(Json& json, const char* key, const google::protobuf::Timestamp& time) {
  if (time.seconds() != 0)
    json[key] = absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", FromProto(time), absl::UTCTimeZone());
}

Json BindingJson(const Event::Binding& binding) {
  Json json = {{"protocol", LowerWord(v1::PortSpec::Protocol_Name(binding.protocol()))},
               {"mode", LowerWord(v1::PortSpec::Mode_Name(binding.mode()))},
               {"address", binding.address()}};
  Put(json, "hostname", binding.hostname());
  Put(json, "container_port", binding.container_port());
  Put(json, "host_port", binding.host_port());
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
  Put(json, "container_id", event.container_id());
  Put(json, "image", event.image());
  Put(json, "image_digest", event.image_digest());
  if (event.has_exit_code()) json["exit_code"] = event.exit_code();
  Put(json, "reason", event.reason());
  if (event.kind() != Event::KIND_CONTAINER && event.kind() != Event::KIND_REPLICA) return;
  Json& bindings = json["port_bindings"] = Json::array();
  for (const Event::Binding& binding : event.port_bindings())
    bindings.push_back(BindingJson(binding));
}

void PutReplica(Json& json, const Event& event) {
  Put(json, "pull_started_at", event.pull_started_at());
  Put(json, "pull_stopped_at", event.pull_stopped_at());
  Put(json, "execution_started_at", event.execution_started_at());
  Put(json, "execution_stopped_at", event.execution_stopped_at());
  Json container = {{"name", event.replica()}, {"status", StatusWord(event.status())}};
  PutContainer(container, event);
  json["containers"] = Json::array({container});
}

void PutRollout(Json& json, const Event::Rollout& rollout) {
  json["services"] = std::vector<std::string>(rollout.services().begin(), rollout.services().end());
  if (rollout.purpose() != v1::Relocation::PURPOSE_UNSPECIFIED)
    json["purpose"] = LowerWord(v1::Relocation::Purpose_Name(rollout.purpose()));
  Put(json, "reverts_to", rollout.reverts_to());
  Json author;
  Put(author, "user", rollout.author().user());
  Put(author, "command", rollout.author().command());
  Put(author, "git_commit", rollout.author().git_commit());
  if (rollout.author().git_dirty()) author["git_dirty"] = true;
  if (!author.is_null()) json["author"] = author;
}

}  // namespace

std::string KindWord(Event::Kind kind) { return LowerWord(Event::Kind_Name(kind)); }
std::string StatusWord(Event::Status status) { return Word(Event::Status_Name(status)); }

std::string EventJson(const Event& event) {
  Json json = {{"id", event.id()}};
  Put(json, "time", event.time());
  json["kind"] = KindWord(event.kind());
  json["status"] = StatusWord(event.status());
  json["machine"] = event.machine();
  Put(json, "machine_id", event.machine_id());
  Put(json, "project", event.project());
  Put(json, "service", event.service());
  Put(json, "revision", event.revision());
  Put(json, "replica", event.replica());
  Put(json, "slot", event.slot());
  Put(json, "agent", event.agent());
  Put(json, "run", event.run());
  PutContainer(json, event);
  if (event.kind() == Event::KIND_REPLICA) PutReplica(json, event);
  Put(json, "address", event.attachment().address());
  Put(json, "volume", event.attachment().volume());
  if (event.has_rollout()) PutRollout(json, event.rollout());
  if (event.has_gap()) json["journal"] = event.gap().of_cluster() ? "cluster" : "machine";
  Put(json, "first_missing", event.gap().first());
  Put(json, "last_missing", event.gap().last());
  json["cursor"] = event.cursor();
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace uc
