#include "machine/docker/wire.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"

namespace uc::docker {
namespace {

using Json = nlohmann::json;

// Minor versions of API 1. No one version suits both Docker 20.10 and 29.
constexpr int kOldestApi = 41;
constexpr int kNewestApi = 52;
constexpr size_t kMaxLineBytes = 1 << 20;

// Engines leave fields out or make them null; either reads as `fallback`.
template <typename T>
T At(const Json& json, const char* pointer, T fallback) {
  const Json::json_pointer path(pointer);
  return json.contains(path) && !json.at(path).is_null() ? json.at(path).get<T>() : fallback;
}

std::string Text(const Json& json, const char* pointer) {
  return At<std::string>(json, pointer, "");
}

std::vector<std::string> Texts(const Json& json, const char* pointer) {
  return At<std::vector<std::string>>(json, pointer, {});
}

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, Json>> Parse(const std::string& body, Read read) {
  try {
    return read(Json::parse(body));
  } catch (const Json::exception& error) {
    // The exception's text can quote the body, which can hold a container's environment.
    return absl::InternalError(
        absl::StrCat("Docker's answer cannot be read (JSON error ", error.id, ")"));
  }
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Docker writes the year 1 for "never".
std::optional<absl::Time> ParseTime(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) || time < absl::UnixEpoch()) {
    return std::nullopt;
  }
  return time;
}

std::string Platform(const std::string& os, const std::string& architecture,
                     const std::string& variant) {
  return absl::StrCat(os, "/", architecture, variant.empty() ? "" : "/", variant);
}

Json ToJson(const google::protobuf::RepeatedPtrField<std::string>& values) {
  return std::vector<std::string>(values.begin(), values.end());
}

Json ToJson(const v1::Healthcheck& check) {
  return {{"Test", ToJson(check.test())},
          {"Interval", absl::ToInt64Nanoseconds(FromProto(check.interval()))},
          {"Timeout", absl::ToInt64Nanoseconds(FromProto(check.timeout()))},
          {"StartPeriod", absl::ToInt64Nanoseconds(FromProto(check.start_period()))},
          {"Retries", check.retries()}};
}

std::optional<v1::Healthcheck> ReadHealthcheck(const Json& json) {
  const std::vector<std::string> test = Texts(json, "/Test");
  if (test.size() < 2) return std::nullopt;
  const auto duration = [&](const char* pointer, absl::Duration unset) {
    const auto nanoseconds = At<int64_t>(json, pointer, 0);
    return ToProto(nanoseconds == 0 ? unset : absl::Nanoseconds(nanoseconds));
  };
  v1::Healthcheck check;
  check.mutable_test()->Add(test.begin(), test.end());
  *check.mutable_interval() = duration("/Interval", absl::Seconds(30));
  *check.mutable_timeout() = duration("/Timeout", absl::Seconds(30));
  *check.mutable_start_period() = duration("/StartPeriod", absl::ZeroDuration());
  const auto retries = At<uint32_t>(json, "/Retries", 0);
  check.set_retries(retries == 0 ? 3 : retries);
  return check;
}

Json HostConfig(const ContainerConfig& config) {
  const v1::Resources& resources = config.spec.resources();
  Json host = {{"NetworkMode", config.network},          {"Dns", Json::array({config.dns_server})},
               {"DnsSearch", Json::array({"internal"})}, {"RestartPolicy", {{"Name", "no"}}},
               {"Privileged", config.spec.privileged()}, {"NanoCpus", resources.nano_cpus()},
               {"Memory", resources.memory_bytes()},     {"ShmSize", resources.shm_bytes()}};
  for (const auto& [name, limit] : resources.ulimits()) {
    host["Ulimits"].push_back({{"Name", name}, {"Soft", limit.soft()}, {"Hard", limit.hard()}});
  }
  return host;
}

}  // namespace

