// DNS questions and answers, and their wire format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/ipv4.h"

namespace uc {

enum class DnsType : uint8_t { kA, kSrv, kOther };
enum class DnsTransport : uint8_t { kUdp, kTcp };

enum class DnsCode : uint8_t {
  kOk = 0,
  kFormatError = 1,
  kServerFailure = 2,
  kNoSuchName = 3,
  kNotImplemented = 4,
  kRefused = 5,
  kBadVersion = 16,
};

struct DnsQuestion {
  // In lower case, with no final dot.
  std::string name;
  DnsType type = DnsType::kA;
};

struct DnsAnswer {
  struct Service {
    std::string target;
    uint16_t port = 0;
  };

  DnsCode code = DnsCode::kOk;
  std::vector<Ipv4Address> addresses;
  // In order of priority.
  std::vector<Service> services;
};

struct DnsQuery {
  // Unless it is kOk, this is the answer, and there may be no question.
  DnsCode problem = DnsCode::kOk;
  DnsQuestion question;

  // What the reply repeats.
  uint16_t id = 0;
  uint8_t opcode = 0;
  bool recursion_desired = false;
  std::string wire_name;
  uint16_t wire_type = 0;
  uint16_t wire_class = 0;
  // 0 without EDNS.
  uint16_t udp_size = 0;
};

// Returns nothing for what must get no reply: a fragment, or a message that is itself a reply.
std::optional<DnsQuery> ParseDnsQuery(absl::string_view wire);

// Every record has a TTL of 0. Records that do not fit are left out, and the reply says so.
std::string EncodeDnsReply(const DnsQuery& query, const DnsAnswer& answer, DnsTransport transport);

// The code of `reply`, or nothing if it is not a reply to `query`.
std::optional<DnsCode> CodeOfReply(absl::string_view query, absl::string_view reply);

}  // namespace uc
