// The state of one HAProxy worker, and the functions that derive it from a DesiredState.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "machine/ingress/haproxy/desired_state.h"

namespace uc::haproxy {

// A server of a pool. Servers are never deleted from a running worker, which HAProxy 2.6 cannot do
// safely. They are disabled, and later given another address.
struct Server {
  enum State {
    kEnabled,
    // The server gets no new requests, but may still have connections.
    kDraining,
    kFree,
  };

  bool operator==(const Server&) const = default;

  routes::Backend address;
  State state = kEnabled;
};

// The backends that serve one pool. All have the same servers, which are named 1, 2 and so on.
struct BackendGroup {
  // The first backend's name, with which the names of the others begin.
  std::string name;
  std::string project;
  std::string service;
  BackendSettings settings;
  std::vector<Server> servers;
};

// The entries of each map file, by the file's name.
using Maps = std::map<std::string, std::map<std::string, std::string>>;

// Everything that a worker has, whether it came from the files or through the socket.
struct Layout {
  Frontends frontends;
  // The groups, by their pool's key. A group outlasts its pool until the next reload.
  std::map<std::string, BackendGroup> groups;
  // The names of unused groups with the default settings. A running worker cannot get new backends,
  // so a new pool takes one of these.
  std::vector<std::string> spares;
  Maps maps;
  std::shared_ptr<const routes::Certificates> certificates =
      std::make_shared<routes::Certificates>();
  // The hostnames whose certificates each HTTPS port serves.
  std::map<uint16_t, std::set<std::string>> certified;
};

// Returns the other hostnames in `certified` that `hostname` covers, if it is a wildcard.
std::vector<std::string> CertifiedUnder(const std::string& hostname,
                                        const std::set<std::string>& certified);

// Returns the layout of a new worker that serves `desired`.
Layout FreshLayout(const DesiredState& desired);

struct AdjustedLayout {
  Layout layout;
  // False if only a reload can put all of the desired state in force.
  bool complete = true;
};

// Returns the layout closest to `desired` that a worker with `running` can reach through its
// socket.
AdjustedLayout AdjustLayout(const Layout& running, const DesiredState& desired);

}  // namespace uc::haproxy
