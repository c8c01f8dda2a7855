// DNS questions and answers, and their wire format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/ipv4.h"

namespace uc::dns {

enum class RecordType : uint8_t { kA, kSrv, kOther };
enum class Transport : uint8_t { kUdp, kTcp };

// The RCODE of a reply, with the numbers that it has on the wire.
enum class ResponseCode : uint8_t {
  kOk = 0,
  kFormatError = 1,
  kServerFailure = 2,
  kNoSuchName = 3,
  kNotImplemented = 4,
  kRefused = 5,
  kBadVersion = 16,
};

struct Question {
  // The name in lower case, with no final dot.
  std::string name;
  RecordType type = RecordType::kA;
};

// What a zone answers to a question: a response code, and A or SRV records.
struct Answer {
  struct Service {
    std::string target;
    uint16_t port = 0;
  };

  ResponseCode code = ResponseCode::kOk;
  std::vector<Ipv4Address> addresses;
  // The SRV records, in order of priority.
  std::vector<Service> services;
};

// A parsed query: its question, and the fields of the message that the reply depends on.
struct Query {
  // Any code but kOk means that the query is unusable and must be answered with that code. The
  // question may then be empty.
  ResponseCode error_code = ResponseCode::kOk;
  Question question;

  // The reply repeats these fields of the query.
  uint16_t id = 0;
  uint8_t opcode = 0;
  bool recursion_desired = false;
  std::string wire_name;
  uint16_t wire_type = 0;
  uint16_t wire_class = 0;
  // The largest UDP reply that the client accepts, or 0 if the query has no EDNS.
  uint16_t udp_size = 0;
};

// Parses a query. Returns nothing for a message that must get no reply, because it is shorter than
// a header or is itself a reply.
std::optional<Query> ParseQuery(absl::string_view wire);

// Encodes the reply, with a TTL of 0 on every record. Records that do not fit are left out, and the
// reply is then marked as truncated.
std::string EncodeReply(const Query& query, const Answer& answer, Transport transport);

// Returns the code of `reply`, or nothing if `reply` is not a reply to `query`.
std::optional<ResponseCode> CodeOfReply(absl::string_view query, absl::string_view reply);

}  // namespace uc::dns
