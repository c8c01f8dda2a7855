#include "machine/network/firewall/last_response.h"

#include <random>
#include <utility>
#include <vector>

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(LastResponse, TheHeaderTakesThePlaceOfOneThatCanBeSpared) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Date: Sat, 02 Jan 2027\r\nconnection: keep-alive\r\n\r\n",
       "Date: Sat, 02 Jan 2027\r\nConnection:      close\r\n\r\n"},
      {"Server: nginx/1.22.1\r\nDate: Sat, 02 Jan 2027\r\nContent-Le",
       "Server: nginx/1.22.1\r\nConnection:      close\r\nContent-Le"},
      {"Server: 12345678\r\n\r\n", "Connection:close\r\n\r\n"},
      {"Connection: close\r\n\r\n", "Connection: close\r\n\r\n"},
  };
  for (const auto& [headers, expected] : cases) {
    EXPECT_EQ(firewall::WithConnectionClose("HTTP/1.1 200 OK\r\n" + headers),
              "HTTP/1.1 200 OK\r\n" + expected);
  }
}

TEST(LastResponse, BodiesInterimResponsesAndCutLinesStayAsTheyAre) {
  for (const char* response : {"HTTP/1.1 200 OK\r\n\r\nConnection: keep-alive\r\n",
                               "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n\r\n",
                               "HTTP/1.1 200 OK\r\nDate: Sat, 02 Jan 2027 18:",
                               "HTTP/1.1 200 OK\r\nServer: 1234567\r\n\r\n",
                               "HTTP/1.1 is a protocol\r\nDate: Sat, 02 Jan 2027\r\n\r\n",
                               "HTTP/1.1 200 OK\n\nbody\r\nDate: Sat, 02 Jan 2027\r\n\r\n",
                               "HTTP/1.1 200 OK\r\nDate: Sat, 02 Jan 2027\r\n 18:00:00 GMT\r\n\r\n",
                               "HTTP/1.1 200 OK\r\nsome text\r\nDate: Sat, 02 Jan 2027\r\n\r\n",
                               "+OK\r\nDate: Sat, 02 Jan 2027\r\n\r\n", "HTTP/1.1 200", ""}) {
    EXPECT_EQ(firewall::WithConnectionClose(response), response);
  }
}

TEST(LastResponse, ADamagedPacketKeepsItsLengthOrIsRefused) {
  std::string good(40, '\0');
  good[0] = 0x45;
  good[32] = 0x50;
  good += "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\nbody";
  EXPECT_THAT(firewall::PacketWithConnectionClose(good).value_or(""),
              ::testing::EndsWith(" close\r\n\r\nbody"));
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string packet = good;
    for (int i = 0; i < 3; ++i) packet[random() % packet.size()] = static_cast<char>(random());
    if (round % 4 == 0) packet.resize(random() % packet.size());
    const std::optional<std::string> result = firewall::PacketWithConnectionClose(packet);
    refused += result ? 0 : 1;
    ASSERT_EQ(result.value_or(packet).size(), packet.size()) << round;
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace uc::testing
