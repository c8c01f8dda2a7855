#include "machine/ingress/caddy/snippet_set.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/ingress/snippets/template.h"
#include "resolver/global_options.h"

namespace uc::caddy {
namespace {

using Snippet = routes::RoutingTable::Snippet;
using Snippets = SnippetSet::Snippets;

std::pair<std::string, std::string> OwnerOf(const Snippet& snippet) {
  return {snippet.project, snippet.service};
}

// Returns `snippets` with `change` applied, sorted so that the order of changes does not matter.
Snippets WithChange(Snippets snippets, const Snippet& change) {
  std::erase_if(snippets, [&](const Snippet& one) { return OwnerOf(one) == OwnerOf(change); });
  if (!change.text.empty()) snippets.push_back(change);
  std::ranges::sort(snippets, {}, OwnerOf);
  return snippets;
}

// Checks what uc itself reads of a snippet. These errors name the snippet, and Caddy's do not.
absl::Status CheckText(const Snippet& snippet) {
  if (snippet.service.empty()) UC_RETURN_IF_ERROR(ReadGlobalOptions(snippet.text).status());
  return snippets::RenderSnippet(snippet).status();
}

absl::Status AnnotateWithSnippet(const absl::Status& status, const Snippet& snippet) {
  return Annotate(status, snippets::SnippetName(snippet));
}

absl::Status CheckUnclaimed(const Snippet& snippet, const Snippets& others) {
  for (const Snippet& other : others) {
    const auto site = std::ranges::find_first_of(snippet.sites, other.sites);
    if (site == snippet.sites.end()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(site->hostname.empty() ? absl::StrCat("port ", site->port)
                                            : "the hostname " + site->hostname,
                     " is held by the service ", other.service, ".", other.project));
  }
  return absl::OkStatus();
}

}  // namespace

void SnippetSet::Choose(const Snippets& wanted) {
  problems_.clear();
  if (TryAccept(wanted).ok()) return;
  Snippets kept = accepted_;
  std::erase_if(kept, [&](const Snippet& old) {
    return std::ranges::count(wanted, OwnerOf(old), OwnerOf) == 0;
  });
  // A snippet that was accepted earlier may have lost a file that it names.
  if (kept == wanted || !TryAccept(kept).ok()) {
    TryAccept({}).IgnoreError();
    for (const Snippet& old : kept) TryAccept(WithChange(accepted_, old)).IgnoreError();
  }
  for (const Snippet& snippet : wanted) {
    if (std::ranges::count(accepted_, snippet) != 0) continue;

    absl::Status status = CheckText(snippet);
    if (status.ok())
      status = AnnotateWithSnippet(TryAccept(WithChange(accepted_, snippet)), snippet);
    if (!status.ok()) problems_[OwnerOf(snippet)] = status;
  }
}

absl::Status SnippetSet::TryAccept(Snippets snippets) {
  std::ranges::sort(snippets, {}, OwnerOf);
  UC_ASSIGN_OR_RETURN(adapted_, snippets.empty() ? AdaptedSnippets() : validator_(snippets));
  accepted_ = std::move(snippets);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<decltype(AdaptedSnippets::sites)>> SnippetSet::Check(
    const Snippets& changes) const {
  Snippets all = accepted_;
  for (const Snippet& change : changes) all = WithChange(all, {change.project, change.service});
  std::vector<decltype(AdaptedSnippets::sites)> sites;
  for (Snippet change : changes) {
    auto& own = sites.emplace_back();
    // Other snippets may need what the global snippet defines, so its removal is validated too.
    if (change.text.empty() && !change.service.empty()) continue;
    UC_RETURN_IF_ERROR(CheckText(change));
    Snippets others = all;
    Snippets global;
    if (!all.empty() && all.front().service.empty()) {
      global = {all.front()};
      others.erase(others.begin());
    }
    absl::StatusOr<AdaptedSnippets> alone = validator_(WithChange(global, change));
    UC_RETURN_IF_ERROR(AnnotateWithSnippet(alone.status(), change));
    // An objection to the global snippet in force does not count against a service's snippet.
    if (!alone->objection.ok() &&
        (global.empty() || change.service.empty() ||
         validator_(global).value_or(AdaptedSnippets()).objection != alone->objection)) {
      return AnnotateWithSnippet(alone->objection, change);
    }
    for (auto& [site, pools] : alone->sites) {
      if (!global.empty() && global.front().sites.contains(site)) continue;
      change.sites.insert(site);
      own[site] = std::move(pools);
    }
    UC_RETURN_IF_ERROR(AnnotateWithSnippet(CheckUnclaimed(change, others), change));
    all = WithChange(all, change);
    if (!others.empty()) UC_RETURN_IF_ERROR(AnnotateWithSnippet(validator_(all).status(), change));
  }
  return sites;
}

}  // namespace uc::caddy
