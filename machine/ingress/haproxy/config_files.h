// Writes the files from which a new HAProxy worker gets a layout.
#pragma once

#include <map>
#include <string>

#include "machine/ingress/haproxy/layout.h"

namespace uc::haproxy {

// Returns the content of each file, by its path inside `folder`. HAProxy 2.6 and later accept them.
std::map<std::string, std::string> ConfigFiles(const Layout& layout, const std::string& folder);

// Returns the configuration and the routes for people to read, with secrets hidden.
std::string DescribeLayout(const Layout& layout, const std::string& folder);

}  // namespace uc::haproxy
