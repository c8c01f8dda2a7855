// Reads what Caddy's JSON says about TLS. Caddy itself acts on none of it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/ingress/caddy/caddy_json.h"
#include "machine/ingress/caddy/tls_settings.h"

namespace uc::caddy {

// Refuses the ways to obtain certificates that uc does not have. `app` is Caddy's TLS app, and
// `acme_ca` is the option of the global snippet.
absl::Status CheckIssuers(const Json& app, const std::string& acme_ca);

// Returns the settings of an HTTPS site of `server`. Returns InvalidArgument if the site cannot be
// served safely. A setting that merely has no effect updates `objection`.
absl::StatusOr<TlsSettings> ReadTlsSettings(const Json& app, const Json& server,
                                            const std::string& hostname, absl::Status& objection);

}  // namespace uc::caddy
