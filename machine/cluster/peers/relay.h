// Calls that go around a broken link between two machines, through a third.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Marks an error as the lack of an answer, as opposed to an error that the machine answered with.
absl::Status MarkUnanswered(absl::Status status);
bool IsUnanswered(const absl::Status& status);

// Sends a call directly and, if a machine that is live gives no answer, once more through another
// machine. After that has worked, calls take the same way at once for a while. Thread-safe.
class RelayRouter {
 public:
  template <typename Response>
  using SendDirectly = std::function<void(const Peers::Call&, Peers::Done<Response>)>;
  // The call names the machine that is to relay.
  using SendToRelay = std::function<void(const Peers::Call&, const v1::RelayRequest&,
                                         Peers::Done<v1::RelayResponse>)>;

  // `machine_id` is this machine's. The router must outlive its calls.
  RelayRouter(const Mirror& mirror, std::string machine_id, SendToRelay send_to_relay)
      : mirror_(mirror),
        machine_id_(std::move(machine_id)),
        send_to_relay_(std::move(send_to_relay)) {}

  // As in Peers. A ping is never relayed, since its purpose is to test the link.
  void Ask(const Peers::Call& call, const v1::Query& query, SendDirectly<v1::Answer> direct,
           Peers::Done<v1::Answer> done);
  void Instruct(const Peers::Call& call, const v1::Order& order,
                SendDirectly<v1::OrderResult> direct, Peers::Done<v1::OrderResult> done);

  // The id of the machine that now relays the calls to `machine_id`. Empty if none does.
  std::string CurrentRelay(const std::string& machine_id) const;

 private:
  struct Detour {
    std::string relay_id;
    absl::Time until;
  };

  template <typename Response>
  void Route(const Peers::Call& call, const v1::RelayRequest& request,
             SendDirectly<Response> direct, Peers::Done<Response> done);
  // An error of the relay itself is marked as unanswered.
  template <typename Response>
  void SendThrough(const std::string& relay_id, const Peers::Call& call, v1::RelayRequest request,
                   Peers::Done<Response> done);
  // Empty if the machine is not live, or no third one is.
  std::string ChooseRelay(const std::string& machine_id);
  void NoteResult(const std::string& machine_id, const std::string& relay_id, bool answered);

  const Mirror& mirror_;
  const std::string machine_id_;
  const SendToRelay send_to_relay_;

  mutable absl::Mutex mutex_;
  // By the id of the machine that cannot be reached.
  std::map<std::string, Detour> detours_ ABSL_GUARDED_BY(mutex_);
  // Relays are tried in turn.
  size_t choices_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The third machine's part: passes the request on directly, and waits for the answer.
absl::StatusOr<v1::RelayResponse> PassOn(Peers& peers, const v1::RelayRequest& request,
                                         const Cancellation& cancellation);
// The same for an image, whose pieces go to `sink`.
absl::Status PassImageOn(Peers& peers, const v1::ExportImageRequest& request,
                         absl::Duration timeout, const Cancellation& cancellation,
                         const std::function<absl::Status(absl::string_view)>& sink);

}  // namespace uc
