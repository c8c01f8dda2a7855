#include "machine/cluster/join/join_flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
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

constexpr char kDescription[] =
    "Joins this host to a cluster, with a token from `uc machine token`. The token may be the\n"
    "only argument, but is best kept out of the arguments: give --token-file, set\n"
    "UC_JOIN_TOKEN, or pipe it in.";

using ValueParser = std::function<absl::Status(const std::string& value)>;

absl::Status SetLabel(const std::string& key, const std::string& value,
                      v1::MachineOptions& machine) {
  UC_RETURN_IF_ERROR(ValidateMachineLabel(key, value));
  if (machine.labels().contains(key) && machine.labels().at(key) != value)
    return absl::InvalidArgumentError(absl::StrCat("the label ", key, " is given two values"));
  (*machine.mutable_labels())[key] = value;
  return absl::OkStatus();
}

// Adds a flag that takes one value, and may be repeated. `parse` gets each value in turn.
CLI::Option* AddFlag(CLI::App& app, const std::string& names, const std::string& value_name,
                     const std::string& help, const ValueParser& parse) {
  const auto check = [parse](const std::string& value) -> std::string {
    // A missing value typically comes from a shell variable that is not set.
    if (value.empty() || value.starts_with("--")) return "the value is missing";
    if (ValidUtf8(value) != value) return "not valid UTF-8";
    return std::string(parse(value).message());
  };
  return app.add_option(names)->description(help)->type_name(value_name)->take_all()->check(check);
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

void DefineFlags(CLI::App& app, JoinFlags& flags) {
  v1::MachineOptions& machine = flags.machine;
  app.name("ucd join")->allow_extras()->description(kDescription);
  AddFlag(app, "--token", "TOKEN", "", TextFlag(flags.token))->group("");
  AddFlag(app, "--token-file", "FILE",
          "read the token from this file, or with - from standard input",
          TextFlag(flags.token_file));
  AddFlag(app, "--address", "HOST[:PORT]", "where to ask, in place of the token's addresses",
          [&](const std::string& value) -> absl::Status {
            UC_ASSIGN_OR_RETURN(flags.addresses.emplace_back(), JoinAddress::Parse(value));
            return absl::OkStatus();
          })
      ->delimiter(',');
  AddFlag(app, "--timeout", "DURATION", "how long to keep trying (default 10m)",
          [&](const std::string& value) {
            absl::Duration& timeout = flags.timeout.emplace();
            return absl::ParseDuration(value, &timeout) && timeout > absl::ZeroDuration()
                       ? absl::OkStatus()
                       : absl::InvalidArgumentError("must be a time such as 90s or 1h");
          });
  AddFlag(app, "-n,--name", "NAME", "default: the host's name, with a number if that is taken",
          [&](const std::string& value) {
            machine.set_name(value);
            return ValidateMachineName(value);
          });
  AddFlag(app, "--label", "KEY=VALUE", "a label, for placement", [&](const std::string& value) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(value, absl::MaxSplits('=', 1));
    return SetLabel(parts.first, parts.second, machine);
  });
  app.add_flag_callback(
         "--spot", [&] { machine.set_spot(true); }, "the machine may be taken away at short notice")
      ->disable_flag_override();
  AddFlag(app, "--instance-id", "ID", "the label instance-id (default: from cloud-init or DMI)",
          [&](const std::string& value) { return SetLabel(kInstanceIdLabel, value, machine); });
  AddFlag(app, "--public-ip", "auto|none|IP", "the machine's address on the internet",
          TextFlag(*machine.mutable_public_ip()));
  AddFlag(app, "--wg-endpoint", "IP[:PORT]", "where other machines reach this one",
          [&](const std::string& value) {
            machine.add_wireguard_endpoints(value);
            return absl::OkStatus();
          })
      ->delimiter(',');
  AddFlag(app, "--wg-port", "N", "WireGuard's UDP port (default 51820)",
          NumberFlag([&](uint32_t port) { machine.set_wireguard_port(port); }));
  AddFlag(app, "--wg-mtu", "N", "the mesh's MTU",
          NumberFlag([&](uint32_t mtu) { machine.set_wireguard_mtu(mtu); }));
  app.add_flag_callback(
         "--no-ingress,--no-caddy", [&] { machine.set_no_ingress(true); }, "serve no HTTP ingress")
      ->disable_flag_override();
}

std::string ReadWord(const std::string& path) {
  constexpr size_t kMaxBytes = 4096;
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, kMaxBytes).value_or("")));
}

}  // namespace

absl::StatusOr<JoinFlags> ParseJoinFlags(const std::vector<std::string>& words) {
  JoinFlags flags;
  CLI::App app;
  DefineFlags(app, flags);
  // After an empty `--flag=`, CLI11 would take the next word as the value, and that may be the
  // token.
  for (const std::string& word : words) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      return absl::InvalidArgumentError(word.substr(0, word.size() - 1) + ": the value is missing");
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return JoinFlags{.help = app.help()};
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  // CLI11's own error for a word that it does not expect would repeat the word in full.
  for (const std::string& word : app.remaining()) {
    if (word == "-") {
      flags.token_file = word;
    } else if (word.starts_with("-")) {
      return absl::InvalidArgumentError(
          "unknown flag " + QuoteInput(word.substr(0, std::min<size_t>(word.find('='), 20))));
    } else if (word.empty() || !std::exchange(flags.token, word).empty()) {
      return absl::InvalidArgumentError("the only argument is the token, and it is not empty");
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
