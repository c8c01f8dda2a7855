// No request fails, whatever happens to the replicas, to HAProxy or to the daemon.
#include <csignal>

#include "base/sockets.h"
#include "machine/host/process/process_handle.h"
#include "machine/host/process/sockets.h"
#include "tests/machine/ingress/haproxy/haproxy_fixture.h"

namespace uc::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Sends a request for app.test on a connection that stays open, and returns the response.
std::string AskOn(const Fd& connection) {
  EXPECT_OK(SendAll(connection, "GET / HTTP/1.1\r\nHost: app.test\r\n\r\n"));
  std::string response(4096, '\0');
  response.resize(
      std::max<ssize_t>(recv(connection.get(), response.data(), response.size(), 0), 0));
  return response;
}

TEST_F(HaproxyTest, NoRequestFailsWhileReplicasAndSitesChange) {
  std::unique_ptr<WebServer> current = std::move(first_);
  const auto load = StartLoad();
  for (uint32_t number = 2; number <= 24; ++number) {
    const std::string hostname = absl::StrCat("new", number, ".test");
    std::unique_ptr<WebServer> next = Serve(number);
    app().servers = desired_.pools[hostname].servers = {Replica(number)};
    desired_.routes[Https(hostname)] = desired_.routes[Http(hostname)] = {hostname};
    Certify(hostname);
    EXPECT_OK(Publish({Replica(number - 1).address}));
    current = std::move(next);
    EXPECT_EQ(Fetch(hostname), absl::StrCat("200 r", number));
    EXPECT_TRUE(AwaitMoreLoad());
  }
  // The spare backends run out once.
  EXPECT_EQ(Reloads(), 1);
}

TEST_F(HaproxyTest, NoRequestFailsWhileTheDaemonRestartsOrIsGone) {
  desired_.frontends.ports[8000] = false;
  ASSERT_OK(Publish());
  const auto load = StartLoad();
  for (int round = 0; round < 3; ++round) {
    haproxy_.reset();
    EXPECT_TRUE(AwaitMoreLoad());
    ASSERT_OK(StartDaemon());
    EXPECT_TRUE(AwaitMoreLoad());
  }
  EXPECT_OK(host_->Run([&] { return haproxy_->Health(); }));
  EXPECT_TRUE(haproxy_->Listens(8000));
}

TEST_F(HaproxyTest, AConnectionFromBeforeAReloadFollowsTheNewRoutes) {
  const Fd kept = host_->Run([] {
    return process::Connect(process::SocketAddress({0x7f000001}, 80), SOCK_STREAM).value();
  });
  EXPECT_THAT(AskOn(kept), EndsWith("r1"));
  const auto second = Serve(2);
  desired_.pools["moved"] = {.settings = {{.headers = {{"X-New", "yes"}}}},
                             .servers = {Replica(2)}};
  desired_.routes[Http("app.test")] = {"moved"};
  ASSERT_OK(Publish());
  ASSERT_EQ(Reloads(), 1);
  EXPECT_THAT(AskOn(kept), ::testing::AllOf(HasSubstr("x-new: yes"), EndsWith("r2")));
}

