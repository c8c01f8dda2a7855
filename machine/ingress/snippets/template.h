// Renders a snippet, which is a Go template. Only the part of that language is supported whose
// output stays the same when replicas change. One DNS name, the pool, stands for all of a service's
// addresses, so a `range` over the addresses runs once and an `if` on them is always true.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc::snippets {

inline constexpr size_t kMaxSnippetBytes = 256 << 10;

struct RenderedSnippet {
  std::string caddyfile;
  // The services whose addresses the snippet uses, each as a project and a lower-case name.
  std::set<std::pair<std::string, std::string>> services;
};

// An InvalidArgument error gives the line number but quotes none of the text, which may hold
// secrets.
absl::StatusOr<RenderedSnippet> RenderSnippet(const routes::RoutingTable::Snippet& snippet);

// Returns the snippet's name for messages: "the x-caddy of web.shop", or "the global snippet".
std::string SnippetName(const routes::RoutingTable::Snippet& snippet);

}  // namespace uc::snippets
