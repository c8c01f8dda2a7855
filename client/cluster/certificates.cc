#include "client/certificates.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "base/text_file.h"
#include "client/transport/calls.h"
#include "uc/v1/ingress.grpc.pb.h"

namespace uc {
namespace {

using CertificatesStub = v1::IngressAdmin::Stub;
using ServedCertificate = v1::InspectIngressResponse::Certificate;

constexpr absl::Duration kServeTimeout = absl::Seconds(30);

// Waits until no ingress lists a certificate that is `outdated`.
absl::Status AwaitIngresses(Client& client,
                            const std::function<bool(const ServedCertificate&)>& outdated,
                            const Cancellation& cancellation) {
  v1::Query query;
  query.mutable_inspect_ingress();
  const absl::Time deadline = absl::Now() + kServeTimeout;
  // The first round asks all machines.
  std::vector<std::string> waiting;
  while (true) {
    UC_ASSIGN_OR_RETURN(const auto replies, client.Ask(waiting, query, cancellation));
    waiting.clear();
    for (const v1::MachineReply& reply : replies) {
      const bool has_no_ingress =
          reply.status().code() == static_cast<int>(absl::StatusCode::kFailedPrecondition);
      if (!reply.has_payload() && !has_no_ingress) {
        TransportOf(client).Warn(reply.machine() + " does not answer; it follows when it is back");
      } else if (std::ranges::any_of(reply.payload().inspect_ingress().certificates(), outdated)) {
        waiting.push_back(reply.machine());
      }
    }
    if (waiting.empty()) return absl::OkStatus();
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat(waiting.front(),
                       " still serves the earlier one; upgrade it if it runs an older release, "
                       "or see why: uc machine logs -m ",
                       waiting.front()));
    }
    if (!cancellation.Sleep(absl::Milliseconds(100))) return absl::CancelledError("cancelled");
  }
}

// PEM is ASCII, but the notes around it may be in an encoding that a string field cannot hold.
std::string AsciiOnly(std::string text) {
  std::erase_if(text, [](char c) { return !absl::ascii_isascii(c); });
  return text;
}

// Returns what kind of file the bytes are and the command that makes PEM of it, or two nulls.
std::pair<const char*, const char*> GuessBinaryFormat(absl::string_view bytes) {
  constexpr char kSequence = 0x30;
  constexpr char kInteger = 0x02;
  constexpr char kObjectId = 0x06;
  if (bytes.size() < 16 || bytes[0] != kSequence) return {};
  // The first element follows the outer length, which says in its first byte how long it is.
  const auto length = static_cast<unsigned char>(bytes[1]);
  const absl::string_view first = bytes.substr(length < 0x80 ? 2 : 2 + std::min(length - 0x80, 4));
  if (first[0] == kInteger && first[2] == 3) return {"PKCS#12", "pkcs12 -nodes"};
  if (first[0] == kObjectId) return {"PKCS#7", "pkcs7 -inform der -print_certs"};
  // An encrypted key begins with the name of its cipher.
  if (first[0] == kInteger || (first[0] == kSequence && first[2] == kObjectId)) {
    return {"a key in DER", "pkey -inform der"};
  }
  if (first[0] == kSequence) return {"a certificate in DER", "x509 -inform der"};
  return {};
}

}  // namespace

absl::StatusOr<v1::AddedCertificate> Certificates::Add(const std::string& chain,
                                                       const std::string& key,
                                                       const Cancellation& cancellation) {
  v1::AddCertificateRequest request;
  request.set_chain(AsciiOnly(chain));
  request.set_key(AsciiOnly(key));
  return Call(TransportOf(client_), &CertificatesStub::AddCertificate, request, cancellation);
}

absl::StatusOr<std::vector<v1::AddedCertificate>> Certificates::List(
    const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto list,
                      Call(TransportOf(client_), &CertificatesStub::ListCertificates,
                           v1::ListCertificatesRequest(), cancellation));
  return std::vector<v1::AddedCertificate>(list.certificates().begin(), list.certificates().end());
}

absl::StatusOr<v1::AddedCertificate> Certificates::Remove(const std::string& name,
                                                          const Cancellation& cancellation) {
  v1::RemoveCertificateRequest request;
  request.set_name(name);
  return Call(TransportOf(client_), &CertificatesStub::RemoveCertificate, request, cancellation);
}

absl::Status Certificates::AwaitServed(const v1::AddedCertificate& added,
                                       const Cancellation& cancellation) {
  const auto outdated = [&](const ServedCertificate& served) {
    return served.fingerprint() != added.fingerprint() &&
           served.source() != ServedCertificate::SOURCE_SNIPPET &&
           std::ranges::count(added.sites(), served.hostname()) > 0;
  };
  return AwaitIngresses(client_, outdated, cancellation);
}

absl::Status Certificates::AwaitGone(const v1::AddedCertificate& removed,
                                     const Cancellation& cancellation) {
  const auto outdated = [&](const ServedCertificate& served) {
    return served.fingerprint() == removed.fingerprint() &&
           served.source() == ServedCertificate::SOURCE_ADDED;
  };
  return AwaitIngresses(client_, outdated, cancellation);
}

absl::StatusOr<std::string> PemText(absl::string_view bytes, const std::string& path) {
  const auto convert = [&](const char* kind, const char* command) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is ", kind, "; convert it: openssl ",
                                                   command, " -in ", ShellQuote(path), " -out ",
                                                   ShellQuote(path + ".pem")));
  };
  std::string text = DecodeText(bytes).value_or("");
  if (absl::StrContains(text, "BEGIN ENCRYPTED") || absl::StrContains(text, "4,ENCRYPTED")) {
    return convert("an encrypted key", "pkey");
  }
  if (absl::StrContains(text, "BEGIN PKCS7")) return convert("PKCS#7", "pkcs7 -print_certs");
  if (absl::StrContains(text, "-----BEGIN ")) return text;
  if (const auto [kind, command] = GuessBinaryFormat(bytes); kind != nullptr) {
    return convert(kind, command);
  }
  return absl::InvalidArgumentError(path + " holds no certificate or key in PEM (-----BEGIN ...)");
}

}  // namespace uc
