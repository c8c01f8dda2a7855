#include "machine/host/process/port_probe.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "absl/time/clock.h"
#include "base/fd.h"
#include "machine/host/process/sockets.h"

namespace uc::process {
namespace {

// Nothing listens on the port of the discard service, so the kernel itself answers there, however
// busy its programs are.
constexpr uint16_t kDiscardPort = 9;
constexpr size_t kMaxProbeSockets = 512;

// The connection attempts that are in flight together.
class ProbeBatch {
 public:
  size_t size() const { return attempts_.size(); }

  void Begin(Ipv4Address address, uint16_t port, bool asked, ProbeResult& result) {
    Attempt attempt = {Fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)), port,
                       asked, &result};
    // A shortage of sockets here says nothing against the target.
    if (!attempt.socket.valid()) {
      result.reachable = true;
      return;
    }
    // The kernel then delays the handshake's last packet, and closing sends a reset in its place.
    const int off = 0;
    const linger reset = {.l_onoff = 1, .l_linger = 0};
    setsockopt(attempt.socket.get(), IPPROTO_TCP, TCP_QUICKACK, &off, sizeof off);
    setsockopt(attempt.socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    const SocketAddress target(address, port);
    const int error = connect(attempt.socket.get(), target.get(), target.size()) == 0 ? 0 : errno;
    if (error != EINPROGRESS) return Record(attempt, error);
    attempts_.push_back(std::move(attempt));
  }

  // Waits for the attempts, and closes each as soon as it has its answer.
  void Finish(absl::Duration timeout) {
    const absl::Time deadline = absl::Now() + timeout;
    std::vector<pollfd> waiting;
    waiting.reserve(attempts_.size());
    for (const Attempt& attempt : attempts_) waiting.push_back({attempt.socket.get(), POLLOUT, 0});
    for (size_t left = waiting.size(); left > 0;) {
      const int64_t milliseconds =
          std::max<int64_t>(absl::ToInt64Milliseconds(deadline - absl::Now()), 0);
      const int ready = poll(waiting.data(), waiting.size(), static_cast<int>(milliseconds));
      if (ready < 0 && errno == EINTR) continue;
      if (ready <= 0) break;
      for (size_t index = 0; index < waiting.size(); ++index) {
        if (waiting[index].revents == 0) continue;
        int error = 0;
        socklen_t size = sizeof error;
        getsockopt(waiting[index].fd, SOL_SOCKET, SO_ERROR, &error, &size);
        Record(attempts_[index], error);
        attempts_[index].socket = Fd();
        waiting[index].fd = -1;
        --left;
      }
    }
    attempts_.clear();
  }

 private:
  struct Attempt {
    Fd socket;
    uint16_t port;
    // Whether the caller named the port.
    bool asked;
    ProbeResult* result;
  };

  static void Record(const Attempt& attempt, int error) {
    if (error != 0 && error != ECONNREFUSED) return;
    attempt.result->reachable = true;
    if (attempt.asked)
      (error == 0 ? attempt.result->open : attempt.result->refused).insert(attempt.port);
  }

  std::vector<Attempt> attempts_;
};

}  // namespace

std::vector<ProbeResult> ProbePorts(const std::vector<ProbeTarget>& targets,
                                    absl::Duration timeout) {
  std::vector<ProbeResult> results(targets.size());
  ProbeBatch batch;
  for (size_t index = 0; index < targets.size(); ++index) {
    const ProbeTarget& target = targets[index];
    if (batch.size() + target.ports.size() >= kMaxProbeSockets) batch.Finish(timeout);
    batch.Begin(target.address, kDiscardPort, /*asked=*/false, results[index]);
    for (const uint16_t port : target.ports)
      batch.Begin(target.address, port, /*asked=*/true, results[index]);
  }
  batch.Finish(timeout);
  return results;
}

}  // namespace uc::process