absl::StatusOr<std::string> ChooseApiVersion(absl::string_view offered) {
  absl::string_view digits = offered;
  int minor = 0;
  if (!absl::ConsumePrefix(&digits, "1.") || !absl::SimpleAtoi(digits, &minor) ||
      minor < kOldestApi) {
    return absl::FailedPreconditionError(absl::StrCat("Docker offers API version \"", offered,
                                                      "\"; uc needs Docker 20.10 or later"));
  }
  return absl::StrCat("1.", std::min(minor, kNewestApi));
}

absl::Status ToError(int http_status, const std::string& body) {
  const std::string message(absl::StripAsciiWhitespace(
      Parse(body, [](const Json& json) { return Text(json, "/message"); }).value_or(body)));
  switch (http_status) {
    case 400:
      return absl::InvalidArgumentError(message);
    case 401:
    case 403:
      return absl::PermissionDeniedError(message);
    case 404:
      return absl::NotFoundError(message);
    case 409:
      return absl::FailedPreconditionError(message);
    default:
      return absl::UnknownError(message);
  }
}

std::string ContainerBody(const ContainerConfig& config) {
  const v1::ContainerSpec& spec = config.spec;
  Json body = {{"Image", spec.image()},
               {"User", spec.user()},
               {"WorkingDir", spec.working_dir()},
               {"Labels", config.labels},
               {"HostConfig", HostConfig(config)}};
  body["NetworkingConfig"]["EndpointsConfig"][config.network]["IPAMConfig"]["IPv4Address"] =
      config.address;
  const std::map<std::string, std::string> environment(spec.environment().begin(),
                                                       spec.environment().end());
  for (const auto& [name, value] : environment)
    body["Env"].push_back(absl::StrCat(name, "=", value));
  if (spec.has_command()) body["Cmd"] = ToJson(spec.command().values());
  if (spec.has_entrypoint()) {
    // Docker takes one empty word to mean "none", and no words to mean the image's.
    const auto& words = spec.entrypoint().values();
    body["Entrypoint"] = words.empty() ? Json::array({""}) : ToJson(words);
  }
  if (spec.has_healthcheck()) body["Healthcheck"] = ToJson(spec.healthcheck());
  for (const v1::PortSpec& port : config.host_ports) {
    const std::string key = absl::StrCat(
        port.container_port(), port.protocol() == v1::PortSpec::PROTOCOL_UDP ? "/udp" : "/tcp");
    body["ExposedPorts"][key] = Json::object();
    body["HostConfig"]["PortBindings"][key].push_back(
        {{"HostIp", port.host_address()}, {"HostPort", absl::StrCat(PublishedPort(port))}});
  }
  return Dump(body);
}

std::string NetworkBody(const NetworkConfig& config, const std::string& info) {
  Json options = {{"com.docker.network.bridge.name", config.bridge},
                  {"com.docker.network.driver.mtu", absl::StrCat(config.mtu)},
                  {"com.docker.network.bridge.trusted_host_interfaces", config.trusted_interface}};
  // That backend has no DOCKER-USER chain to accept the mesh in. Older engines refuse the option.
  if (Parse(info, [](const Json& json) { return Text(json, "/FirewallBackend/Driver"); })
          .value_or("")
          .starts_with("nftables")) {
    options["com.docker.network.bridge.gateway_mode_ipv4"] = "nat-unprotected";
  }
  const Json range = {{"Subnet", config.subnet.ToString()},
                      {"Gateway", config.subnet.At(1).ToString()}};
  return Dump({{"Name", config.name},
               {"Driver", "bridge"},
               {"CheckDuplicate", true},
               {"IPAM", {{"Config", Json::array({range})}}},
               {"Options", options}});
}

std::string ExecBody(const std::vector<std::string>& command) {
  return Dump({{"Cmd", command}, {"AttachStdout", true}, {"AttachStderr", true}});
}

std::string EventFilters(const std::string& label) {
  return Dump({{"type", Json::array({"container"})},
               {"label", Json::array({label})},
               {"event", Json::array({"start", "die", "destroy", "health_status"})}});
}

