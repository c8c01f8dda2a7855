#include "machine/ingress/proxy/connection_reaper.h"

#include "base/sockets.h"
#include "machine/host/process/sockets.h"
#include "tests/machine/host/process/fakes/sandbox.h"
#include "tests/machine/ingress/haproxy/fakes/web_server.h"

namespace uc::testing {
namespace {

TEST(ConnectionReaper, AbortsAConnectionOnlyIfItsReplicaIsUnroutedAndSilent) {
  REQUIRE_SANDBOXES();
  const Sandbox host;
  ASSERT_OK(host.Shell("ip address add 10.210.0.1/24 dev lo"));
  host.Run([&] {
    const routes::Backend lost = {{0x0ad20002}, 8080};
    const routes::Backend draining = {{0x0ad20003}, 8080};
    const WebServer first(lost, "lost");
    const WebServer second(draining, "draining");
    const auto connect = [](const routes::Backend& replica) {
      return process::Connect({replica.address, replica.port}, SOCK_STREAM).value();
    };
    const auto is_answered = [](const Fd& connection) {
      char byte = 0;
      return SendAll(connection, "GET / HTTP/1.1\r\n\r\n").ok() &&
             recv(connection.get(), &byte, 1, 0) == 1;
    };
    const Fd to_lost = connect(lost);
    const Fd to_draining = connect(draining);
    proxy::ConnectionReaper reaper;
    routes::RoutingTable routes;
    routes.names["shop"]["web"] = {{lost.address}, {draining.address}};
    reaper.SetRoutes(routes);
    ASSERT_OK(host.Shell(R"(nft 'add table t; add chain t c { type filter hook input priority 0; }
                                 add rule t c ip daddr 10.210.0.2 drop')"));
    reaper.SetRoutes({});
    EXPECT_FALSE(is_answered(to_lost));
    EXPECT_TRUE(is_answered(to_draining));
  });
}

}  // namespace
}  // namespace uc::testing
