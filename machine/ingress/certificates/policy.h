// Where a hostname's certificate comes from, and when it is asked for.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

// The hostnames that need certificates, each with whether ACME may supply it.
using SecureHostnames = std::map<std::string, bool>;

// InvalidArgument names the setting by its flag, and by its option in a Caddyfile.
absl::Status ValidateAcme(const v1::AcmeSettings& acme);

// The URL of the ACME directory. Empty means the cluster's own authority.
std::string DirectoryFor(const std::string& hostname, const v1::AcmeSettings& acme);

// How long to wait after so many failures in a row.
absl::Duration BackOff(uint32_t failures);

// When to ask `directory` next. `obtainer_at_work` is whether the record's obtainer may still be
// trying, and `generation` is that of the settings.
absl::Time NextAttempt(const v1::CertificateRecord& record, const std::string& directory,
                       uint64_t generation, bool obtainer_at_work);

}  // namespace uc
