// The table from which the DNS process answers, and its encoding. A field of the RoutingTable
// reaches the zones only if table.cc and dns_table.proto name it.
#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "machine/network/dns/released_caddy.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// Copying a table is cheap, because the copies share their large parts.
struct Table {
  std::shared_ptr<const routes::RoutingTable> routes = std::make_shared<routes::RoutingTable>();
  ReleasedCaddy released_caddy;
};

// Returns the update that turns `before` into `after`, or an empty string if they differ in nothing
// that the zones use. The cost is that of the changes, and not of the whole table.
std::string EncodeUpdate(const Table& before, const Table& after);

// Applies the result of EncodeUpdate. Leaves `table` alone
// if `update` is not valid.
absl::Status ApplyUpdate(absl::string_view update, Table& table);

}  // namespace uc::dns
