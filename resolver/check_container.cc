// Validates a container's process, network and privileges.
#include "absl/strings/match.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/checks.h"
#include "resolver/image_reference.h"
#include "resolver/joins.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::checks {
namespace {

constexpr size_t kMaxHooks = 20;

absl::Status CheckSecretNames(absl::string_view field, const TextMap& secrets) {
  UC_RETURN_IF_ERROR(CheckTextMap(field, secrets));
  for (const auto& [key, name] : secrets) {
    UC_RETURN_IF_ERROR(Annotate(ValidateSecretName(name), field));
  }
  return absl::OkStatus();
}

// Checks the fields that a container and a hook have in common.
template <typename Process>
absl::Status CheckProcess(const Process& process) {
  UC_RETURN_IF_ERROR(CheckTexts("command", process.command().values()));
  UC_RETURN_IF_ERROR(CheckText("user", process.user()));
  if (!process.working_dir().empty()) {
    UC_RETURN_IF_ERROR(CheckAbsolutePath("working_dir", process.working_dir()));
  }
  for (const TextMap* variables : {&process.environment(), &process.secret_environment()}) {
    for (const auto& [name, value] : *variables) {
      if (name.empty() || absl::StrContains(name, '=')) {
        return Invalid("environment: a variable's name cannot be empty or hold `=`");
      }
    }
  }
  UC_RETURN_IF_ERROR(CheckTextMap("environment", process.environment()));
  return CheckSecretNames("environment", process.secret_environment());
}

absl::Status CheckHealthcheck(const v1::Healthcheck& check) {
  UC_RETURN_IF_ERROR(CheckTexts("healthcheck.test", check.test()));
  const int words = check.test_size();
  if (words > 0 && !(check.test(0) == "NONE" && words == 1) &&
      !((check.test(0) == "CMD" || check.test(0) == "CMD-SHELL") && words > 1)) {
    return Invalid("healthcheck.test: must be NONE alone, or CMD or CMD-SHELL with a command");
  }
  for (const auto& [field, value] : {std::pair("interval", FromProto(check.interval())),
                                     std::pair("timeout", FromProto(check.timeout())),
                                     std::pair("start_period", FromProto(check.start_period()))}) {
    if (value != absl::ZeroDuration() &&
        (value < absl::Milliseconds(1) || value > absl::Hours(365 * 24))) {
      return Invalid("healthcheck.", field, ": must be between 1ms and a year");
    }
  }
  return CheckRange("healthcheck.retries", check.retries(), 0, INT32_MAX);
}

absl::Status CheckPreStart(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckCount("pre_start", container.pre_start_size(), kMaxHooks));
  for (const v1::Hook& step : container.pre_start()) {
    if (step.image().empty()) {
      UC_RETURN_IF_ERROR(CheckHook("pre_start", step));
      continue;
    }
    // A step with its own image may run that image's command.
    UC_RETURN_IF_ERROR(Annotate(ImageReference::Parse(step.image()).status(), "pre_start"));
    UC_RETURN_IF_ERROR(Annotate(CheckProcess(step), "pre_start"));
    UC_RETURN_IF_ERROR(CheckDuration("pre_start.timeout", step.timeout()));
  }
  return absl::OkStatus();
}

absl::Status CheckLifecycle(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckSignal("stop_signal", container.stop_signal()));
  UC_RETURN_IF_ERROR(CheckDuration("stop_grace_period", container.stop_grace_period()));
  const v1::RestartPolicy& restart = container.restart();
  if (!v1::RestartPolicy::Condition_IsValid(restart.condition())) {
    return Invalid("restart: unknown condition");
  }
  UC_RETURN_IF_ERROR(CheckDuration("restart_policy.delay", restart.delay()));
  UC_RETURN_IF_ERROR(CheckDuration("restart_policy.window", restart.window()));
  for (const auto& [field, hooks] : {std::pair("post_start", &container.post_start()),
                                     std::pair("pre_stop", &container.pre_stop())}) {
    UC_RETURN_IF_ERROR(CheckCount(field, hooks->size(), kMaxHooks));
    for (const v1::Hook& hook : *hooks) UC_RETURN_IF_ERROR(CheckHook(field, hook));
  }
  UC_RETURN_IF_ERROR(CheckPreStart(container));
  return CheckHealthcheck(container.healthcheck());
}

