#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/network/mesh/mesh.h"

namespace uc {

// Decides, from WireGuard's counters, when the link to one peer is dead and which endpoint to try
// next. It does no I/O and reads no clock.
class LinkKeeper {
 public:
  // How often a working link is looked at.
  static constexpr absl::Duration kRestInterval = absl::Seconds(10);
  // WireGuard answers any data within ten seconds, with a keepalive if it has nothing to say.
  static constexpr absl::Duration kProbeTimeout = absl::Seconds(12);
  // WireGuard repeats a handshake only after five seconds, so the first dials come faster.
  static constexpr int kQuickDials = 60;
  static constexpr absl::Duration kSlowDialInterval = absl::Seconds(6);

  struct Step {
    enum class Action : uint8_t {
      kNone,
      // Send the peer a packet, so that it owes an answer.
      kProbe,
      // Forget the session and start a handshake with `endpoint`.
      kDial,
    };

    Action action = Action::kNone;
    std::string endpoint;
  };

  // `last_working` may be empty. The two ends of a link should differ in `quick_dial_interval`:
  // handshakes that cross cancel each other.
  LinkKeeper(std::string last_working, absl::Duration quick_dial_interval);

  void SetEndpoints(std::vector<std::string> endpoints);

  // Call it when WireGuard does not know the peer. Returns the endpoint to add it with, if any.
  std::string Begin(absl::Time now);

  // May be called at any time, and should be at next_look().
  Step Look(const MeshLink& link, absl::Time now);

  absl::Time next_look() const { return next_look_; }

  // Where the peer was last heard from, which need not be one of its endpoints.
  const std::string& last_working() const { return last_working_; }

 private:
  Step Rest(const MeshLink& link, absl::Time now);
  Step Dial(absl::Time now);

  absl::Duration quick_dial_interval_;
  std::vector<std::string> endpoints_;
  std::string last_working_;
  uint64_t received_bytes_ = 0;
  // Since the link last worked.
  int dials_ = 0;
  size_t next_candidate_ = 0;
  bool probed_ = false;
  absl::Time next_look_ = absl::InfinitePast();
};

}  // namespace uc
