#include "machine/network/dns/message.h"

// Without this macro, ldns defines its own `bool`.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace uc::dns {
namespace {

constexpr size_t kPlainUdpBytes = 512;
// A datagram of this size crosses any network path without being fragmented.
constexpr size_t kMaxUdpBytes = 1232;
constexpr size_t kMaxTcpBytes = 65535;
// The size of an address record whose name is compressed to a pointer.
constexpr size_t kSmallestRecordBytes = 16;
// BADVERS is 16, and EDNS carries all but the low four bits of a code.
constexpr uint8_t kBadVersionHighBits = 1;

using Packet = std::unique_ptr<ldns_pkt, decltype(&ldns_pkt_free)>;

const uint8_t* BytesOf(absl::string_view wire) {
  return reinterpret_cast<const uint8_t*>(wire.data());
}

std::string NameOf(absl::string_view labels) {
  std::string name;
  while (!labels.empty() && labels.front() != '\0') {
    std::string label(labels.substr(1, static_cast<uint8_t>(labels.front())));
    labels.remove_prefix(1 + label.size());
    std::ranges::replace(label, '.', '\\');  // A dot inside a label separates nothing.
    name += name.empty() ? label : "." + label;
  }
  return absl::AsciiStrToLower(name);
}

void ReadQuestion(const ldns_pkt& packet, Query& query) {
  const ldns_rr* question = ldns_rr_list_rr(ldns_pkt_question(&packet), 0);
  const ldns_rdf* owner = ldns_rr_owner(question);
  query.wire_name.assign(reinterpret_cast<const char*>(ldns_rdf_data(owner)), ldns_rdf_size(owner));
  query.wire_type = ldns_rr_get_type(question);
  query.wire_class = ldns_rr_get_class(question);
  query.question = {.name = NameOf(query.wire_name), .type = RecordType::kOther};
  if (query.wire_class != LDNS_RR_CLASS_IN) return;
  if (query.wire_type == LDNS_RR_TYPE_SRV) query.question.type = RecordType::kSrv;
  if (query.wire_type == LDNS_RR_TYPE_A || query.wire_type == LDNS_RR_TYPE_ANY) {
    query.question.type = RecordType::kA;
  }
}

// Adds a record for the query's name, and returns the record, which the packet owns.
ldns_rr* AddRecord(ldns_pkt& packet, ldns_pkt_section section, const Query& query, int type) {
  ldns_rr* record = ldns_rr_new();
  ldns_rr_set_owner(record,
                    ldns_dname_new_frm_data(query.wire_name.size(), query.wire_name.data()));
  ldns_rr_set_type(record, static_cast<ldns_rr_type>(type));
  ldns_rr_set_class(record, static_cast<ldns_rr_class>(query.wire_class));
  ldns_rr_set_ttl(record, 0);
  ldns_rr_set_question(record, section == LDNS_SECTION_QUESTION);
  ldns_pkt_push_rr(&packet, section, record);
  return record;
}

void AddAnswers(ldns_pkt& packet, const Query& query, const Answer& answer) {
  for (const Ipv4Address address : answer.addresses) {
    ldns_rr_push_rdf(AddRecord(packet, LDNS_SECTION_ANSWER, query, LDNS_RR_TYPE_A),
                     ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address.bits));
  }
  uint16_t priority = 0;
  for (const Answer::Service& service : answer.services) {
    ldns_rr* record = AddRecord(packet, LDNS_SECTION_ANSWER, query, LDNS_RR_TYPE_SRV);
    const uint16_t weight = 0;
    for (const uint16_t number : {priority++, weight, service.port}) {
      ldns_rr_push_rdf(record, ldns_native2rdf_int16(LDNS_RDF_TYPE_INT16, number));
    }
    ldns_rr_push_rdf(record, ldns_dname_new_frm_str(service.target.c_str()));
  }
}

