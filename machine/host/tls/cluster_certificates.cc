#include "machine/host/tls/cluster_certificates.h"

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/host/tls/x509.h"

namespace uc::tls {
namespace {

constexpr absl::Duration kAuthorityLifetime = absl::Hours(24 * 365 * 100);

bool IsId(const std::string& text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

v1::ClusterKeys GenerateClusterKeys(const std::string& cluster_id, absl::Time now) {
  const x509::Key key = x509::GenerateKey();
  const x509::Certificate authority =
      x509::NewCertificate(absl::StrCat("uc ", cluster_id), key.get(), now, kAuthorityLifetime);
  x509::AddExtension(authority.get(), NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  x509::AddExtension(authority.get(), NID_key_usage, "critical,keyCertSign");
  x509::Sign(authority.get(), authority.get(), key.get());

  v1::ClusterKeys keys;
  keys.set_ca_certificate(x509::ToPem(authority));
  keys.set_ca_key(x509::ToPem(key));
  keys.set_store_key(RandomBytes(kSealKeyBytes));
  return keys;
}

absl::StatusOr<Credentials> IssueCredentials(const v1::ClusterKeys& keys,
                                             const CertificateRequest& request) {
  const x509::Certificate authority = x509::ReadCertificate(keys.ca_certificate());
  const x509::Key authority_key = x509::ReadKey(keys.ca_key());
  if (authority == nullptr || authority_key == nullptr ||
      X509_check_private_key(authority.get(), authority_key.get()) != 1 ||
      keys.store_key().size() != kSealKeyBytes) {
    return absl::InvalidArgumentError("the cluster's keys are damaged");
  }
  if (!IsId(request.machine_id) || !IsId(request.epoch_id)) {
    return absl::InvalidArgumentError("the ids of a machine and an epoch are 32 hex digits");
  }

  const x509::Key key = x509::GenerateKey();
  const x509::Certificate certificate =
      x509::NewCertificate(request.machine_id, key.get(), request.now, request.lifetime);
  x509::AddExtension(certificate.get(), NID_basic_constraints, "critical,CA:FALSE");
  x509::AddExtension(certificate.get(), NID_key_usage, "critical,digitalSignature");
  x509::AddExtension(certificate.get(), NID_ext_key_usage, "serverAuth,clientAuth");
  x509::AddExtension(
      certificate.get(), NID_subject_alt_name,
      absl::StrCat("DNS:", MachineTlsName(request.machine_id),
                   ",DNS:", StoreTlsName(request.epoch_id), ",IP:", request.address.ToString()));
  x509::Sign(certificate.get(), authority.get(), authority_key.get());
  return Credentials{.ca_certificate = keys.ca_certificate(),
                     .certificate = x509::ToPem(certificate),
                     .key = x509::ToPem(key)};
}

std::string MachineTlsName(const std::string& machine_id) { return machine_id + ".machine.uc"; }

std::string StoreTlsName(const std::string& epoch_id) { return epoch_id + ".store.uc"; }

}  // namespace uc::tls
