#include "machine/cluster/join/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "machine/host/tls/pinned_connection.h"
#include "proto/convert.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::join {
namespace {

constexpr char kFormat[] = "ucjoin1";
constexpr size_t kIdDigits = 12;
constexpr size_t kClusterDigits = 32;
// The length of the CA's fingerprint, and also of the secret.
constexpr size_t kHashDigits = 64;
constexpr size_t kMaxTokens = 100;
constexpr size_t kMaxAddresses = 16;
constexpr size_t kMaxDescriptionBytes = 256;
constexpr absl::Duration kMaxLifetime = absl::Hours(24 * 365);

bool IsHex(absl::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

absl::Time ExpiryOf(const v1::TokenInfo& info) {
  return info.has_expires_at() ? FromProto(info.expires_at()) : absl::InfiniteFuture();
}

// Returns each machine's first address, then each machine's second address, and so on. The machines
// that are likely to stay in the cluster come first.
std::vector<JoinAddress> AddressesOfMachines(const store::ClusterView& view) {
  std::vector<v1::Machine> machines = view.ActiveMachines();
  std::stable_partition(machines.begin(), machines.end(),
                        [](const v1::Machine& one) { return !one.spot() && !one.has_cordon(); });
  std::vector<JoinAddress> addresses;
  for (int rank = 0; rank < static_cast<int>(kMaxAddresses); ++rank) {
    for (const v1::Machine& machine : machines) {
      const auto& endpoints = machine.wireguard_endpoints();
      const auto known =
          JoinAddress::Parse(rank < endpoints.size() ? endpoints[rank] : machine.public_ip());
      if (!known.ok() || addresses.size() == kMaxAddresses) continue;
      const JoinAddress address = {.host = known->host};
      if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
    }
  }
  return addresses;
}

absl::Status ValidateRequest(const v1::CreateTokenRequest& request) {
  const absl::Duration lifetime = FromProto(request.lifetime());
  if (request.has_lifetime() && (lifetime <= absl::ZeroDuration() || lifetime > kMaxLifetime))
    return absl::InvalidArgumentError("--ttl: must be above zero, and within a year");
  if (request.description().size() > kMaxDescriptionBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("--description: the limit is ", kMaxDescriptionBytes, " bytes"));
  }
  if (static_cast<size_t>(request.addresses_size()) > kMaxAddresses)
    return absl::InvalidArgumentError(absl::StrCat("--address: the limit is ", kMaxAddresses));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<JoinAddress> JoinAddress::Parse(const std::string& text) {
  JoinAddress address = {.host = absl::AsciiStrToLower(text)};
  uint32_t port = kJoinPort;
  const size_t colon = text.rfind(':');
  const bool bracketed = absl::StartsWith(text, "[") && absl::StrContains(text, "]:");
  if (bracketed || (colon != std::string::npos && colon == text.find(':'))) {
    if (!absl::SimpleAtoi(text.substr(colon + 1), &port)) port = 0;
    address.host = bracketed ? address.host.substr(1, colon - 2) : address.host.substr(0, colon);
  }
  // IPv4 is parsed strictly, because the system would also read "10.1" as an address.
  const bool is_ip = absl::StrContains(address.host, ':')
                         ? !absl::StrContains(address.host, '\0') &&
                               process::SocketAddress::Parse(address.host, kJoinPort).ok()
                         : Ipv4Address::Parse(address.host).ok();
  if (port == 0 || port > UINT16_MAX || (!is_ip && !ValidateHostname(address.host).ok())) {
    return absl::InvalidArgumentError(
        absl::StrCat(QuoteInput(text), " is not HOST, HOST:PORT or [IPv6]:PORT"));
  }
  address.port = port;
  return address;
}

std::string JoinAddress::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

absl::StatusOr<JoinToken> JoinToken::Parse(absl::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(absl::StripAsciiWhitespace(text), '.');
  const absl::Status damaged = absl::InvalidArgumentError(
      "the token is cut short or damaged; `uc machine token` makes one, which begins with ucjoin1");
  std::string addresses;
  if (parts.size() != 6 || parts[0] != kFormat ||
      !absl::WebSafeBase64Unescape(parts[1], &addresses) || !IsHex(parts[2], kClusterDigits) ||
      !IsHex(parts[3], kHashDigits) || !IsHex(parts[4], kIdDigits) ||
      !IsHex(parts[5], kHashDigits)) {
    return damaged;
  }
  JoinToken token = {
      .cluster_id = parts[2], .ca_fingerprint = parts[3], .id = parts[4], .secret = parts[5]};
  for (const absl::string_view word : absl::StrSplit(addresses, ',')) {
    const absl::StatusOr<JoinAddress> address = JoinAddress::Parse(std::string(word));
    if (!address.ok() || token.addresses.size() == kMaxAddresses) return damaged;
    token.addresses.push_back(*address);
  }
  return token;
}

std::string JoinToken::ToString() const {
  const std::string list = absl::StrJoin(
      addresses, ",", [](std::string* text, const JoinAddress& one) { *text += one.ToString(); });
  return absl::StrCat(kFormat, ".", absl::WebSafeBase64Escape(list), ".", cluster_id, ".",
                      ca_fingerprint, ".", id, ".", secret);
}

absl::StatusOr<v1::CreateTokenResponse> CreateToken(const store::Mirror& mirror,
                                                    const std::string& ca_certificate,
                                                    const v1::CreateTokenRequest& request,
                                                    absl::Time now) {
  UC_RETURN_IF_ERROR(ValidateRequest(request));
  JoinToken token = {.ca_fingerprint = tls::CertificateFingerprint(ca_certificate),
                     .id = RandomId().substr(0, kIdDigits),
                     .secret = absl::BytesToHexString(RandomBytes(kHashDigits / 2))};
  for (const std::string& address : request.addresses()) {
    UC_ASSIGN_OR_RETURN(token.addresses.emplace_back(),
                        Annotate(JoinAddress::Parse(address), "--address"));
  }
  mirror.Read([&](const store::ClusterView& view) {
    token.cluster_id = view.settings.Get("").id();
    if (token.addresses.empty()) token.addresses = AddressesOfMachines(view);
  });
  if (token.addresses.empty())
    return absl::FailedPreconditionError("no machine has an address; give one with --address");

  v1::TokenRecord record;
  record.set_secret_sha256(Sha256Hex(token.secret));
  v1::TokenInfo& info = *record.mutable_info();
  info.set_id(token.id);
  info.set_description(request.description());
  *info.mutable_created_at() = ToProto(now);
  if (request.has_lifetime())
    *info.mutable_expires_at() = ToProto(now + FromProto(request.lifetime()));
  for (const JoinAddress& address : token.addresses) info.add_addresses(address.ToString());
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    for (const auto& [id, row] : view.tokens.rows) {
      if (id != token.id && ExpiryOf(row.value.info()) <= now)
        write.deletes.push_back({store::keys::kTokens + id});
    }
    if (view.tokens.rows.size() - write.deletes.size() >= kMaxTokens) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a cluster has at most ", kMaxTokens, " tokens; see: uc machine token ls"));
    }
    write.puts = {mirror.codec().Put(store::keys::kTokens + token.id, record)};
    return absl::OkStatus();
  }));
  v1::CreateTokenResponse response;
  *response.mutable_info() = info;
  response.set_token(token.ToString());
  return response;
}

