// The DNS names that Caddy looks up to find the replicas that a snippet names.
#pragma once

#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "machine/network/dns/backend_rotation.h"
#include "machine/network/dns/message.h"
#include "machine/network/routes/ingress_names.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

inline constexpr absl::string_view kIngressZone = "._uc";

bool IsInIngressZone(absl::string_view name);

// Returns the A name that resolves to the members of `pool` that have `port`. The port is in the
// name because Caddy caches answers by name alone.
std::string PoolQuestion(absl::string_view pool, absl::string_view port);

// Answers Caddy's questions from an index of one RoutingTable. Not thread-safe.
class IngressZone {
 public:
  explicit IngressZone(const routes::RoutingTable& routes);

  Answer Resolve(const Question& question);

 private:
  // The backends by the name of a pool, or by a PoolQuestion if their ports are known.
  std::map<std::string, BackendRotation> pools_;
};

}  // namespace uc::dns