absl::Status CheckEach(absl::string_view field, const Texts& texts, const char* pattern,
                       absl::string_view what) {
  UC_RETURN_IF_ERROR(CheckCount(field, texts.size()));
  for (const std::string& text : texts) {
    if (text.empty()) return Invalid(field, ": an item is empty");
    UC_RETURN_IF_ERROR(CheckPattern(field, text, pattern, what));
  }
  return absl::OkStatus();
}

absl::Status CheckAddresses(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckCount("dns", container.dns_size()));
  for (const std::string& server : container.dns()) {
    if (!IsIpAddress(server)) return Invalid("dns: ", QuoteInput(server), " is not an IP address");
  }
  UC_RETURN_IF_ERROR(
      CheckEach("extra_hosts", container.extra_hosts(), R"([^\s:#]+:\S+)", "HOST:ADDRESS"));
  for (const std::string& entry : container.extra_hosts()) {
    const std::string address = entry.substr(entry.find(':') + 1);
    if (address != "host-gateway" && !IsIpAddress(address)) {
      return Invalid("extra_hosts: ", QuoteInput(address), " is not an IP address or host-gateway");
    }
  }
  return CheckPattern("mac_address", container.mac_address(),
                      "[[:xdigit:]]{2}([:-][[:xdigit:]]{2}){5}", "a MAC address");
}

// Accepts one of `words`, or another service's namespace. ValidateJoins checks that service's name.
absl::Status CheckNamespace(absl::string_view field, const std::string& mode,
                            std::initializer_list<absl::string_view> words) {
  return JoinedService(mode).empty() ? CheckOneOf(field, mode, words) : absl::OkStatus();
}

absl::Status CheckNetwork(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckNamespace("network_mode", container.network_mode(), {"host", "none"}));
  UC_RETURN_IF_ERROR(CheckPattern("hostname", container.hostname(), R"([^\s/]{1,64})",
                                  "a name of up to 64 characters"));
  UC_RETURN_IF_ERROR(CheckPattern("domainname", container.domainname(), R"([^\s/]{1,64})",
                                  "a name of up to 64 characters"));
  UC_RETURN_IF_ERROR(CheckEach("dns_search", container.dns_search(), R"(\S+)", "a domain"));
  UC_RETURN_IF_ERROR(CheckEach("dns_opt", container.dns_opt(), R"([^\n\r]+)", "an option"));
  return CheckAddresses(container);
}

absl::Status CheckDevices(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckCount("devices", container.devices_size()));
  for (const v1::Device& device : container.devices()) {
    UC_RETURN_IF_ERROR(CheckAbsolutePath("devices", device.source()));
    if (!device.target().empty()) UC_RETURN_IF_ERROR(CheckAbsolutePath("devices", device.target()));
    UC_RETURN_IF_ERROR(
        CheckPattern("devices", device.permissions(), "[rwm]{1,3}", "made of r, w and m"));
  }
  UC_RETURN_IF_ERROR(CheckCount("gpus", container.device_requests_size()));
  for (const v1::DeviceRequest& request : container.device_requests()) {
    UC_RETURN_IF_ERROR(CheckText("gpus: driver", request.driver()));
    UC_RETURN_IF_ERROR(CheckRange("gpus: count", request.count(), -1, INT32_MAX));
    if (request.count() != 0 && !request.device_ids().empty()) {
      return Invalid("gpus: give `count` or `device_ids`, not both");
    }
    UC_RETURN_IF_ERROR(CheckTexts("gpus: device_ids", request.device_ids()));
    UC_RETURN_IF_ERROR(CheckTexts("gpus: capabilities", request.capabilities()));
    UC_RETURN_IF_ERROR(CheckTextMap("gpus: options", request.options()));
  }
  return CheckEach("device_cgroup_rules", container.device_cgroup_rules(),
                   R"([acb] (\d+|\*):(\d+|\*) [rwm]{1,3})", "a rule such as c 1:3 rwm");
}

