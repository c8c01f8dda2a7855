#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/ingress/caddy/adapted_snippets.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// The set of snippets that Caddy accepts together. A snippet that Caddy rejects is left out, or
// keeps its earlier text, so that it does not disturb the others. Not thread-safe.
class SnippetSet {
 public:
  using Snippets = std::vector<routes::RoutingTable::Snippet>;
  // Has Caddy check the snippets as one configuration. The global snippet comes first.
  using Validator = std::function<absl::StatusOr<AdaptedSnippets>(const Snippets&)>;

  explicit SnippetSet(Validator validator) : validator_(std::move(validator)) {}

  // Accepts as many of `wanted` as possible, and records a problem for each of the others.
  void Choose(const Snippets& wanted);

  // Validates `changes` in place of the current snippets of their services, where an empty text
  // removes a snippet. Returns the sites of each change. InvalidArgument names the snippet at
  // fault.
  absl::StatusOr<std::vector<decltype(AdaptedSnippets::sites)>> Check(
      const Snippets& changes) const;

  const Snippets& accepted() const { return accepted_; }
  const AdaptedSnippets& adapted() const { return adapted_; }
  // Returns, by project and service, why each wanted snippet that was not accepted was rejected.
  const std::map<std::pair<std::string, std::string>, absl::Status>& problems() const {
    return problems_;
  }

 private:
  // Makes `snippets` the accepted set, if Caddy accepts them.
  absl::Status TryAccept(Snippets snippets);

  Validator validator_;
  Snippets accepted_;
  AdaptedSnippets adapted_;
  std::map<std::pair<std::string, std::string>, absl::Status> problems_;
};

}  // namespace uc::caddy
