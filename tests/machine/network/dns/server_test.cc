// Runs the real DNS server in a sandbox, and queries it with dig.
#include "machine/network/dns/server.h"

#include <poll.h>
#include <sys/wait.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/process_handle.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/message_channel.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

Ipv4Address Address(const char* text) { return *Ipv4Address::Parse(text); }

std::string QueryFor(const std::string& label) {
  return "\x12\x34\1\0\0\1\0\0\0\0\0\0"s + static_cast<char>(label.size()) + label + "\0\0\1\0\1"s;
}

class DnsServerTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("dig").ok(), "needs dig");
    host_ = std::make_unique<testing::Sandbox>();
    routes_.local_projects[Address("10.210.0.1")] = "shop";
    routes_.names["shop"]["db"] = {{Address("10.210.0.2")}};
    // The server must be able to start before the machine has the address.
    ASSERT_OK(Start());
    ASSERT_OK(host_->Shell("ip address add 10.210.0.1/32 dev lo"));
  }

  void TearDown() override {
    server_.reset();
    if (host_) {
      EXPECT_OK(host_->Run([&] { return dns::Server::Remove(host_->folders()); }));
    }
  }

  absl::Status Start(const char* address = "10.210.0.1") {
    server_.reset();
    UC_ASSIGN_OR_RETURN(server_, host_->Run([&] {
      return dns::Server::Start({.folders = host_->folders(),
                                 .address = Address(address),
                                 .routes = std::make_shared<routes::RoutingTable>(routes_),
                                 .resolv_conf = host_->scratch().path() + "/resolv.conf",
                                 .queries_per_second = queries_per_second_});
    }));
    return absl::OkStatus();
  }

  std::string Dig(const std::string& arguments) {
    return host_->Shell("dig -r +tries=1 +time=30 @10.210.0.1 " + arguments).value_or("no reply");
  }

  dns::MessageChannel Channel(dns::Transport transport) {
    const int type = transport == dns::Transport::kUdp ? SOCK_DGRAM : SOCK_STREAM;
    return {host_->Run([&] {
              return process::Connect(process::SocketAddress(Address("10.210.0.1"), 53),
                                      type | SOCK_NONBLOCK)
                  .value();
            }),
            transport, never_};
  }

  Fd ListenAt(const char* address, int type) {
    return host_->Run([&] {
      return process::Listen(process::SocketAddress(Address(address), 53), type).value();
    });
  }

  process::ProcessHandle Process() {
    std::optional<process::ProcessHandle> process =
        host_->Run([] { return process::ProcessHandle::Find("/run/uc/dns.pid"); });
    UC_CHECK(process.has_value());
    return *std::move(process);
  }

  static void Freeze(const process::ProcessHandle& process) {
    process.Signal(SIGSTOP);
    siginfo_t info = {};
    ASSERT_EQ(waitid(P_PID, process.pid(), &info, WSTOPPED), 0);
  }

  const Fd never_{};
  const absl::Time deadline_ = absl::Now() + absl::Minutes(1);
  std::unique_ptr<testing::Sandbox> host_;
  routes::RoutingTable routes_;
  int queries_per_second_ = 1000;
  std::unique_ptr<dns::Server> server_;
};

TEST_F(DnsServerTest, AnswersWithAuthorityAndNoTimeToLive) {
  for (const std::string transport : {"+notcp", "+tcp"}) {
    EXPECT_THAT(Dig(transport + " DB.Internal"),
                AllOf(HasSubstr("flags: qr aa rd ra;"), HasSubstr("udp: 1232"),
                      ContainsRegex("DB.Internal.\t+0\tIN\tA\t10.210.0.2")));
  }
  EXPECT_THAT(Dig("db AAAA"), AllOf(HasSubstr("NOERROR"), HasSubstr("ANSWER: 0")));
  EXPECT_THAT(Dig("other.internal"), HasSubstr("NXDOMAIN"));
  EXPECT_THAT(Dig("+edns=1 +noednsnegotiation db"), HasSubstr("BADVERS"));
}

TEST_F(DnsServerTest, TruncatesToTheSizeThatTheClientAccepts) {
  routes_.names["shop"]["db"].clear();
  for (uint32_t i = 0; i < 60; ++i) routes_.names["shop"]["db"].push_back({{i}});
  server_->SetRoutes(std::make_shared<routes::RoutingTable>(routes_));
  EXPECT_THAT(Dig("+noedns +ignore db"), AllOf(HasSubstr(" tc "), HasSubstr("ANSWER: 30")));
  EXPECT_THAT(Dig("+ignore db"), AllOf(Not(HasSubstr(" tc ")), HasSubstr("ANSWER: 60")));
  EXPECT_THAT(Dig("+noedns db"), AllOf(HasSubstr("(TCP)"), HasSubstr("ANSWER: 60")));
}

TEST_F(DnsServerTest, ForwardsToTheResolversCurrentlyInResolvConf) {
  EXPECT_THAT(Dig("example.test"), HasSubstr("SERVFAIL"));

  const testing::ScratchFolder other;
  const process::Folders folders = {.run = "/run/other", .log = other.path()};
  routes::RoutingTable outside;
  outside.local_projects[Address("127.0.0.1")] = "world";
  outside.names["world"]["example.test"] = {{Address("192.0.2.7")}};
  ASSERT_OK_AND_ASSIGN(auto resolver, host_->Run([&] {
    return dns::Server::Start({.folders = folders,
                               .address = Address("127.0.0.53"),
                               .routes = std::make_shared<routes::RoutingTable>(outside),
                               .resolv_conf = other.Write("resolv.conf", "")});
  }));
  host_->scratch().Write("resolv.conf",
                         "nameserver 10.210.0.1\nnameserver 127.0.0.9\nnameserver 127.0.0.53\n");
  EXPECT_EQ(Dig("+short example.test"), "192.0.2.7\n");
  EXPECT_EQ(Dig("+short +tcp example.test"), "192.0.2.7\n");
  resolver.reset();
  EXPECT_OK(host_->Run([&] { return dns::Server::Remove(folders); }));
}

