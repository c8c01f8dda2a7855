#include "machine/ingress/caddy/replica_tracker.h"

#include "machine/ingress/caddy/caddy_config.h"
#include "machine/ingress/snippets/template.h"

namespace uc::caddy {
namespace {

// Caddy counts an answer's age from when it reads the answer, a little after the answer was sent.
constexpr absl::Duration kAnswerDelay = absl::Milliseconds(50);

}  // namespace

void ReplicaTracker::SetSnippets(const std::vector<routes::RoutingTable::Snippet>& snippets) {
  decltype(answers_) kept;
  for (const routes::RoutingTable::Snippet& snippet : snippets) {
    const absl::StatusOr<snippets::RenderedSnippet> rendered = snippets::RenderSnippet(snippet);
    if (!rendered.ok()) continue;
    for (const auto& service : rendered->services) kept[service] = answers_[service];
  }
  answers_ = std::move(kept);
}

void ReplicaTracker::SetRoutes(const routes::RoutingTable& routes, absl::Time now) {
  for (auto& [service, previous] : answers_) {
    Answer answer;
    if (const auto* members = routes.Find(service.first, service.second)) {
      for (const routes::RoutingTable::Member& member : *members)
        answer.push_back({member.address});
    }
    if (const auto own = routes.snippet_backends.find(service);
        own != routes.snippet_backends.end()) {
      answer.insert(answer.end(), own->second.begin(), own->second.end());
    }
    if (answer == previous) continue;
    for (const routes::Backend& backend : answer) Add(backend.address);
    previous = std::move(answer);
    fresh_at_ = now + kUpstreamRefresh + kAnswerDelay;
  }
}

}  // namespace uc::caddy
