// Lets a snippet see the visitor, although each request comes from HAProxy over loopback. HAProxy
// describes the visitor in headers. The first routes of a server keep these in variables, and the
// snippet is rewritten to read the variables.
#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"
#include "machine/ingress/caddy/caddy_json.h"

namespace uc::caddy {

inline constexpr char kSecretHeader[] = "X-Uc-Secret";

// Returns the routes that fill the variables, and that remove HAProxy's own headers. `verified` has
// the server's hostnames that have client authentication, `required` those among them that demand a
// certificate, and `all` every hostname.
Json VisitorRoutes(const std::set<std::string>& all, const std::set<std::string>& verified,
                   const std::set<std::string>& required);

// Rewrites the matchers, placeholders and proxies under `json`. `has_client_ip` says whether Caddy
// has the matcher of that name. Returns InvalidArgument if a rule would act on a wrong value. A
// setting that merely has no effect updates `objection`.
absl::Status RewriteForVisitor(Json& json, bool has_client_ip, absl::Status& objection);

// Makes a server believe HAProxy, and nobody else, about the visitor.
void TrustOnlyHaproxy(Json& server, bool has_client_ip, absl::Status& objection);

// Keeps the secret and the address of the loopback hop out of one of Caddy's logs.
void FilterLog(Json& log);

}  // namespace uc::caddy