TEST_F(DnsServerTest, ASilentResolverHoldsUpNoClusterName) {
  const Fd silent = ListenAt("127.0.0.53", SOCK_DGRAM);
  host_->scratch().Write("resolv.conf", "nameserver 127.0.0.53\n");
  dns::MessageChannel channel = Channel(dns::Transport::kUdp);
  ASSERT_TRUE(channel.Send(QueryFor("elsewhere"), deadline_));
  ASSERT_TRUE(process::AwaitReady(silent.get(), POLLIN, never_, deadline_));
  ASSERT_TRUE(channel.Send(QueryFor("db"), deadline_));
  EXPECT_EQ(dns::CodeOfReply(QueryFor("db"), channel.Receive(deadline_).value_or("")),
            dns::ResponseCode::kOk);
}

TEST_F(DnsServerTest, AnswersWithoutTheDaemonAndIsAdoptedByTheNext) {
  const process::ProcessHandle first = Process();
  server_.reset();
  EXPECT_EQ(Dig("+short db"), "10.210.0.2\n");
  routes_.names["shop"]["db"] = {{Address("10.210.0.3")}};
  ASSERT_OK(Start());
  EXPECT_EQ(Dig("+short db"), "10.210.0.3\n");
  EXPECT_EQ(Process().pid(), first.pid());
  EXPECT_THAT(ReadFile(absl::StrCat("/proc/", first.pid(), "/status")).value_or(""),
              AllOf(HasSubstr("ucd-dns"), HasSubstr("CapPrm:\t0000000000000000")));
}

TEST_F(DnsServerTest, QueriesWaitOutACrash) {
  for (const dns::Transport transport : {dns::Transport::kUdp, dns::Transport::kTcp}) {
    // An answer shows that the process has its sockets, and has nothing left to read.
    ASSERT_EQ(Dig("+short db"), "10.210.0.2\n");
    const process::ProcessHandle process = Process();
    Freeze(process);
    dns::MessageChannel channel = Channel(transport);
    ASSERT_TRUE(channel.Send(QueryFor("db"), deadline_));
    process.Signal(SIGKILL);
    EXPECT_EQ(dns::CodeOfReply(QueryFor("db"), channel.Receive(deadline_).value_or("")),
              dns::ResponseCode::kOk);
  }
}

TEST_F(DnsServerTest, AFrozenProcessHoldsUpNoChangeAndThenAnswersFromTheLatest) {
  const process::ProcessHandle process = Process();
  Freeze(process);
  host_->Run([&] {
    for (uint32_t i = 1; i <= 5000; ++i) {
      routes_.names["shop"]["db"] = {{{i}}};
      server_->SetRoutes(std::make_shared<routes::RoutingTable>(routes_));
    }
  });
  process.Signal(SIGCONT);
  EXPECT_EQ(Dig("+short db"), "0.0.19.136\n");
}

TEST_F(DnsServerTest, AReplacedProcessStillRepliesToTheQueryThatItForwarded) {
  const Fd resolver = ListenAt("127.0.0.53", SOCK_DGRAM);
  host_->scratch().Write("resolv.conf", "nameserver 127.0.0.53\n");
  const process::ProcessHandle first = Process();
  dns::MessageChannel channel = Channel(dns::Transport::kUdp);
  ASSERT_TRUE(channel.Send(QueryFor("elsewhere"), deadline_));
  ASSERT_TRUE(process::AwaitReady(resolver.get(), POLLIN, never_, deadline_));

  // Other options replace the process, as another build does.
  ++queries_per_second_;
  ASSERT_OK(Start());
  EXPECT_NE(Process().pid(), first.pid());
  EXPECT_EQ(Dig("+short db"), "10.210.0.2\n");
  EXPECT_EQ(dns::CodeOfReply(QueryFor("elsewhere"), channel.Receive(deadline_).value_or("")),
            dns::ResponseCode::kServerFailure);
  EXPECT_TRUE(first.AwaitExit(absl::Minutes(1)));
}

TEST_F(DnsServerTest, RefusesAClientOverItsRateUntilTheNextSecond) {
  queries_per_second_ = 2;
  ASSERT_OK(Start());
  for (const dns::Transport transport : {dns::Transport::kUdp, dns::Transport::kTcp}) {
    dns::MessageChannel channel = Channel(transport);
    const std::string query = QueryFor("db");
    const auto gets = [&](dns::ResponseCode code) {
      while (absl::Now() < deadline_ && channel.Send(query, deadline_)) {
        if (dns::CodeOfReply(query, channel.Receive(deadline_).value_or("")) == code) return true;
      }
      return false;
    };
    EXPECT_TRUE(gets(dns::ResponseCode::kRefused));
    EXPECT_TRUE(gets(dns::ResponseCode::kOk));
  }
}

TEST_F(DnsServerTest, ANewAddressFreesTheOldAndAnAddressInUseIsReported) {
  ASSERT_OK(Start("10.210.1.1"));
  const Fd other = ListenAt("10.210.0.1", SOCK_DGRAM);
  EXPECT_THAT(Start(), testing::StatusIs(absl::StatusCode::kAlreadyExists,
                                         "10.210.0.1:53: another program listens there"));
}

}  // namespace
}  // namespace uc
