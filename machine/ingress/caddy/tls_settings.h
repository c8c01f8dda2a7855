// What a snippet's `tls` directive asks of the handshake, which HAProxy performs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/ingress/caddy/snippet_server.h"

namespace uc::caddy {

struct TlsSettings {
  struct ClientAuth {
    bool required = true;
    // The trusted authorities, as DER in base64 and as the paths of PEM files.
    std::vector<std::string> authorities;
    std::vector<std::string> authority_files;
    // If not empty, the only certificates that are accepted, as DER in base64.
    std::vector<std::string> leaves;
  };

  // The paths of `tls CERTIFICATE KEY`. Both are empty if uc supplies the certificate.
  std::string certificate_file;
  std::string key_file;
  bool acme = true;
  std::optional<ClientAuth> client_auth;
};

// Reads the files that `settings` name, and returns the site without its listener. An
// InvalidArgument error names a file that is missing or unusable.
absl::StatusOr<SnippetServer::ServedSite> LoadTlsSettings(const TlsSettings& settings);

}  // namespace uc::caddy
