#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/ingress/proxy/adapted.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// The snippets that Caddy accepts together. One that it does not is left out, or keeps its earlier
// text, so that it disturbs no other.
class SnippetSet {
 public:
  using Snippets = std::vector<RoutingTable::Snippet>;
  // Has Caddy check them as one configuration. The global one is first.
  using Judge = std::function<absl::StatusOr<Adapted>(const Snippets&)>;

  explicit SnippetSet(Judge judge) : judge_(std::move(judge)) {}

  void Choose(const Snippets& wanted);

  // Judges `changes` in place of the snippets of their services; an empty one stands for none.
  // Returns the sites of each. InvalidArgument names the one at fault.
  absl::StatusOr<std::vector<decltype(Adapted::sites)>> Check(const Snippets& changes) const;

  const Snippets& accepted() const { return accepted_; }
  const Adapted& adapted() const { return adapted_; }
  // By project and service: why the wanted text is not among the accepted.
  const std::map<std::pair<std::string, std::string>, absl::Status>& problems() const {
    return problems_;
  }

 private:
  // Accepts them if Caddy does.
  absl::Status Try(Snippets snippets);

  Judge judge_;
  Snippets accepted_;
  Adapted adapted_;
  std::map<std::pair<std::string, std::string>, absl::Status> problems_;
};

}  // namespace uc