absl::StatusOr<ContainerInfo> ParseContainer(const std::string& body) {
  return Parse(body, [](const Json& json) {
    const std::string health = Text(json, "/State/Health/Status");
    return ContainerInfo{
        .id = Text(json, "/Id"),
        .running = At(json, "/State/Running", false),
        .started_at = ParseTime(Text(json, "/State/StartedAt")),
        .exit_code = At(json, "/State/ExitCode", 0),
        .out_of_memory = At(json, "/State/OOMKilled", false),
        .healthcheck = ReadHealthcheck(At(json, "/Config/Healthcheck", Json::object())),
        .healthy = health == "healthy",
        .unhealthy = health == "unhealthy"};
  });
}

absl::StatusOr<v1::InspectImageResponse> ParseImage(const std::string& body) {
  return Parse(body, [](const Json& json) {
    v1::InspectImageResponse image;
    image.set_id(Text(json, "/Id"));
    for (const std::string& digest : Texts(json, "/RepoDigests")) image.add_repo_digests(digest);
    if (const auto created = ParseTime(Text(json, "/Created"))) {
      *image.mutable_created() = ToProto(*created);
    }
    image.set_platform(
        Platform(Text(json, "/Os"), Text(json, "/Architecture"), Text(json, "/Variant")));
    return image;
  });
}

absl::StatusOr<v1::InspectRemoteImageResponse> ParseDistribution(const std::string& body) {
  return Parse(body, [](const Json& json) {
    v1::InspectRemoteImageResponse image;
    image.set_digest(Text(json, "/Descriptor/digest"));
    for (const Json& entry : At(json, "/Platforms", Json::array())) {
      image.add_platforms(
          Platform(Text(entry, "/os"), Text(entry, "/architecture"), Text(entry, "/variant")));
    }
    return image;
  });
}

absl::StatusOr<std::string> ParseNetworkSubnet(const std::string& body) {
  return Parse(body, [](const Json& json) { return Text(json, "/IPAM/Config/0/Subnet"); });
}

absl::StatusOr<std::string> ParseId(const std::string& body) {
  return Parse(body, [](const Json& json) { return Text(json, "/Id"); });
}

absl::StatusOr<int> ParseExecExitCode(const std::string& body) {
  return Parse(body, [](const Json& json) { return At(json, "/ExitCode", -1); });
}

absl::StatusOr<std::string> ParseEvent(const std::string& line) {
  return Parse(line, [](const Json& json) { return Text(json, "/Actor/Attributes/name"); });
}

absl::Status CheckProgress(const std::string& line) {
  UC_ASSIGN_OR_RETURN(const std::string failure, Parse(line, [](const Json& json) {
                        return At(json, "/errorDetail/message", Text(json, "/error"));
                      }));
  return failure.empty() ? absl::OkStatus() : absl::UnknownError(failure);
}

Engine::ByteSink SplitLines(std::function<absl::Status(const std::string&)> on_line) {
  return [on_line = std::move(on_line), line = std::string()](absl::string_view piece) mutable {
    for (size_t end = 0; (end = piece.find('\n')) != absl::string_view::npos;) {
      absl::StrAppend(&line, piece.substr(0, end));
      piece.remove_prefix(end + 1);
      if (!absl::StripAsciiWhitespace(line).empty()) UC_RETURN_IF_ERROR(on_line(line));
      line.clear();
    }
    absl::StrAppend(&line, piece);
    return line.size() <= kMaxLineBytes
               ? absl::OkStatus()
               : absl::ResourceExhaustedError("Docker sent a line of more than 1 MiB");
  };
}

std::string JoinFrames(absl::string_view frames) {
  constexpr size_t kHeaderBytes = 8;
  std::string text;
  while (frames.size() >= kHeaderBytes) {
    size_t length = 0;
    for (const char byte : frames.substr(4, 4)) length = length << 8 | static_cast<uint8_t>(byte);
    const absl::string_view payload = frames.substr(kHeaderBytes, length);
    absl::StrAppend(&text, payload);
    frames.remove_prefix(kHeaderBytes + payload.size());
  }
  return text;
}

}  // namespace uc::docker
