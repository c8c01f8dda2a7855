// A fixture that runs a real Caddy and the real DnsServer in a sandbox. UC_CADDY chooses the Caddy
// under test.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/http/http.h"
#include "base/subprocess.h"
#include "machine/host/tls/site_certificates.h"
#include "machine/ingress/proxy/ingress.h"
#include "machine/network/dns/server.h"
#include "tests/machine/host/process/fakes/sandbox.h"
#include "tests/machine/ingress/proxy/web_server.h"

namespace uc::testing {

inline constexpr Ipv4Address kMachine = {0x0ad20001};

inline routes::Backend Replica(uint32_t number) { return {{kMachine.bits + number}, 8080}; }
inline routes::RoutingTable::Site Http(const std::string& hostname) {
  return {false, 80, hostname};
}

class IngressTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("caddy").ok() && FindProgram("curl").ok(), "needs caddy and curl");
    host_ = std::make_unique<Sandbox>();
    ASSERT_OK(host_->Shell("ip address add 10.210.0.1/24 dev lo"));  // All of the subnet is local.
    routes_.sites[Http("app.test")] = {Replica(1)};
    first_ = Serve(1);
    ASSERT_OK(StartDaemon());
  }

  void TearDown() override {
    if (!host_) return;
    StopDaemon();
    first_.reset();
    EXPECT_OK(host_->Run([&] { return proxy::Ingress::Remove(host_->folders()); }));
    EXPECT_OK(host_->Run([&] { return dns::Server::Remove(host_->folders()); }));
  }

  absl::Status StartDaemon() {
    return host_->Run([&]() -> absl::Status {
      const auto routes = std::make_shared<routes::RoutingTable>(routes_);
      UC_ASSIGN_OR_RETURN(dns_, dns::Server::Start({host_->folders(), kMachine, "id", routes}));
      UC_ASSIGN_OR_RETURN(ingress_, proxy::Ingress::Start({host_->folders(), kMachine, routes}));
      return absl::OkStatus();
    });
  }

  void StopDaemon() {
    ingress_.reset();
    dns_.reset();
  }

  absl::Status Publish(const std::vector<Ipv4Address>& retired = {},
                       absl::Duration timeout = absl::Minutes(1)) {
    return host_->Run([&] {
      dns_->SetRoutes(std::make_shared<routes::RoutingTable>(routes_));
      UC_RETURN_IF_ERROR(ingress_->SetRoutes(routes_));
      return ingress_->AwaitDrain(retired, absl::Now() + timeout);
    });
  }

  std::unique_ptr<WebServer> Serve(uint32_t number) {
    return host_->Run(
        [&] { return std::make_unique<WebServer>(Replica(number), absl::StrCat("r", number)); });
  }

  // Returns "STATUS BODY", or the location of a redirect. A request with a body is a POST.
  std::string Fetch(const std::string& host, const std::string& rest_of_url = "/",
                    const std::string& body = "") {
    absl::StatusOr<HttpResponse> response = host_->Run([&] {
      return SendHttp({.method = body.empty() ? "GET" : "POST",
                       .url = "http://127.0.0.1" + rest_of_url,
                       .headers = {"Host: " + host},
                       .body = body});
    });
    if (!response.ok()) return response.status().ToString();
    return absl::StrCat(response->status, " ", response->body, response->headers["location"]);
  }

  absl::StatusOr<std::string> FetchSecurely(const std::string& host,
                                            const std::string& flags = "") {
    UC_RETURN_IF_ERROR(WriteFileAtomically(host_->folders().data + "/root.pem", root_.chain));
    return host_->Shell(absl::StrCat("curl -sS --noproxy '*' --cacert ", host_->folders().data,
                                     "/root.pem --resolve ", host, ":443:127.0.0.1 https://", host,
                                     " ", flags));
  }

  absl::Status Put(const std::string& folder, const std::string& name, const std::string& content) {
    return host_->Run([&] {
      UC_RETURN_IF_ERROR(MakeFolders(folder));
      return WriteFileAtomically(absl::StrCat(folder, "/", name), content);
    });
  }

  absl::Status Certify(const std::string& hostname) {
    UC_ASSIGN_OR_RETURN(const tls::ChainAndKey site,
                        tls::IssueSiteCertificate(root_, hostname, absl::Now()));
    return Put(proxy::CertificateFolder(host_->folders()), hostname, site.chain + site.key);
  }

  // Sends GET and POST requests to app.test until the result is destroyed. No request may fail.
  std::unique_ptr<TaskGroup> StartLoad() {
    auto load = std::make_unique<TaskGroup>();
    for (const char* body : {"", "", "posted"}) {
      load->Run([this, body](const Cancellation& stopping) {
        while (stopping.Sleep(absl::Milliseconds(5))) {
          ASSERT_THAT(Fetch("app.test", "/", body), ::testing::StartsWith("200 r"));
          ++served_;
        }
      });
    }
    return load;
  }

  bool AwaitMoreLoad() {
    return Eventually([this, goal = served_ + 10] { return served_ >= goal; });
  }

  const tls::ChainAndKey root_ = tls::GenerateSiteAuthority("root", absl::Now());
  std::unique_ptr<Sandbox> host_;
  routes::RoutingTable routes_;
  std::unique_ptr<WebServer> first_;
  std::unique_ptr<dns::Server> dns_;
  std::unique_ptr<proxy::Ingress> ingress_;
  std::atomic<int> served_ = 0;
};

}  // namespace uc::testing