absl::Status CheckIsolation(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckEach("cap_add", container.cap_add(), R"(\w+)", "a capability"));
  UC_RETURN_IF_ERROR(CheckEach("cap_drop", container.cap_drop(), R"(\w+)", "a capability"));
  UC_RETURN_IF_ERROR(CheckTexts("security_opt", container.security_opt()));
  UC_RETURN_IF_ERROR(CheckEach("group_add", container.group_add(), "[^:]+", "a group"));
  UC_RETURN_IF_ERROR(CheckTextMap("sysctls", container.sysctls()));
  UC_RETURN_IF_ERROR(
      CheckNamespace("ipc", container.ipc(), {"host", "none", "private", "shareable"}));
  UC_RETURN_IF_ERROR(CheckNamespace("pid", container.pid(), {"host"}));
  UC_RETURN_IF_ERROR(CheckOneOf("uts", container.uts(), {"host"}));
  UC_RETURN_IF_ERROR(CheckOneOf("userns_mode", container.userns_mode(), {"host"}));
  UC_RETURN_IF_ERROR(CheckOneOf("cgroup", container.cgroup(), {"host", "private"}));
  UC_RETURN_IF_ERROR(CheckText("cgroup_parent", container.cgroup_parent()));
  return CheckDevices(container);
}

absl::Status CheckEngineSettings(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckTextMap("labels", container.labels()));
  UC_RETURN_IF_ERROR(CheckTextMap("annotations", container.annotations()));
  UC_RETURN_IF_ERROR(CheckTextMap("storage_opt", container.storage_opt()));
  UC_RETURN_IF_ERROR(CheckText("logging.driver", container.logging().driver()));
  UC_RETURN_IF_ERROR(CheckTextMap("logging.options", container.logging().options()));
  UC_RETURN_IF_ERROR(CheckSecretNames("logging.options", container.logging().secret_options()));
  UC_RETURN_IF_ERROR(CheckText("runtime", container.runtime()));
  return CheckPattern("platform", container.platform(), R"([\w.-]+(/[\w.-]+){0,2})",
                      "a platform such as linux/amd64");
}

}  // namespace

absl::Status CheckHook(absl::string_view field, const v1::Hook& hook) {
  if (hook.command().values().empty()) return Invalid(field, ": `command` is missing");
  if (!hook.image().empty()) return Invalid(field, ": only a step of pre_start can have an image");
  UC_RETURN_IF_ERROR(Annotate(CheckProcess(hook), field));
  return CheckDuration(absl::StrCat(field, ".timeout"), hook.timeout());
}

absl::Status CheckContainer(const v1::ContainerSpec& container) {
  if (container.image().empty()) return Invalid("image: none is given");
  UC_RETURN_IF_ERROR(ImageReference::Parse(container.image()).status());
  UC_RETURN_IF_ERROR(CheckTexts("entrypoint", container.entrypoint().values()));
  UC_RETURN_IF_ERROR(CheckProcess(container));
  UC_RETURN_IF_ERROR(CheckLifecycle(container));
  UC_RETURN_IF_ERROR(CheckResources(container.resources()));
  UC_RETURN_IF_ERROR(CheckMountsAndFiles(container));
  UC_RETURN_IF_ERROR(CheckNetwork(container));
  UC_RETURN_IF_ERROR(CheckIsolation(container));
  return CheckEngineSettings(container);
}

}  // namespace uc::checks
