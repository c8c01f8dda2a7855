#include "machine/cluster/join/join_flags.h"

#include <functional>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"
#include "proto/text.h"
#include "resolver/machine_settings.h"
#include "resolver/quote.h"

namespace uc::join {
namespace {

using ValueParser = std::function<absl::Status(const std::string& value)>;

absl::Status SetLabel(const std::string& key, const std::string& value,
                      v1::MachineOptions& machine) {
  UC_RETURN_IF_ERROR(ValidateMachineLabel(key, value));
  if (machine.labels().contains(key) && machine.labels().at(key) != value)
    return absl::InvalidArgumentError(absl::StrCat("the label ", key, " is given two values"));
  (*machine.mutable_labels())[key] = value;
  return absl::OkStatus();
}

ValueParser TextFlag(std::string& target) {
  return [&target](const std::string& value) {
    target = value;
    return absl::OkStatus();
  };
}

ValueParser NumberFlag(const std::function<void(uint32_t)>& set) {
  return [set](const std::string& value) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(value, &number) || number == 0 || number > UINT16_MAX)
      return absl::InvalidArgumentError("must be a whole number from 1 to 65535");
    set(number);
    return absl::OkStatus();
  };
}

ValueParser CommaSeparated(const ValueParser& parse) {
  return [parse](const std::string& value) {
    for (const absl::string_view one : absl::StrSplit(value, ','))
      UC_RETURN_IF_ERROR(parse(std::string(one)));
    return absl::OkStatus();
  };
}

std::map<std::string, ValueParser> FlagsWithValues(JoinFlags& flags) {
  v1::MachineOptions& machine = flags.machine;
  return {
      {"--token", TextFlag(flags.token)},
      {"--token-file", TextFlag(flags.token_file)},
      {"--address", CommaSeparated([&](const std::string& value) -> absl::Status {
         UC_ASSIGN_OR_RETURN(flags.addresses.emplace_back(), JoinAddress::Parse(value));
         return absl::OkStatus();
       })},
      {"--timeout",
       [&](const std::string& value) {
         absl::Duration& timeout = flags.timeout.emplace();
         return absl::ParseDuration(value, &timeout) && timeout > absl::ZeroDuration()
                    ? absl::OkStatus()
                    : absl::InvalidArgumentError("must be a time such as 90s or 1h");
       }},
      {"--name",
       [&](const std::string& value) {
         machine.set_name(value);
         return ValidateMachineName(value);
       }},
      {"--label",
       [&](const std::string& value) {
         const std::pair<std::string, std::string> parts =
             absl::StrSplit(value, absl::MaxSplits('=', 1));
         return SetLabel(parts.first, parts.second, machine);
       }},
      {"--instance-id",
       [&](const std::string& value) { return SetLabel(kInstanceIdLabel, value, machine); }},
      {"--public-ip", TextFlag(*machine.mutable_public_ip())},
      {"--wg-endpoint", CommaSeparated([&](const std::string& value) {
         machine.add_wireguard_endpoints(value);
         return absl::OkStatus();
       })},
      {"--wg-port", NumberFlag([&](uint32_t port) { machine.set_wireguard_port(port); })},
      {"--wg-mtu", NumberFlag([&](uint32_t mtu) { machine.set_wireguard_mtu(mtu); })},
  };
}

std::string ReadWord(const std::string& path) {
  constexpr size_t kMaxBytes = 4096;
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, kMaxBytes).value_or("")));
}

}  // namespace

absl::StatusOr<JoinFlags> ParseJoinFlags(const std::vector<std::string>& words) {
  JoinFlags flags;
  const std::map<std::string, ValueParser> parsers = FlagsWithValues(flags);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const size_t equals = word->find('=');
    const std::string name = *word == "-n" ? "--name" : word->substr(0, equals);
    if (*word == "--spot") {
      flags.machine.set_spot(true);
    } else if (*word == "--no-caddy") {
      flags.machine.set_no_ingress(true);
    } else if (*word == "-") {
      flags.token_file = *word;
    } else if (!absl::StartsWith(*word, "-")) {
      if (word->empty() || !std::exchange(flags.token, *word).empty())
        return absl::InvalidArgumentError("the only argument is the token, and it is not empty");
    } else if (!parsers.contains(name)) {
      return absl::InvalidArgumentError("unknown flag " + QuoteInput(name.substr(0, 20)));
    } else {
      std::string value = equals == std::string::npos ? "" : word->substr(equals + 1);
      if (equals == std::string::npos && word + 1 != words.end() &&
          !absl::StartsWith(word[1], "--")) {
        value = *++word;
      }
      // An empty value typically comes from a shell variable that is not set.
      if (value.empty()) return absl::InvalidArgumentError(name + ": the value is missing");
      if (ValidUtf8(value) != value) return absl::InvalidArgumentError(name + ": not valid UTF-8");
      UC_RETURN_IF_ERROR(Annotate(parsers.at(name)(value), name));
    }
  }
  if (!flags.token.empty() && !flags.token_file.empty())
    return absl::InvalidArgumentError("give the token or --token-file, not both");
  return flags;
}

std::string FindInstanceId(const std::string& root) {
  std::string id = ReadWord(root + "/var/lib/cloud/data/instance-id");
  // cloud-init writes one of these two placeholders when it has found no cloud.
  if (id.empty() || id == "iid-datasource-none" || id == "nocloud") {
    // EC2 puts the instance's id into the asset tag. Other vendors put arbitrary text there.
    id = ReadWord(root + "/sys/devices/virtual/dmi/id/board_asset_tag");
    if (!absl::StartsWith(id, "i-")) return "";
  }
  return ValidateMachineLabel(kInstanceIdLabel, id).ok() ? id : "";
}

}  // namespace uc::join
