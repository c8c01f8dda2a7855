// Writes the backends of HAProxy's configuration.
//
// A pool has three backends. The first applies the pool's policy, and sends a request to the server
// whose turn it is. Its servers have no weight, so its one retry goes to the frontend `retry`. That
// frontend holds the request while the pool has no server, and passes it to the second backend,
// which tries many servers, but only until one accepts the connection. So a request reaches a
// replica twice at most, however many replicas are dead.
//
// The third backend takes gRPC. A call is never sent twice, so that backend works alone.
#pragma once

#include <string>
#include <vector>

#include "machine/ingress/haproxy/layout.h"

namespace uc::haproxy {

inline constexpr char kGrpcSuffix[] = ":grpc";

struct BackendSection {
  std::string name;
  // What follows the address in the declaration of each server.
  std::string server_options;
};

// Returns a short text that differs between settings which admit different visitors. It is empty if
// the settings admit everyone.
std::string GuardOf(const BackendSettings& settings);

// Returns the backends of the group that serves the pool `key`.
std::vector<BackendSection> SectionsOf(const std::string& key, const BackendGroup& group);

// Returns the text of those backends, in which $FOLDER stands for HAProxy's folder. A spare group
// has an empty key.
std::string BackendConfig(const std::string& key, const BackendGroup& group);

}  // namespace uc::haproxy
