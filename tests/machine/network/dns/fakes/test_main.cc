// The main function of test programs that start a DnsServer, which runs its own program again.
#include <gmock/gmock.h>

#include <string>

#include "base/log.h"
#include "machine/network/dns/dns_process.h"

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == uc::dns::kProcessCommand) {
    const absl::Status status = uc::dns::RunProcess({argv + 2, argv + argc});
    uc::LogIfError("the DNS process", status);
    return status.ok() ? 0 : 1;
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
