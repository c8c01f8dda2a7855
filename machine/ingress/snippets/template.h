// A snippet is a Go template. This is the part of that language which makes sense when the replicas
// change and the text does not: one name that Caddy looks up stands for all of a service's
// addresses, so a `range` over them runs once, and an `if` on them holds.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

inline constexpr size_t kMaxSnippetBytes = 256 << 10;

struct RenderedSnippet {
  std::string caddyfile;
  // Those whose addresses it asks for: a project, and a name in lower case.
  std::set<std::pair<std::string, std::string>> services;
};

// InvalidArgument gives the line, and quotes nothing of the text, which may hold secrets.
absl::StatusOr<RenderedSnippet> RenderSnippet(const RoutingTable::Snippet& snippet);

// "the x-caddy of web.shop", or "the global snippet".
std::string SnippetName(const RoutingTable::Snippet& snippet);

}  // namespace uc