TEST_F(HaproxyTest, DeadReplicasCostNoRequestOfAnySize) {
  // Replicas 2 and 4 refuse connections, and replica 3 is silent.
  ASSERT_OK(host_->Shell(R"(nft 'add table t; add chain t c { type filter hook input priority 0; }
                                 add rule t c ip daddr 10.210.0.4 drop')"));
  app().servers = {Replica(1), Replica(2), Replica(3), Replica(4)};
  ASSERT_OK(Publish());
  const std::string body(3'000'000, 'x');
  TaskGroup visitors;
  for (int i = 0; i < 4; ++i) {
    visitors.Run([&](const Cancellation&) {
      EXPECT_EQ(Fetch("app.test"), "200 r1");
      EXPECT_TRUE(Fetch("app.test", "/", body) == "200 r1" + body);
    });
  }
  visitors.Wait();
}

TEST_F(HaproxyTest, ARequestThatReachedAReplicaIsSentAgainOnceAndOnlyIfThatIsSafe) {
  const auto second = Serve(2);
  const auto third = Serve(3);
  app().servers = {Replica(1), Replica(2), Replica(3)};
  ASSERT_OK(Publish());
  const auto crashes = [&] { return first_->crashes() + second->crashes() + third->crashes(); };
  EXPECT_THAT(Fetch("app.test", "/crash", "posted"), StartsWith("502 "));
  EXPECT_EQ(crashes(), 1);
  EXPECT_THAT(Fetch("app.test", "/crash"), StartsWith("502 "));
  EXPECT_EQ(crashes(), 3);
}

TEST_F(HaproxyTest, AConnectionToANewReplicaIsKeptWhileItIsBusyAndClosedWhenItIsIdle) {
  const auto second = Serve(2);
  app().servers = {Replica(2)};
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("'app.test/[1-100]'"), EndsWith("r2r2"));
  EXPECT_LT(second->accepted(), 50);
  EXPECT_OK(host_->Shell("sleep 2; ! ss -Htn state established dst 10.210.0.3:8080 | grep ."));
}

TEST_F(HaproxyTest, RequestsAreHeldUntilAReplicaIsReadyEvenAcrossAReloadAndAMove) {
  app().servers = {};
  app().hold = absl::Minutes(1);
  ASSERT_OK(Publish({Replica(1).address}));
  TaskGroup visitors;
  const std::string body(1'000'000, 'x');
  visitors.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("app.test"), "200 r2"); });
  visitors.Run(
      [&](const Cancellation&) { EXPECT_TRUE(Fetch("app.test", "/", body) == "200 r2" + body); });
  ASSERT_TRUE(AwaitOpenRequests(2));
  policy().sticky = true;
  ASSERT_OK(Publish());
  const auto second = Serve(2);
  app().hold = absl::ZeroDuration();
  desired_.pools["moved"].servers = {Replica(2)};
  desired_.routes[Http("app.test")] = {"moved"};
  ASSERT_OK(Publish());
  visitors.Wait();
}

TEST_F(HaproxyTest, AHeldRequestDoesNotPassAGuardThatWasAddedMeanwhile) {
  const auto hold_and_then = [&](const std::vector<std::string>& allow) {
    app().servers = {};
    app().hold = absl::Minutes(1);
    EXPECT_OK(Publish());
    std::string answer;
    TaskGroup visitor;
    visitor.Run([&](const Cancellation&) { answer = Fetch("app.test"); });
    EXPECT_TRUE(AwaitOpenRequests(1));
    app().servers = {Replica(1)};
    policy().allow = allow;
    EXPECT_OK(Publish());
    visitor.Wait();
    return answer;
  };
  EXPECT_THAT(hold_and_then({"192.0.2.1"}), StartsWith("503 "));
  policy().allow = {"127.0.0.1"};
  EXPECT_EQ(hold_and_then({"127.0.0.1"}), "200 r1");
}

TEST_F(HaproxyTest, NoMoreThanAThousandRequestsAreHeld) {
  app().servers = {};
  app().hold = absl::Minutes(1);
  ASSERT_OK(Publish());
  const absl::StatusOr<Child> crowd = host_->Run([] {
    return Child::Spawn({.argv = {"python3", "-c", R"(import socket, time
held = [socket.create_connection(("127.0.0.1", 80)) for _ in range(1000)]
for one in held: one.sendall(b"GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
time.sleep(60))"}});
  });
  ASSERT_TRUE(AwaitOpenRequests(1000));
  EXPECT_TRUE(
      Eventually([&] { return Curl("-m 1 app.test") == "This site has no ready replica.\n"; }));
}

TEST_F(HaproxyTest, AwaitDrainWaitsForRequestsInFlightEvenInAnOldWorker) {
  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("app.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();
  app().servers = {};
  EXPECT_OK(Publish({Replica(2).address}));
  const auto in_flight =
      StatusIs(absl::StatusCode::kDeadlineExceeded, "10.210.0.2 are still in flight");
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()), in_flight);
  haproxy_.reset();
  ASSERT_OK(StartDaemon());
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()), in_flight);
  first_->Release();
  EXPECT_OK(Publish({Replica(1).address}));
}

TEST_F(HaproxyTest, TrafficIsCountedAcrossReloads) {
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  EXPECT_THAT(Fetch("app.test", "/crash"), StartsWith("502"));
  policy().allow = {"192.0.2.1"};
  ASSERT_OK(Publish());
  EXPECT_THAT(Fetch("app.test"), StartsWith("403"));
  const std::map<uint32_t, uint64_t> expected = {{1, 0}, {2, 1}, {3, 0}, {4, 1}, {5, 1}};
  EXPECT_EQ(host_->Run([&] {
    return haproxy_->ReadTraffic()[{"shop", "app"}].responses;
  }),
            expected);
}

