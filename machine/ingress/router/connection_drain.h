// Decides when a TCP connection to an outgoing replica has no work in flight.
#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace uc::router {

// Follows one connection through the bits that the packet rules keep in its conntrack mark. Does no
// I/O, and is not thread-safe.
class ConnectionDrain {
 public:
  // A replica that has answered and then been silent for this long has nothing more to send.
  static constexpr absl::Duration kQuietPeriod = absl::Seconds(1);

  struct Decision {
    // Whether the drain is to wait for the connection.
    bool busy = false;
    // The bits to change in the mark before the next observation.
    uint32_t set = 0;
    uint32_t clear = 0;
  };

  Decision Observe(uint32_t mark, absl::Time now);
  // Ends one wait. A later wait again gives the requests that are in flight by then their time.
  void ForgetRequests() { requests_ = 0; }

 private:
  bool observed_ = false;
  absl::Time last_active_;
  // How many observations after the first have found a new request.
  int requests_ = 0;
};

}  // namespace uc::router
