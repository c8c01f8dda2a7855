#include "machine/ingress/handover/handover.h"

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/http/http.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/process_handle.h"
#include "machine/ingress/handover/visitors.h"
#include "machine/network/dns/released_caddy.h"

namespace uc::handover {
namespace {

using Json = nlohmann::json;

// Caddy keeps an answer for 100 ms. After this time, each busy connection waits for a new answer.
constexpr absl::Duration kSettlingTime = absl::Milliseconds(400);
// Caddy's resolver gives up after five seconds.
constexpr absl::Duration kLongestPause = absl::Seconds(4);
constexpr absl::Duration kLastRequestsTimeout = absl::Minutes(10);
constexpr absl::Duration kPollInterval = absl::Milliseconds(500);

std::string FilesIn(const std::string& folder) {
  return absl::StrCat(folder, "/", dns::kReleasedCaddyProcess);
}

absl::StatusOr<std::string> CallAdmin(const process::Folders& folders, const std::string& path,
                                      const std::string& body = "") {
  UC_ASSIGN_OR_RETURN(const HttpResponse response,
                      SendHttp({.method = body.empty() ? "GET" : "POST",
                                .url = "http://localhost" + path,
                                .unix_socket = FilesIn(folders.run) + "/admin.sock",
                                .headers = {"Content-Type: application/json"},
                                .body = body}));
  if (!response.ok()) return absl::FailedPreconditionError(response.body);
  return response.body;
}

struct ClosingConfig {
  // Only the loopback listeners remain, which the last requests may need for a redirect or for
  // gRPC.
  std::string json;
  std::vector<std::string> closed_ports;
};

absl::StatusOr<ClosingConfig> WithoutSites(const std::string& running) {
  try {
    const Json old = Json::parse(running);
    Json config = {{"admin", old.at("admin")}, {"storage", old.at("storage")}};
    std::vector<std::string> ports;
    for (const auto& server : old.at("apps").at("http").at("servers").items()) {
      if (absl::string_view port = server.key(); absl::ConsumePrefix(&port, "port-")) {
        ports.emplace_back(port);
      } else {
        config["apps"]["http"]["servers"][server.key()] = server.value();
      }
    }
    return ClosingConfig{config.dump(), std::move(ports)};
  } catch (const Json::exception& error) {
    return absl::InternalError(error.what());
  }
}

// The kernel gives new IPv4 connections to HAProxy, but IPv6 ones to Caddy for as long as it
// listens, and resets those that are half open when it stops. So their first packets are dropped
// for a moment, and HAProxy gets them when they are sent again. The rule expires even if ucd dies.
absl::Status DelayIpv6Connections(const std::vector<std::string>& ports) {
  std::string script = "add table ip6 uc-handover\ndelete table ip6 uc-handover\n";
  if (!ports.empty()) {
    absl::SubstituteAndAppend(&script, R"(table ip6 uc-handover {
  set ports { type inet_service; timeout $0; elements = { $1 }; }
  chain input {
    type filter hook input priority -10
    tcp dport @ports tcp flags & (syn | ack) == syn drop
  }
}
)",
                              absl::FormatDuration(kLongestPause), absl::StrJoin(ports, ", "));
  }
  return RunChecked({"nft", "-f", "-"}, {.input = script}).status();
}

// When Caddy closes a port, it closes the idle connections, and a request that is already on its
// way over one of them fails. But it answers a request that it has begun with "Connection: close".
// So the port is closed while every busy connection is inside a request, waiting for a lookup.
//
// A new configuration closes the ports, rather than a signal, after which Caddy would give slow
// requests only five seconds.
absl::Status ClosePorts(const process::Folders& folders, dns::Server& dns,
                        const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const std::string running, CallAdmin(folders, "/config/"));
  UC_ASSIGN_OR_RETURN(const ClosingConfig config, WithoutSites(running));
  LogIfError("delaying IPv6 connections", DelayIpv6Connections(config.closed_ports));
  if (config.closed_ports.empty()) return absl::OkStatus();
  dns.PauseIngressLookups(kLongestPause);
  const absl::Cleanup resume = [&] {
    dns.PauseIngressLookups(absl::ZeroDuration());
    LogIfError("admitting IPv6 connections", DelayIpv6Connections({}));
  };
  if (!cancellation.Sleep(kSettlingTime)) return absl::OkStatus();
  return CallAdmin(folders, "/load", config.json).status();
}

void AwaitLastRequests(pid_t caddy, const Cancellation& cancellation) {
  const absl::Time deadline = absl::Now() + kLastRequestsTimeout;
  while (HasVisitors(caddy) && absl::Now() < deadline && cancellation.Sleep(kPollInterval)) {
  }
}

}  // namespace

bool IsPending(const process::Folders& folders) {
  return process::ManagedProcess::IsRunning(dns::kReleasedCaddyProcess, folders.run);
}

absl::Status Finish(const process::Folders& folders, dns::Server& dns,
                    const Cancellation& cancellation) {
  if (const auto caddy = process::ProcessHandle::Find(FilesIn(folders.run) + ".pid")) {
    LogInfo("HAProxy takes over the ports of the Caddy from before the upgrade");
    // A Caddy that does not respond serves nobody, so there is nothing to wait for.
    const absl::Status closed = ClosePorts(folders, dns, cancellation);
    LogIfError("closing Caddy's ports", closed);
    if (closed.ok()) AwaitLastRequests(caddy->pid(), cancellation);
    if (cancellation.cancelled()) return absl::CancelledError("the hand-over was interrupted");
  }
  return Remove(folders);
}

absl::Status Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(dns::kReleasedCaddyProcess, folders.run));
  for (const std::string& path : {FilesIn(folders.run), FilesIn(folders.data),
                                  FilesIn(folders.log) + ".log", FilesIn(folders.log) + ".log.1"}) {
    UC_RETURN_IF_ERROR(RemoveAll(path));
  }
  return absl::OkStatus();
}

}  // namespace uc::handover
