// A fixture that runs a real Caddy and the real DNS server in a sandbox, and sends requests as
// HAProxy does. UC_CADDY chooses the Caddy under test.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/process/process_handle.h"
#include "machine/host/tls/site_certificates.h"
#include "machine/ingress/caddy/caddy_config.h"
#include "machine/ingress/caddy/snippet_server.h"
#include "machine/network/dns/server.h"
#include "tests/machine/host/process/fakes/sandbox.h"
#include "tests/machine/ingress/haproxy/fakes/web_server.h"

namespace uc::testing {

using Snippet = routes::RoutingTable::Snippet;

inline constexpr Ipv4Address kMachine = {0x0ad20001};

inline routes::Backend Replica(uint32_t number) { return {{kMachine.bits + number}, 8080}; }
inline routes::RoutingTable::Site Https(const std::string& hostname) {
  return {true, 443, hostname};
}

// The details of a request, beyond its Host and its path.
struct Visit {
  bool https = false;
  std::string visitor = "203.0.113.7";
  // A request with a body is a POST.
  std::string body;
  std::vector<std::string> headers;
  bool with_secret = true;
};

class SnippetTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("caddy").ok() && FindProgram("curl").ok(), "needs caddy and curl");
    host_ = std::make_unique<Sandbox>();
    ASSERT_OK(host_->Shell("ip address add 10.210.0.1/24 dev lo"));  // All of the subnet is local.
    Route("web", {1});
    first_ = Serve(1);
    ASSERT_OK(StartDaemon());
  }

  void TearDown() override {
    if (!host_) return;
    StopDaemon();
    first_.reset();
    EXPECT_OK(host_->Run([&] { return caddy::SnippetServer::Remove(host_->folders()); }));
    EXPECT_OK(host_->Run([&] { return dns::Server::Remove(host_->folders()); }));
  }

  absl::Status StartDaemon() {
    return host_->Run([&]() -> absl::Status {
      const auto routes = std::make_shared<routes::RoutingTable>(routes_);
      UC_ASSIGN_OR_RETURN(dns_, dns::Server::Start({host_->folders(), kMachine, "id", routes}));
      UC_ASSIGN_OR_RETURN(server_, caddy::SnippetServer::Open(host_->folders(), kMachine));
      return server_->SetRoutes(routes_);
    });
  }

  void StopDaemon() {
    server_.reset();
    dns_.reset();
  }

  absl::Status Publish(const std::vector<Ipv4Address>& retired = {},
                       absl::Duration timeout = absl::Minutes(1)) {
    return host_->Run([&] {
      dns_->SetRoutes(std::make_shared<routes::RoutingTable>(routes_));
      UC_RETURN_IF_ERROR(server_->SetRoutes(routes_));
      return server_->AwaitDrain(retired, absl::Now() + timeout);
    });
  }

  // Makes `text` the only snippet, that of the service web.shop.
  absl::Status Deploy(const std::string& text) {
    routes_.snippets = {{"shop", "web", text}};
    return Publish();
  }

  void Route(const std::string& service, const std::vector<uint32_t>& replicas) {
    std::vector<routes::RoutingTable::Member> members;
    for (const uint32_t number : replicas) members.push_back({Replica(number).address});
    routes_.names["shop"][service] = members;
  }

  std::unique_ptr<WebServer> Serve(uint32_t number) {
    return host_->Run(
        [&] { return std::make_unique<WebServer>(Replica(number), absl::StrCat("r", number)); });
  }

  // Returns "STATUS BODY". The status is 000 if there is no response.
  std::string Fetch(const std::string& host, const std::string& path = "/", Visit visit = {}) {
    const routes::Backend listener = caddy::ListenerFor(visit.https ? 443 : 80);
    std::vector<std::string> argv = {"curl", "-sk", "--noproxy", "*", "-w", "%{http_code}"};
    argv.push_back(absl::StrCat(visit.https ? "https://" : "http://", listener.address.ToString(),
                                ":", listener.port, path));
    if (!visit.body.empty()) argv.insert(argv.end(), {"-d", visit.body});
    visit.headers.insert(visit.headers.end(),
                         {"Host: " + host, "X-Forwarded-For: " + visit.visitor});
    if (visit.with_secret) visit.headers.push_back("X-Uc-Secret: " + server_->Secret());
    for (const std::string& header : visit.headers) argv.insert(argv.end(), {"-H", header});
    const std::string out = host_->Run([&] { return RunProgram(argv); }).value().out;
    return absl::StrCat(out.substr(out.size() - 3), " ", out.substr(0, out.size() - 3));
  }

  // Checks the snippet, and returns each site as "https://HOST:PORT>CONTAINER_PORT", or the error.
  std::string Check(const Snippet& snippet) {
    const auto checked = host_->Run([&] { return server_->CheckSnippets({snippet}); });
    if (!checked.ok()) return checked.status().ToString();
    return absl::StrJoin(checked->front(), " ", [](std::string* out, const auto& entry) {
      const auto& [site, port] = entry;
      absl::StrAppend(out, site.https ? "https://" : "http://", site.hostname, ":", site.port, ">",
                      port);
    });
  }

  absl::Status StatusOf(const std::string& project, const std::string& service) {
    return host_->Run([&] { return server_->SnippetStatus(project, service); });
  }

  std::map<routes::RoutingTable::Site, caddy::SnippetServer::ServedSite> Sites() {
    return host_->Run([&] { return server_->Sites(); });
  }

  std::optional<process::ProcessHandle> Caddy() {
    return host_->Run([] { return process::ProcessHandle::Find("/run/uc/caddy-snippets.pid"); });
  }

  // Returns a stamp of the configuration's file, which changes with each load.
  std::string Loads() {
    return host_->Shell("stat -c %i.%y /run/uc/caddy-snippets/config.json").value();
  }

  std::string Log() { return host_->Shell("cat " + host_->folders().log + "/caddy.log").value(); }

  absl::Status Put(const std::string& path, const std::string& content) {
    return host_->Run([&] { return WriteFileAtomically(path, content); });
  }

  tls::ChainAndKey Issue(const std::string& hostname) {
    return tls::IssueSiteCertificate(root_, hostname, absl::Now()).value();
  }

  const tls::ChainAndKey root_ = tls::GenerateSiteAuthority("root", absl::Now());
  std::unique_ptr<Sandbox> host_;
  routes::RoutingTable routes_;
  std::unique_ptr<WebServer> first_;
  std::unique_ptr<dns::Server> dns_;
  std::unique_ptr<caddy::SnippetServer> server_;
};

}  // namespace uc::testing
