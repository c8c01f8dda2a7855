#include "machine/host/docker/wire.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "machine/host/docker/anchor_names.h"
#include "machine/host/docker/errors.h"
#include "machine/host/docker/json.h"
#include "proto/convert.h"

namespace uc::docker {
namespace {

// The supported range of minor versions of API 1. No single version suits both Docker 20.10 and 29.
constexpr int kOldestApi = 41;
constexpr int kNewestApi = 52;
constexpr size_t kMaxLineBytes = 1 << 20;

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
  if (os.empty()) return "";
  return absl::StrCat(os, "/", architecture, variant.empty() ? "" : "/", variant);
}

std::optional<v1::Healthcheck> ReadHealthcheck(const Json& json) {
  const std::vector<std::string> test = StringsAt(json, "/Test");
  if (test.size() < 2) return std::nullopt;
  const auto duration = [&](const char* pointer, absl::Duration unset) {
    const auto nanoseconds = ValueAt<int64_t>(json, pointer, 0);
    return ToProto(nanoseconds == 0 ? unset : absl::Nanoseconds(nanoseconds));
  };
  v1::Healthcheck check;
  check.mutable_test()->Add(test.begin(), test.end());
  *check.mutable_interval() = duration("/Interval", absl::Seconds(30));
  *check.mutable_timeout() = duration("/Timeout", absl::Seconds(30));
  *check.mutable_start_period() = duration("/StartPeriod", absl::ZeroDuration());
  const auto retries = ValueAt<uint32_t>(json, "/Retries", 0);
  check.set_retries(retries == 0 ? 3 : retries);
  return check;
}

Engine::Volume ReadVolume(const Json& json) {
  using Map = std::map<std::string, std::string>;
  Engine::Volume volume;
  volume.set_name(StringAt(json, "/Name"));
  volume.set_driver(StringAt(json, "/Driver"));
  volume.set_mountpoint(StringAt(json, "/Mountpoint"));
  for (const auto& [key, value] : ValueAt(json, "/Options", Map()))
    (*volume.mutable_options())[key] = value;
  for (const auto& [key, value] : ValueAt(json, "/Labels", Map()))
    (*volume.mutable_labels())[key] = value;
  if (const auto created = ParseTime(StringAt(json, "/CreatedAt")))
    *volume.mutable_created() = ToProto(*created);
  return volume;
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
      Parse(body, [](const Json& json) { return StringAt(json, "/message"); }).value_or(body)));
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
    case 501:
      return absl::UnimplementedError(message);
    default:
      return EngineError(message);
  }
}

