// A fixture that runs a real HAProxy in a sandbox. UC_HAPROXY chooses the HAProxy under test.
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
#include "machine/ingress/haproxy/haproxy.h"
#include "tests/machine/host/process/fakes/sandbox.h"
#include "tests/machine/ingress/haproxy/fakes/web_server.h"

namespace uc::testing {

inline routes::Backend Replica(uint32_t number) { return {{0x0ad20001 + number}, 8080}; }

inline routes::RoutingTable::Route Http(const std::string& hostname, const std::string& path = "") {
  return {{false, 80, hostname}, path};
}

inline routes::RoutingTable::Route Https(const std::string& hostname) {
  return {{true, 443, hostname}};
}

// At first, app.test leads to the pool "app", whose one server is the replica r1.
class HaproxyTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("haproxy").ok() && FindProgram("curl").ok(),
                    "needs haproxy and curl");
    host_ = std::make_unique<Sandbox>();
    ASSERT_OK(host_->Shell("ip address add 10.210.0.1/24 dev lo"));  // All of the subnet is local.
    app() = {.project = "shop", .service = "app", .servers = {Replica(1)}};
    desired_.routes[Http("app.test")] = {"app"};
    first_ = Serve(1);
    ASSERT_OK(StartDaemon());
  }

  void TearDown() override {
    if (!host_) return;
    haproxy_.reset();
    first_.reset();
    EXPECT_OK(host_->Run([&] { return haproxy::Haproxy::Remove(host_->folders()); }));
    if (HasFailure()) std::cerr << ReadFile(host_->folders().log + "/haproxy.log").value_or("");
  }

  haproxy::Pool& app() { return desired_.pools["app"]; }
  routes::HttpPolicy& policy() { return app().settings.policy; }

  absl::Status StartDaemon() {
    return host_->Run([&]() -> absl::Status {
      UC_ASSIGN_OR_RETURN(haproxy_, haproxy::Haproxy::Start({host_->folders()}, desired_));
      return absl::OkStatus();
    });
  }

  absl::Status Publish(const std::vector<Ipv4Address>& retired = {},
                       absl::Duration timeout = absl::Minutes(1)) {
    return host_->Run([&] {
      UC_RETURN_IF_ERROR(haproxy_->Set(desired_));
      return haproxy_->AwaitDrain(retired, absl::Now() + timeout);
    });
  }

  int Reloads() {
    return host_->Run([&] {
      return haproxy::RuntimeApi(host_->folders().run + "/haproxy").ListProcesses().value().reloads;
    });
  }

  std::unique_ptr<WebServer> Serve(uint32_t number) {
    return host_->Run(
        [&] { return std::make_unique<WebServer>(Replica(number), absl::StrCat("r", number)); });
  }

  // Returns "STATUS BODY", and the location of a redirect. A request with a body is a POST.
  std::string Fetch(const std::string& host, const std::string& rest_of_url = "/",
                    const std::string& body = "") {
    absl::StatusOr<HttpResponse> response = host_->Run([&] {
      return SendHttp({.method = body.empty() ? "GET" : "POST",
                       .url = "http://127.0.0.1" + rest_of_url,
                       .headers = {"Host: " + host, "Expect:"},
                       .body = body});
    });
    if (!response.ok()) return response.status().ToString();
    return absl::StrCat(response->status, " ", response->body, response->headers["location"]);
  }

  // Returns what curl prints, or its error. Every hostname leads to HAProxy.
  std::string Curl(const std::string& arguments) {
    const std::string root = host_->scratch().path() + "/root.pem";
    EXPECT_OK(WriteFileAtomically(root, root_.chain));
    const absl::StatusOr<std::string> output = host_->Shell(absl::StrCat(
        "curl -sS --noproxy '*' -m 50 --connect-to ::127.0.0.1: --cacert ", root, " ", arguments));
    return output.ok() ? *output : output.status().ToString();
  }

  void Certify(const std::string& hostname) {
    const tls::ChainAndKey site = tls::IssueSiteCertificate(root_, hostname, absl::Now()).value();
    routes::Certificates certificates = *desired_.certificates;
    certificates.by_hostname[hostname] = absl::StrCat(site.chain, "\n", site.key);
    desired_.certificates = std::make_shared<routes::Certificates>(certificates);
  }

  // Sends GET and POST requests to app.test until the result is destroyed. No request may fail.
  std::unique_ptr<TaskGroup> StartLoad() {
    auto load = std::make_unique<TaskGroup>();
    for (const char* body : {"", "", "posted"}) {
      load->Run([this, body](const Cancellation& stopping) {
        while (stopping.Sleep(absl::Milliseconds(2))) {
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

  // Waits until HAProxy has this many requests open for the service app.
  bool AwaitOpenRequests(uint64_t count) {
    return Eventually([&] {
      return host_->Run([&] { return haproxy_->ReadTraffic()[{"shop", "app"}].open; }) == count;
    });
  }

  const tls::ChainAndKey root_ = tls::GenerateSiteAuthority("root", absl::Now());
  std::unique_ptr<Sandbox> host_;
  haproxy::DesiredState desired_;
  std::unique_ptr<WebServer> first_;
  std::unique_ptr<haproxy::Haproxy> haproxy_;
  std::atomic<int> served_ = 0;
};

}  // namespace uc::testing
