#pragma once

#include <netinet/in.h>

#include <list>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/network/relay/event_loop.h"

namespace uc::relay {

// Relays UDP. Each flow of a visitor gets a socket of its own, which brings the answers back.
class DatagramRelay {
 public:
  // The loop must outlive the relay, and must not run after it.
  static absl::StatusOr<std::unique_ptr<DatagramRelay>> Start(EventLoop& loop);

 private:
  struct Route {
    std::string key;
    sockaddr_in6 visitor;
    in6_pktinfo called;
    Fd socket;
    absl::Time used_at;
  };
  using Routes = std::list<Route>;

  DatagramRelay(EventLoop& loop, Fd listener) : loop_(loop), listener_(std::move(listener)) {}

  bool ReceiveFromVisitor();
  bool ReceiveFromReplica(Routes::iterator route);
  absl::StatusOr<Routes::iterator> FindRoute(const sockaddr_in6& visitor,
                                             const in6_pktinfo& called);
  void MarkUsed(Routes::iterator route);
  void Drop(Routes::iterator route);

  EventLoop& loop_;
  const Fd listener_;
  // The routes, with the one that has been idle longest first.
  Routes routes_;
  std::map<std::string, Routes::iterator> by_key_;
};

}  // namespace uc::relay
