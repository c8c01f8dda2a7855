#include "machine/host/process/port_probe.h"

#include <netinet/in.h>

#include "machine/host/process/sockets.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ProbePorts, TellsOpenFromRefusedAndLeavesTheListenerNothingToAccept) {
  const Ipv4Address loopback = {INADDR_LOOPBACK};
  ASSERT_OK_AND_ASSIGN(Fd listener, process::Listen({loopback, 0}, SOCK_STREAM | SOCK_NONBLOCK));
  sockaddr_in bound = {};
  socklen_t size = sizeof bound;
  ASSERT_EQ(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &size), 0);
  const uint16_t port = ntohs(bound.sin_port);
  const auto probe = [&] { return process::ProbePorts({{loopback, {port}}}, absl::Seconds(5))[0]; };

  EXPECT_THAT(probe().open, ::testing::ElementsAre(port));
  EXPECT_FALSE(Fd(accept(listener.get(), nullptr, nullptr)).valid());
  listener = Fd();
  const process::ProbeResult closed = probe();
  EXPECT_TRUE(closed.reachable);
  EXPECT_THAT(closed.refused, ::testing::ElementsAre(port));
}

}  // namespace
}  // namespace uc::testing
