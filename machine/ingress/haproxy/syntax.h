// Writes text so that HAProxy reads it as text, and names HAProxy's files.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace uc::haproxy {

// The map files, in the order in which new entries are added: an entry refers only to entries of
// earlier maps. See runtime_maps.h.
inline constexpr char kTurnsMap[] = "turns.map";
inline constexpr char kPoolsMap[] = "pools.map";
inline constexpr char kRouteIdsMap[] = "route-ids.map";
inline constexpr char kRoutesMap[] = "routes.map";
inline constexpr char kSplitSitesMap[] = "split-sites.map";
inline constexpr char kServerNamesMap[] = "server-names.map";
inline constexpr char kWellKnownMap[] = "well-known.map";

inline constexpr char kConfigFile[] = "haproxy.cfg";
inline constexpr char kAdminSocket[] = "admin.sock";
inline constexpr char kMasterSocket[] = "master.sock";
// The root folder of the workers, which holds only the sockets between their frontends.
inline constexpr char kJailFolder[] = "jail";

std::string CertificateFile(absl::string_view hostname);
std::string CertificateList(uint16_t port);

// Returns one word of the configuration file that stands for `text`.
std::string Quote(absl::string_view text);

// Works like Quote, for an argument in which HAProxy would expand "%[...]".
std::string QuoteFormat(absl::string_view text);

// Returns whether `text` can be part of a map's key or value, and of a command, as it is. The
// character | separates fields, and so is not plain.
bool IsPlain(absl::string_view text);

std::string Milliseconds(absl::Duration duration);

}  // namespace uc::haproxy
