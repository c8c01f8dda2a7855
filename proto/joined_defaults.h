// The network that keeps the services of release 0.1.0 connected.
#pragma once

namespace uc {

// In format 1 of the store, the default networks of all projects were connected. A service stored
// in format 1 is put on this network until its next deploy, which keeps that behaviour. Unlike
// other networks it shares no names, because a short name meant the caller's own project.
inline constexpr char kJoinedDefaultsNetwork[] = "uc-joined-defaults";

}  // namespace uc
