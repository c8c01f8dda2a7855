// Writes the frontends of HAProxy's configuration, which find each request's pool.
#pragma once

#include <string>

#include "machine/ingress/haproxy/layout.h"

namespace uc::haproxy {

// Returns the text of the frontends and of the backends that belong to no pool. In it, $FOLDER
// stands for HAProxy's folder. With `shares_https_port`, port 443 also leads to kOwnProxyPool.
std::string FrontendConfig(const Frontends& frontends, bool shares_https_port);

// Returns the site's line in its port's list of certificates. `folder` ends with a slash.
std::string CertificateListEntry(const routes::RoutingTable::Site& site, const Layout& layout,
                                 const std::string& folder);

// Returns the name of the file with the authorities of the site's visitors.
std::string AuthoritiesFile(const routes::RoutingTable::Site& site);

// Returns whether a configuration with the result of FrontendConfig listens on the port.
bool ConfigListensOn(const std::string& config, uint16_t port);

}  // namespace uc::haproxy