TEST_F(HaproxyTest, ARejectedConfigurationKeepsNoOtherSiteFromChanging) {
  desired_.pools["bad"].settings.policy.allow = {"nonsense/99"};
  const auto second = Serve(2);
  app().servers = {Replica(2)};
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kInvalidArgument, "HAProxy rejects"));
  EXPECT_EQ(Fetch("app.test"), "200 r2");
  EXPECT_OK(host_->Shell("haproxy -c -f /run/uc/haproxy/haproxy.cfg"));
  EXPECT_OK(haproxy_->ServiceStatus({"shop", "app"}));

  // A guard that cannot be put in force closes its site, and fails the service's deploy.
  policy().allow = {"192.0.2.1"};
  EXPECT_FALSE(Publish().ok());
  EXPECT_THAT(Fetch("app.test"), StartsWith("503 "));
  EXPECT_FALSE(haproxy_->ServiceStatus({"shop", "app"}).ok());
  desired_.pools.erase("bad");
  EXPECT_OK(Publish());
  EXPECT_THAT(Fetch("app.test"), StartsWith("403 "));
}

TEST_F(HaproxyTest, ASitesPortIsOpenedOnceItIsFreeAndAllOutlastsACrash) {
  Fd other = host_->Run([] {
    // The port is taken only on IPv6, if this host has that.
    auto listener =
        process::Listen(process::SocketAddress::Parse("::1", 8000).value(), SOCK_STREAM);
    if (!listener.ok()) listener = process::Listen(process::SocketAddress({}, 8000), SOCK_STREAM);
    return std::move(listener).value();
  });
  for (const uint16_t port : {8000, 8001}) {
    desired_.frontends.ports[port] = false;
    desired_.routes[{{false, port, "app.test"}}] = {"app"};
  }
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kFailedPrecondition, "port 8000 is taken"));
  EXPECT_EQ(Fetch("app.test:8001", ":8001/"), "200 r1");
  EXPECT_FALSE(haproxy_->Listens(8000));
  other.Reset();
  EXPECT_TRUE(Eventually([&] { return Fetch("app.test:8000", ":8000/") == "200 r1"; }));

  const auto second = Serve(2);
  app().servers = {Replica(2)};
  ASSERT_OK(Publish());
  const auto master =
      host_->Run([] { return process::ProcessHandle::Find("/run/uc/haproxy.pid"); });
  if (!master) FAIL() << "HAProxy does not run";
  master->Signal(SIGKILL);
  ASSERT_TRUE(master->AwaitExit(absl::Minutes(1)));
  EXPECT_TRUE(Eventually([&] { return Fetch("app.test", ":8000/") == "200 r2"; }));
  EXPECT_TRUE(Eventually([&] { return Publish().ok() && haproxy_->Listens(8000); }));
}

TEST_F(HaproxyTest, ATakenStandardPortIsNamedInTheError) {
  haproxy_.reset();
  ASSERT_OK(host_->Run([&] { return haproxy::Haproxy::Remove(host_->folders()); }));
  const Fd other = host_->Run(
      [] { return process::Listen(process::SocketAddress({}, 443), SOCK_STREAM).value(); });
  EXPECT_THAT(StartDaemon(),
              StatusIs(absl::StatusCode::kFailedPrecondition, "TCP port 443 is taken"));
}

TEST_F(HaproxyTest, TheWorkerIsNotRootAndItsSocketsAreClosedToOthers) {
  const pid_t worker = host_->Run(
      [] { return haproxy::RuntimeApi("/run/uc/haproxy").ListProcesses().value().worker; });
  EXPECT_EQ(host_->Shell(absl::StrCat("ps -o user= -p ", worker)).value_or(""), "haproxy\n");
  EXPECT_THAT(host_->Shell("setpriv --reuid 65534 --regid 65534 --clear-groups ls /run/uc/haproxy"),
              StatusIs(absl::StatusCode::kUnknown, "Permission denied"));
}

}  // namespace
}  // namespace uc::testing
