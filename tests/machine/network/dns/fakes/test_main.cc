// The main function of test programs that start a DnsServer, which runs its own program again.
#include <gmock/gmock.h>

#include <string>

#include "base/log.h"
#include "machine/network/dns/socket_holder.h"

int main(int argc, char** argv) {
  if (argc == 3 && std::string(argv[1]) == uc::dns::kHoldSocketsCommand) {
    uc::LogIfError("holding sockets", uc::dns::HoldSockets(argv[2]));
    return 1;
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
