#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/network/mesh/wireguard.h"

namespace uc::mesh {

// Decides, from WireGuard's counters, when the link to one peer is dead and which endpoint to try
// next. The selector does no I/O and reads no clock: the caller carries out each Decision. Not
// thread-safe.
class EndpointSelector {
 public:
  // How often a working link is checked.
  static constexpr absl::Duration kCheckInterval = absl::Seconds(10);
  // WireGuard answers any data within ten seconds, with a keepalive if it has nothing else to send.
  static constexpr absl::Duration kProbeTimeout = absl::Seconds(12);
  // WireGuard repeats a handshake only after five seconds, so this many dials are first made at the
  // quick interval.
  static constexpr int kQuickDials = 60;
  static constexpr absl::Duration kSlowDialInterval = absl::Seconds(6);

  struct Decision {
    enum class Action : uint8_t {
      kNone,
      // Send the peer a packet, which its WireGuard must answer.
      kProbe,
      // Forget the session and start a handshake with `endpoint`.
      kDial,
    };

    Action action = Action::kNone;
    std::string endpoint;
  };

  // `last_working` may be empty. The two ends of a link should have different values of
  // `quick_dial_interval`, because handshakes that cross cancel each other.
  EndpointSelector(std::string last_working, absl::Duration quick_dial_interval);

  // Sets the peer's known endpoints. If they change while the link is down, dialling starts over.
  void SetEndpoints(std::vector<std::string> endpoints);

  // Call this when WireGuard does not know the peer. Returns the endpoint to add the peer with, or
  // an empty string if there is none.
  std::string FirstDial(absl::Time now);

  // Takes the link's current status and returns what to do. This may be called at any time, and
  // should be called at next_check().
  Decision Observe(const LinkStatus& link, absl::Time now);

  absl::Time next_check() const { return next_check_; }

  // Returns where the peer was last heard from, which need not be one of its known endpoints.
  const std::string& last_working() const { return last_working_; }

 private:
  Decision OnLinkWorking(const LinkStatus& link, absl::Time now);
  Decision Dial(absl::Time now);

  absl::Duration quick_dial_interval_;
  std::vector<std::string> endpoints_;
  std::string last_working_;
  uint64_t received_bytes_ = 0;
  // The number of dials since the link last worked.
  int dials_ = 0;
  size_t next_candidate_ = 0;
  bool probed_ = false;
  absl::Time next_check_ = absl::InfinitePast();
};

}  // namespace uc::mesh
