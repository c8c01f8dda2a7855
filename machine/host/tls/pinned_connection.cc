#include "machine/host/tls/pinned_connection.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/host/tls/x509.h"

namespace uc::tls {
namespace {

using Context = x509::Owned<SSL_CTX, SSL_CTX_free>;

constexpr size_t kLengthBytes = 4;

std::string FingerprintOf(const X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
  unsigned int size = 0;
  UC_CHECK(X509_digest(certificate, EVP_sha256(), digest.data(), &size) == 1);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
}

Context NewContext() {
  Context context(SSL_CTX_new(TLS_method()));
  UC_CHECK(context != nullptr);
  UC_CHECK(SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) == 1);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

// The server sends its CA's certificate in the chain. That certificate is trusted if it has the
// pinned fingerprint, and nothing else is trusted.
int VerifyPinned(X509_STORE_CTX* verification, void* fingerprint) {
  const STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(verification);
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    X509* certificate = sk_X509_value(chain, i);
    if (FingerprintOf(certificate) == *static_cast<const std::string*>(fingerprint))
      X509_STORE_add_cert(X509_STORE_CTX_get0_store(verification), certificate);
  }
  return X509_verify_cert(verification) == 1 ? 1 : 0;
}

}  // namespace

std::string CertificateFingerprint(const std::string& pem) {
  const x509::Certificate certificate = x509::ReadCertificate(pem);
  return certificate == nullptr ? "" : FingerprintOf(certificate.get());
}

PinnedConnection::PinnedConnection(ssl_st* tls) : tls_(tls, SSL_free) { UC_CHECK(tls != nullptr); }

absl::StatusOr<PinnedConnection> PinnedConnection::Accept(int socket,
                                                          const Credentials& credentials,
                                                          absl::Time deadline) {
  const Context context = NewContext();
  PinnedConnection connection(SSL_new(context.get()));
  SSL* tls = connection.tls_.get();
  const x509::Certificate authority = x509::ReadCertificate(credentials.ca_certificate);
  if (authority == nullptr ||
      SSL_use_certificate(tls, x509::ReadCertificate(credentials.certificate).get()) != 1 ||
      SSL_use_PrivateKey(tls, x509::ReadKey(credentials.key).get()) != 1 ||
      SSL_add1_chain_cert(tls, authority.get()) != 1 || SSL_set_fd(tls, socket) != 1) {
    return absl::InternalError("this machine's certificate cannot be used");
  }
  UC_RETURN_IF_ERROR(connection.RetryUntilDone([&] { return SSL_accept(tls); }, deadline));
  return connection;
}

absl::StatusOr<PinnedConnection> PinnedConnection::Connect(int socket,
                                                           const std::string& ca_fingerprint,
                                                           absl::Time deadline) {
  const Context context = NewContext();
  std::string fingerprint = ca_fingerprint;
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context.get(), VerifyPinned, &fingerprint);
  PinnedConnection connection(SSL_new(context.get()));
  SSL* tls = connection.tls_.get();
  // A name that begins with a dot matches any of its subdomains.
  UC_CHECK(X509_VERIFY_PARAM_set1_host(SSL_get0_param(tls), MachineTlsName("").c_str(), 0) == 1);
  UC_CHECK(SSL_set_fd(tls, socket) == 1);
  const absl::Status handshake =
      connection.RetryUntilDone([&] { return SSL_connect(tls); }, deadline);
  const auto verify_result = SSL_get_verify_result(tls);
  if (verify_result == X509_V_ERR_CERT_NOT_YET_VALID ||
      verify_result == X509_V_ERR_CERT_HAS_EXPIRED)
    return absl::UnavailableError("its certificate is not valid now: is this host's clock right?");
  if (verify_result != X509_V_OK)
    return absl::PermissionDeniedError("its certificate is not from the CA that the token pins");
  UC_RETURN_IF_ERROR(handshake);
  return connection;
}

absl::Status PinnedConnection::Send(const std::string& message, absl::Time deadline) {
  std::string bytes;
  for (size_t i = kLengthBytes; i-- > 0;)
    bytes.push_back(static_cast<char>(message.size() >> 8 * i));
  bytes += message;
  size_t written = 0;
  return RetryUntilDone(
      [&] { return SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written); }, deadline);
}

absl::StatusOr<std::string> PinnedConnection::Receive(size_t max_bytes, absl::Time deadline) {
  UC_ASSIGN_OR_RETURN(const std::string length, Read(kLengthBytes, deadline));
  size_t bytes = 0;
  for (const char byte : length) bytes = bytes << 8 | static_cast<unsigned char>(byte);
  if (bytes <= max_bytes) return Read(bytes, deadline);
  return absl::ResourceExhaustedError(absl::StrCat("a message has at most ", max_bytes, " bytes"));
}

absl::StatusOr<std::string> PinnedConnection::Read(size_t bytes, absl::Time deadline) {
  std::string text(bytes, '\0');
  for (size_t have = 0, more = 0; have < bytes; have += more) {
    UC_RETURN_IF_ERROR(RetryUntilDone(
        [&] { return SSL_read_ex(tls_.get(), &text[have], bytes - have, &more); }, deadline));
  }
  return text;
}

absl::Status PinnedConnection::RetryUntilDone(const std::function<int()>& call,
                                              absl::Time deadline) {
  while (absl::Now() < deadline) {
    ERR_clear_error();
    errno = 0;
    const int result = call();
    if (result == 1) return absl::OkStatus();
    const int error = SSL_get_error(tls_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
      const char* reason = ERR_reason_error_string(ERR_get_error());
      if (reason == nullptr) reason = errno == 0 ? "closed" : std::strerror(errno);
      return absl::UnavailableError(absl::StrCat("the connection broke: ", reason));
    }
    pollfd event = {.fd = SSL_get_fd(tls_.get()), .events = POLLIN};
    if (error == SSL_ERROR_WANT_WRITE) event.events = POLLOUT;
    const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
    if (left >= 0) poll(&event, 1, static_cast<int>(left) + 1);
  }
  return absl::DeadlineExceededError("no answer");
}

}  // namespace uc::tls
