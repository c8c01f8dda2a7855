// Turns a certificate and key from outside into a form that the ingress is sure to load.
#pragma once

#include "absl/status/statusor.h"
#include "machine/host/tls/site_certificates.h"

namespace uc::tls {

// Finds one private key and its certificate among the PEM blocks of both fields, in any order and
// with any text around them. Returns them encoded anew: the key in PKCS#8, and the chain from the
// key's certificate upwards, without the root and without unrelated certificates.
//
// Refuses what a TLS server at OpenSSL's security level 2 would refuse, and a result over 14 KiB.
// It does not check names or dates. No error quotes the input.
absl::StatusOr<ChainAndKey> NormalizeBundle(const ChainAndKey& bundle);

}  // namespace uc::tls