std::string NetworkBody(const NetworkConfig& config, const std::string& info) {
  Json options = {{"com.docker.network.bridge.name", config.bridge},
                  {"com.docker.network.driver.mtu", absl::StrCat(config.mtu)},
                  {"com.docker.network.bridge.trusted_host_interfaces", config.trusted_interface}};
  // Docker's nftables backend has no DOCKER-USER chain in which to accept traffic from the mesh.
  // Older engines refuse this option, so it is set only for that backend.
  if (Parse(info, [](const Json& json) { return StringAt(json, "/FirewallBackend/Driver"); })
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

std::string VolumeBody(const VolumeConfig& config) {
  return Dump({{"Name", config.name},
               {"Driver", config.driver},
               {"DriverOpts", config.options},
               {"Labels", config.labels}});
}

std::string ExecBody(const ExecConfig& config) {
  Json body = {
      {"Cmd", config.command},           {"User", config.user},  {"WorkingDir", config.working_dir},
      {"Privileged", config.privileged}, {"AttachStdout", true}, {"AttachStderr", true}};
  for (const auto& [name, value] : config.environment)
    body["Env"].push_back(absl::StrCat(name, "=", value));
  return Dump(body);
}

std::string EventFilters(const std::string& label) {
  return Dump({{"type", Json::array({"container"})},
               {"label", Json::array({label})},
               {"event", Json::array({"start", "die", "destroy", "health_status"})}});
}

std::string NetworkRemovalFilters(const std::string& network) {
  return Dump({{"type", Json::array({"network"})},
               {"network", Json::array({network})},
               {"event", Json::array({"destroy"})}});
}

std::vector<std::string> LoginHeaders(const RegistryLogin& login) {
  if (login.server.empty()) return {};
  const std::string fields = Dump({{"serveraddress", login.server},
                                   {"username", login.username},
                                   {"password", login.password},
                                   {"identitytoken", login.identity_token}});
  // The engine wants base64 in the URL alphabet, with padding. It treats any other encoding as no
  // login.
  return {"X-Registry-Auth: " +
          absl::StrReplaceAll(absl::Base64Escape(fields), {{"+", "-"}, {"/", "_"}})};
}

absl::StatusOr<ContainerInfo> ParseContainer(const std::string& body) {
  return Parse(body, [](const Json& json) {
    const std::string health = StringAt(json, "/State/Health/Status");
    ContainerInfo container = {
        .id = StringAt(json, "/Id"),
        .name = std::string(absl::StripPrefix(StringAt(json, "/Name"), "/")),
        .running = ValueAt(json, "/State/Running", false),
        .started_at = ParseTime(StringAt(json, "/State/StartedAt")),
        .finished_at = ParseTime(StringAt(json, "/State/FinishedAt")),
        .exit_code = ValueAt(json, "/State/ExitCode", 0),
        .out_of_memory = ValueAt(json, "/State/OOMKilled", false),
        .healthcheck = ReadHealthcheck(ValueAt(json, "/Config/Healthcheck", Json::object())),
        .healthy = health == "healthy",
        .unhealthy = health == "unhealthy",
        .pid = ValueAt(json, "/State/Pid", 0)};
    for (const Json& check : ValueAt(json, "/State/Health/Log", Json::array())) {
      container.last_check = {ValueAt(check, "/ExitCode", 0), StringAt(check, "/Output")};
      container.last_check_at = ParseTime(StringAt(check, "/Start")).value_or(absl::InfinitePast());
    }
    if (const std::string signal = StringAt(json, "/Config/StopSignal"); !signal.empty())
      container.stop_signal = signal;
    for (const Json& mount : ValueAt(json, "/Mounts", Json::array())) {
      if (StringAt(mount, "/Type") != "volume") continue;
      v1::Mount& volume = container.volumes.emplace_back();
      volume.set_type(v1::Mount::TYPE_VOLUME);
      volume.set_source(StringAt(mount, "/Name"));
      volume.set_target(StringAt(mount, "/Destination"));
      volume.set_read_only(!ValueAt(mount, "/RW", true));
    }
    return container;
  });
}

absl::StatusOr<Attachment> ParseAttachment(const std::string& container) {
  return Parse(container, [](const Json& json) {
    const std::string network = StringAt(json, "/HostConfig/NetworkMode");
    const Json networks = ValueAt(json, "/NetworkSettings/Networks", Json::object());
    if (!networks.contains(network)) return Attachment();
    const Json& endpoint = networks.at(network);
    const std::string id = StringAt(json, "/Id");
    const Json config = {{"IPAMConfig", ValueAt(endpoint, "/IPAMConfig", Json::object())},
                         {"MacAddress", StringAt(endpoint, "/MacAddress")}};
    return Attachment{.network = network,
                      .network_id = StringAt(endpoint, "/NetworkID"),
                      .connect_body = Dump({{"Container", id}, {"EndpointConfig", config}})};
  });
}

absl::StatusOr<std::vector<ListedContainer>> ParseContainerList(const std::string& body) {
  return Parse(body, [](const Json& json) {
    std::vector<ListedContainer> list;
    for (const Json& entry : json) {
      ListedContainer& container = list.emplace_back();
      container.id = StringAt(entry, "/Id");
      container.name = std::string(absl::StripPrefix(StringAt(entry, "/Names/0"), "/"));
      container.running =
          StringAt(entry, "/State") == "running" || StringAt(entry, "/State") == "paused";
      container.anchor = ValueAt(entry, "/Labels", Json::object()).contains(kAnchorLabel);
      for (const Json& mount : ValueAt(entry, "/Mounts", Json::array())) {
        if (!StringAt(mount, "/Name").empty()) container.volumes.insert(StringAt(mount, "/Name"));
      }
    }
    return list;
  });
}

absl::StatusOr<int64_t> ParseHistoryBytes(const std::string& body) {
  return Parse(body, [](const Json& json) {
    int64_t bytes = 0;
    for (const Json& step : json) bytes += ValueAt<int64_t>(step, "/Size", 0);
    return bytes;
  });
}

absl::StatusOr<v1::InspectImageResponse> ParseImage(const std::string& body) {
  return Parse(body, [](const Json& json) {
    v1::InspectImageResponse image;
    image.set_id(StringAt(json, "/Id"));
    image.set_bytes(ValueAt<int64_t>(json, "/Size", 0));
    for (const std::string& digest : StringsAt(json, "/RepoDigests"))
      image.add_repo_digests(digest);
    for (const std::string& layer : StringsAt(json, "/RootFS/Layers")) image.add_layers(layer);
    if (const auto created = ParseTime(StringAt(json, "/Created"))) {
      *image.mutable_created() = ToProto(*created);
    }
    image.set_platform(Platform(StringAt(json, "/Os"), StringAt(json, "/Architecture"),
                                StringAt(json, "/Variant")));
    return image;
  });
}

absl::StatusOr<v1::ListImagesResponse> ParseImageList(const std::string& images,
                                                      const std::string& containers) {
  UC_ASSIGN_OR_RETURN(const auto used, Parse(containers, [](const Json& json) {
                        std::set<std::string> ids;
                        for (const Json& container : json)
                          ids.insert(StringAt(container, "/ImageID"));
                        return ids;
                      }));
  return Parse(images, [&](const Json& json) {
    v1::ListImagesResponse list;
    for (const Json& image : json) {
      if (StringsAt(image, "/RepoTags") == std::vector<std::string>{kAnchorImage}) continue;
      auto& entry = *list.add_images();
      entry.set_id(StringAt(image, "/Id"));
      for (const auto& [key, names] : {std::pair("/RepoTags", entry.mutable_tags()),
                                       std::pair("/RepoDigests", entry.mutable_repo_digests())}) {
        for (std::string& name : StringsAt(image, key)) {
          if (!name.starts_with("<none>")) names->Add(std::move(name));
        }
      }
      entry.mutable_created()->set_seconds(ValueAt<int64_t>(image, "/Created", 0));
      entry.set_bytes(ValueAt<int64_t>(image, "/Size", 0));
      entry.set_in_use(used.contains(entry.id()));
    }
    return list;
  });
}

absl::StatusOr<v1::InspectRemoteImageResponse> ParseDistribution(const std::string& body) {
  return Parse(body, [](const Json& json) {
    v1::InspectRemoteImageResponse image;
    image.set_digest(StringAt(json, "/Descriptor/digest"));
    for (const Json& entry : ValueAt(json, "/Platforms", Json::array())) {
      image.add_platforms(Platform(StringAt(entry, "/os"), StringAt(entry, "/architecture"),
                                   StringAt(entry, "/variant")));
    }
    return image;
  });
}

absl::StatusOr<EngineInfo> ParseInfo(const std::string& body) {
  return Parse(body, [](const Json& json) {
    return EngineInfo{
        .cpus = ValueAt<int64_t>(json, "/NCPU", 0),
        .memory_bytes = ValueAt<int64_t>(json, "/MemTotal", 0),
        .log_driver = StringAt(json, "/LoggingDriver"),
        .containerd_store = absl::StrContains(ValueAt(json, "/DriverStatus", Json()).dump(),
                                              "io.containerd.snapshotter"),
        .containerd_socket = StringAt(json, "/Containerd/Address"),
        .containerd_namespace = StringAt(json, "/Containerd/Namespaces/Containers"),
        .data_folder = StringAt(json, "/DockerRootDir")};
  });
}

absl::StatusOr<Engine::Volume> ParseVolume(const std::string& body) {
  return Parse(body, ReadVolume);
}

absl::StatusOr<std::vector<Engine::Volume>> ParseVolumes(const std::string& volumes,
                                                         const std::string& containers,
                                                         const NamesById& names) {
  UC_ASSIGN_OR_RETURN(const std::vector<ListedContainer> listed, ParseContainerList(containers));
  std::map<std::string, std::set<std::string>> users;
  for (const ListedContainer& container : listed) {
    if (container.anchor) continue;
    const std::string& name =
        names.contains(container.id) ? names.at(container.id) : container.name;
    for (const std::string& volume : container.volumes) users[volume].insert(name);
  }
  return Parse(volumes, [&](const Json& json) {
    std::vector<Engine::Volume> list;
    for (const Json& entry : ValueAt(json, "/Volumes", Json::array())) {
      Engine::Volume& volume = list.emplace_back(ReadVolume(entry));
      for (const std::string& user : users[volume.name()]) volume.add_used_by(user);
    }
    return list;
  });
}

absl::StatusOr<ImageVolumes> ParseImageVolumes(const std::string& body) {
  return Parse(body, [](const Json& json) {
    return ImageVolumes{.image_id = StringAt(json, "/Id"),
                        .hidden = json.contains("Os") && StringAt(json, "/Os").empty(),
                        .paths = KeysAt(json, "/Config/Volumes")};
  });
}

absl::StatusOr<std::string> ParseNetworkSubnet(const std::string& body) {
  return Parse(body, [](const Json& json) { return StringAt(json, "/IPAM/Config/0/Subnet"); });
}

absl::StatusOr<std::string> ParseId(const std::string& body) {
  return Parse(body, [](const Json& json) { return StringAt(json, "/Id"); });
}

absl::StatusOr<int> ParseExecExitCode(const std::string& body) {
  return Parse(body, [](const Json& json) { return ValueAt(json, "/ExitCode", -1); });
}

absl::StatusOr<std::string> ParseEvent(const std::string& line, const NamesById& names) {
  return Parse(line, [&](const Json& json) {
    const auto bound = names.find(StringAt(json, "/Actor/ID"));
    return bound != names.end() ? bound->second : StringAt(json, "/Actor/Attributes/name");
  });
}

absl::Status CheckProgress(const std::string& line) {
  UC_ASSIGN_OR_RETURN(const std::string failure, Parse(line, [](const Json& json) {
                        return ValueAt(json, "/errorDetail/message", StringAt(json, "/error"));
                      }));
  return failure.empty() ? absl::OkStatus() : EngineError(failure);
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

Engine::ByteSink Unframe(Engine::ByteSink sink) {
  constexpr size_t kHeaderBytes = 8;
  // `left` counts the bytes that remain of the current frame's payload.
  return [sink = std::move(sink), header = std::string(), left = size_t{0},
          begun = false](absl::string_view piece) mutable {
    while (!piece.empty()) {
      if (!std::exchange(begun, true) && static_cast<uint8_t>(piece[0]) > 3) left = SIZE_MAX;
      const absl::string_view part =
          piece.substr(0, left > 0 ? left : kHeaderBytes - header.size());
      piece.remove_prefix(part.size());
      if (left > 0) {
        left -= part.size();
        UC_RETURN_IF_ERROR(sink(part));
        continue;
      }
      absl::StrAppend(&header, part);
      if (header.size() < kHeaderBytes) continue;
      for (const char byte : header.substr(4)) left = left << 8 | static_cast<uint8_t>(byte);
      header.clear();
    }
    return absl::OkStatus();
  };
}

std::string JoinFrames(absl::string_view frames) {
  std::string text;
  Unframe([&](absl::string_view payload) {
    absl::StrAppend(&text, payload);
    return absl::OkStatus();
  })(frames)
      .IgnoreError();
  return text;
}

}  // namespace uc::docker