v1::ListTokensResponse ListTokens(const store::ClusterView& view) {
  v1::ListTokensResponse list;
  for (const auto& [id, row] : view.tokens.rows) *list.add_tokens() = row.value.info();
  std::sort(list.mutable_tokens()->pointer_begin(), list.mutable_tokens()->pointer_end(),
            [](const auto* a, const auto* b) {
              return FromProto(a->created_at()) < FromProto(b->created_at());
            });
  return list;
}

absl::Status RevokeTokens(const store::Mirror& mirror, const v1::RevokeTokensRequest& request) {
  std::set<std::string> ids;
  for (const std::string& text : request.ids()) {
    const std::string id = JoinToken::Parse(text).value_or(JoinToken{.id = text}).id;
    if (!IsHex(id, kIdDigits))
      return absl::InvalidArgumentError("a token's id is 12 hex digits; see: uc machine token ls");
    ids.insert(id);
  }
  return mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    for (const std::string& id : ids) {
      if (!view.tokens.rows.contains(id))
        return absl::NotFoundError(
            absl::StrCat("there is no token ", id, "; see: uc machine token ls"));
      write.deletes.push_back({store::keys::kTokens + id});
    }
    return absl::OkStatus();
  });
}

absl::Status CheckToken(const store::ClusterView& view, const std::string& id,
                        const std::string& secret, absl::Time now) {
  const v1::TokenRecord& record = view.tokens.Get(id);
  const std::string hash = Sha256Hex(secret);
  if (record.secret_sha256().size() != hash.size() ||
      CRYPTO_memcmp(record.secret_sha256().data(), hash.data(), hash.size()) != 0) {
    return absl::UnauthenticatedError("the cluster does not know the token; it may be revoked");
  }
  if (ExpiryOf(record.info()) <= now) return absl::UnauthenticatedError("the token has expired");
  return absl::OkStatus();
}

absl::Time LastExpiry(const store::ClusterView& view) {
  absl::Time last = absl::InfinitePast();
  for (const auto& [id, row] : view.tokens.rows) last = std::max(last, ExpiryOf(row.value.info()));
  return last;
}

}  // namespace uc::join