std::string Encode(const Query& query, const Answer& answer, bool truncated) {
  const Packet packet(ldns_pkt_new(), &ldns_pkt_free);
  ldns_pkt_set_id(packet.get(), query.id);
  ldns_pkt_set_opcode(packet.get(), static_cast<ldns_pkt_opcode>(query.opcode));
  ldns_pkt_set_qr(packet.get(), true);
  ldns_pkt_set_aa(packet.get(),
                  answer.code == ResponseCode::kOk || answer.code == ResponseCode::kNoSuchName);
  ldns_pkt_set_tc(packet.get(), truncated);
  ldns_pkt_set_rd(packet.get(), query.recursion_desired);
  ldns_pkt_set_ra(packet.get(), true);
  ldns_pkt_set_rcode(packet.get(), static_cast<uint8_t>(answer.code) & LDNS_RCODE_MASK);
  if (query.udp_size != 0) ldns_pkt_set_edns_udp_size(packet.get(), kMaxUdpBytes);
  if (answer.code == ResponseCode::kBadVersion) {
    ldns_pkt_set_edns_extended_rcode(packet.get(), kBadVersionHighBits);
  }
  if (!query.wire_name.empty()) {
    AddRecord(*packet, LDNS_SECTION_QUESTION, query, query.wire_type);
    AddAnswers(*packet, query, answer);
  }

  uint8_t* bytes = nullptr;
  size_t size = 0;
  UC_CHECK(ldns_pkt2wire(&bytes, packet.get(), &size) == LDNS_STATUS_OK);
  std::string wire(reinterpret_cast<const char*>(bytes), size);
  std::free(bytes);
  return wire;
}

}  // namespace

std::optional<Query> ParseQuery(absl::string_view wire) {
  const uint8_t* bytes = BytesOf(wire);
  if (wire.size() < LDNS_HEADER_SIZE || LDNS_QR_WIRE(bytes) != 0) return std::nullopt;
  Query query = {.error_code = ResponseCode::kFormatError,
                 .id = LDNS_ID_WIRE(bytes),
                 .opcode = static_cast<uint8_t>(LDNS_OPCODE_WIRE(bytes)),
                 .recursion_desired = LDNS_RD_WIRE(bytes) != 0};
  if (query.opcode != LDNS_PACKET_QUERY) {
    query.error_code = ResponseCode::kNotImplemented;
    return query;
  }
  ldns_pkt* parsed = nullptr;
  if (LDNS_QDCOUNT(bytes) != 1 || ldns_wire2pkt(&parsed, bytes, wire.size()) != LDNS_STATUS_OK) {
    return query;
  }
  const Packet packet(parsed, &ldns_pkt_free);
  ReadQuestion(*packet, query);
  if (ldns_pkt_edns(parsed)) {
    query.udp_size = std::max<uint16_t>(ldns_pkt_edns_udp_size(parsed), kPlainUdpBytes);
  }
  query.error_code =
      ldns_pkt_edns_version(parsed) == 0 ? ResponseCode::kOk : ResponseCode::kBadVersion;
  return query;
}

std::string EncodeReply(const Query& query, const Answer& answer, Transport transport) {
  const size_t limit = transport == Transport::kTcp
                           ? kMaxTcpBytes
                           : std::clamp<size_t>(query.udp_size, kPlainUdpBytes, kMaxUdpBytes);
  std::string wire = Encode(query, answer, /*truncated=*/false);
  if (wire.size() <= limit) return wire;
  // Some resolvers cannot ask again over TCP, so they get the addresses that fit.
  Answer part = {.code = answer.code, .addresses = answer.addresses};
  const size_t excess = (wire.size() - limit + kSmallestRecordBytes - 1) / kSmallestRecordBytes;
  part.addresses.resize(part.addresses.size() - std::min(excess, part.addresses.size()));
  return Encode(query, part, /*truncated=*/true);
}

std::optional<ResponseCode> CodeOfReply(absl::string_view query, absl::string_view reply) {
  if (reply.size() < LDNS_HEADER_SIZE || LDNS_QR_WIRE(BytesOf(reply)) == 0 ||
      reply.substr(0, 2) != query.substr(0, 2)) {
    return std::nullopt;
  }
  return static_cast<ResponseCode>(LDNS_RCODE_WIRE(BytesOf(reply)));
}

}  // namespace uc::dns
