#include "machine/server/daemon/trusted_proxies.h"

#include <map>
#include <string>

#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"

namespace uc::daemon {
namespace {

TEST(TrustedProxies, ABadSettingIsNamedByItsFlag) {
  const std::map<std::string, std::string> flags = {
      {"", ""},
      {"ranges: ['10.0.0.0/8', '2001:db8::1'] proxy_protocol: true header: 'CF-Connecting-IP'", ""},
      {"ranges: 'cdn.test'", "--trusted-proxy"},
      {"ranges: '0.0.0.0/0'", "--trusted-proxy"},
      {"ranges: '::/00'", "--trusted-proxy"},
      {"ranges: '10.0.0.0/8' header: 'A) B'", "--real-ip-header"},
      {"header: 'X-Real-IP'", "--real-ip-header"},
      {"proxy_protocol: true", "--proxy-protocol"}};
  for (const auto& [text, flag] : flags) {
    v1::TrustedProxies proxies;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proxies));
    const absl::Status status = ValidateTrustedProxies(proxies);
    EXPECT_EQ(status.message().substr(0, status.message().find_first_of(": ")), flag) << text;
  }
}

}  // namespace
}  // namespace uc::daemon
