// `uc proxy` forwards a local port to a service until it is interrupted.
#include "client/proxy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ServiceProxyFlags {
  std::string target;
  // RunServiceProxy adds the selector and the callbacks.
  ProxyOptions options;
};

// Parses [[ADDRESS:]LOCAL:]REMOTE.
absl::Status ParseProxyPorts(const std::string& text, ProxyOptions& options) {
  absl::string_view rest = text;
  bool more = true;
  const auto take_port = [&]() -> std::optional<uint16_t> {
    const size_t colon = rest.rfind(':');
    more = colon != absl::string_view::npos;
    const absl::string_view digits = rest.substr(more ? colon + 1 : 0);
    rest = rest.substr(0, more ? colon : 0);
    uint32_t port = 0;
    if (!std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &port) ||
        port > UINT16_MAX) {
      return std::nullopt;
    }
    return port;
  };
  options.port = take_port().value_or(0);
  const bool has_local = more;
  if (has_local) options.local_port = take_port();
  if (options.port == 0 || (has_local && !options.local_port)) {
    return absl::InvalidArgumentError(
        QuoteInput(text) + " is not [[ADDRESS:]LOCAL:]REMOTE, with ports from 1 to 65535");
  }
  if (absl::ConsumePrefix(&rest, "[")) absl::ConsumeSuffix(&rest, "]");
  if (more && rest != "localhost") options.local_address = std::string(rest);
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> RunServiceProxy(Session& session, const ServiceProxyFlags& flags) {
  UC_ASSIGN_OR_RETURN(const ReplicaFinder finder, ReplicaFinder::Connect(session, {flags.target}));
  ProxyOptions options = flags.options;
  UC_ASSIGN_OR_RETURN(options.selector, finder.Select(flags.target));
  const std::string host = options.local_address;
  options.on_listening = [&](uint16_t port) {
    const std::string address =
        absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
    if (!host.starts_with("127.") && host != "::1")
      session.Warn("whoever can reach " + address + " can reach the service");
    const Json json = {{"address", host},
                       {"port", port},
                       {"project", options.selector.project()},
                       {"service", options.selector.service()},
                       {"remote_port", options.port}};
    session.Print(json, absl::StrCat("Forwarding ", address, " to port ", options.port, " of ",
                                     Printable(flags.target), ".\n"));
  };
  options.on_replica = [&](const ReplicaEntry& entry) {
    session.err() << Printable(absl::StrCat("Connections go to ", ReplicaOnMachine(entry),
                                            ", of revision ", entry.replica().revision(), "."))
                  << "\n";
  };
  options.on_failure = [&](const absl::Status& failure) {
    session.Warn(absl::StrCat("a connection failed: ", failure.message()));
  };
  const absl::Status ended = RunProxy(session.client(), options, session.cancellation());
  if (!absl::IsCancelled(ended)) return ended;
  return kDone;
}

}  // namespace

void DeclareServiceProxy(Syntax parent) {
  auto [command, flags] =
      parent.Command("proxy", "Forward a local port to a service", RunServiceProxy);
  command.Examples({"uc proxy db 5432", "uc proxy web/2 8000:8080"});
  command.Name("SERVICE", "", flags.target, "NAME[.PROJECT][/CONTAINER]").Required();
  ProxyOptions& options = flags.options;
  command
      .Value("PORTS", "",
             "[[ADDRESS:]LOCAL:]REMOTE; by default on 127.0.0.1, at the same port if free",
             [&options](const std::string& text) { return ParseProxyPorts(text, options); })
      .Required();
  command.Format();
}

}  // namespace uc::cli
