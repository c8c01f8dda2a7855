#include "machine/network/dns/responder.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/accept_loop.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/forwarder.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/dns/message_channel.h"
#include "machine/network/dns/query_limits.h"
#include "machine/network/dns/released_caddy.h"
#include "machine/network/dns/service_zone.h"
#include "machine/network/dns/table_file.h"

namespace uc::dns {
namespace {

constexpr int kMaxForwards = 256;
constexpr int kMaxForwardsPerClient = 128;
constexpr int kMaxConnections = 128;
constexpr int kMaxConnectionsPerClient = 32;
constexpr absl::Duration kIdleTimeout = absl::Seconds(10);
// The receive buffer is large, to hold the queries that arrive while the process restarts.
constexpr int kReceiveBufferBytes = 2 << 20;
constexpr size_t kMaxUdpQueryBytes = 4096;
constexpr absl::Duration kPausePollInterval = absl::Milliseconds(5);

struct Port {
  uint16_t number;
  int type;
};

// The ingress has a socket and a thread of its own, so that no flood from a container delays it.
enum SocketIndex : uint8_t { kServiceUdp, kServiceTcp, kIngressUdp };
constexpr std::array<Port, 3> kPorts = {{{ports::kDnsPort, SOCK_DGRAM},
                                         {ports::kDnsPort, SOCK_STREAM},
                                         {ports::kIngressDnsPort, SOCK_DGRAM}}};

// A query that arrived over UDP, with what is needed to reply to it.
struct Datagram {
  void Reply(const Answer& answer) const { Reply(EncodeReply(query, answer, Transport::kUdp)); }
  void Reply(const std::string& reply) const {
    sendto(socket->get(), reply.data(), reply.size(), 0, sender.get(), sender.size());
  }

  const Fd* socket = nullptr;
  process::SocketAddress sender;
  std::string wire;
  Query query;
};

// Implements Responder with one listening thread for each socket. Each forwarded query and each TCP
// connection gets a thread of its own, within limits for each client.
class ThreadedResponder final : public Responder {
 public:
  ThreadedResponder(const Options& options, const std::vector<Fd>& sockets, Fd stop_event)
      : machine_id_(options.machine_id),
        host_lookup_path_(options.table_path + kHostLookupSuffix),
        sockets_(sockets),
        stop_event_(std::move(stop_event)),
        table_(options.table_path),
        forwarder_(options.resolv_conf, options.address, no_stop_event_),
        rate_(options.queries_per_second) {
    listeners_.Run([this](const Cancellation&) { ServeIngress(); });
    listeners_.Run([this](const Cancellation&) { ServeUdp(); });
    listeners_.Run([this](const Cancellation& stopping) { AcceptConnections(stopping); });
  }

  ~ThreadedResponder() override { eventfd_write(stop_event_.get(), 1); }

  void Ping() override {
    const absl::MutexLock ingress_lock(&ingress_mutex_);
    const absl::MutexLock services_lock(&services_mutex_);
    table_.Latest();
  }

 private:
  // Waits for the next query that needs a reply. Returns nothing when the server stops.
  std::optional<Datagram> NextDatagram(SocketIndex index) const {
    const Fd& socket = sockets_[index];
    std::array<char, kMaxUdpQueryBytes> buffer;
    while (process::AwaitReady(socket.get(), POLLIN, stop_event_)) {
      process::SocketAddress sender;
      const ssize_t size = recvfrom(socket.get(), buffer.data(), buffer.size(), 0,
                                    sender.mutable_get(), sender.mutable_size());
      std::string wire(buffer.data(), std::max<ssize_t>(size, 0));
      if (std::optional<Query> query = ParseQuery(wire)) {
        return Datagram{&socket, sender, std::move(wire), *std::move(query)};
      }
    }
    return std::nullopt;
  }

  void ServeIngress() {
    while (const std::optional<Datagram> datagram = NextDatagram(kIngressUdp)) {
      while (absl::Now() < table_.Latest()->released_caddy.paused_until) {
        absl::SleepFor(kPausePollInterval);
      }
      datagram->Reply(AnswerIngress(datagram->query));
    }
  }

  Answer AnswerIngress(const Query& query) {
    if (query.error_code != ResponseCode::kOk) return {.code = query.error_code};
    const absl::MutexLock lock(&ingress_mutex_);
    if (std::shared_ptr<const Table> table = table_.Latest(); table != ingress_table_) {
      ingress_ = std::make_unique<IngressZone>(*table->routes);
      released_caddy_ = std::make_unique<ReleasedCaddyZone>(table->released_caddy);
      ingress_table_ = std::move(table);
    }
    if (std::optional<Answer> answer = released_caddy_->Resolve(query.question))
      return *std::move(answer);
    return ingress_->Resolve(query.question);
  }

  void ServeUdp() {
    while (const std::optional<Datagram> datagram = NextDatagram(kServiceUdp)) {
      const Ipv4Address client = datagram->sender.ipv4();
      if (const std::optional<Answer> answer = AnswerLocally(datagram->query, client)) {
        datagram->Reply(*answer);
      } else if (const ConcurrencyLimit::Permit permit = forwards_.TryAcquire(client)) {
        tasks_.Run([this, permit, request = *datagram](const Cancellation&) {
          request.Reply(Forward(request.query, request.wire, Transport::kUdp));
        });
      } else {
        datagram->Reply(RefuseOverLimit(client, "forwarded queries"));
      }
    }
  }

  void AcceptConnections(const Cancellation& stopping) {
    const auto handle = [this](const std::shared_ptr<Fd>& connection) {
      const Ipv4Address client = process::SocketAddress::PeerOf(*connection).ipv4();
      const ConcurrencyLimit::Permit permit = connections_.TryAcquire(client);
      if (!permit) return;
      tasks_.Run([this, permit, connection, client](const Cancellation&) {
        ServeConnection(MessageChannel(std::move(*connection), Transport::kTcp, stop_event_),
                        client);
      });
    };
    LogIfError("DNS", AcceptLoop(sockets_[kServiceTcp], Accepted::kNonBlocking, stopping, handle));
  }

  void ServeConnection(MessageChannel channel, Ipv4Address client) {
    while (const std::optional<std::string> wire = channel.Receive(absl::Now() + kIdleTimeout)) {
      const std::optional<Query> query = ParseQuery(*wire);
      if (!query) return;
      const std::optional<Answer> answer = AnswerLocally(*query, client);
      const std::string reply = answer ? EncodeReply(*query, *answer, Transport::kTcp)
                                       : Forward(*query, *wire, Transport::kTcp);
      if (!channel.Send(reply, absl::Now() + kIdleTimeout)) return;
    }
  }

  // Returns nothing if the query must be forwarded to the host's resolvers.
  std::optional<Answer> AnswerLocally(const Query& query, Ipv4Address client) {
    if (!rate_.Admit(client, absl::Now())) return RefuseOverLimit(client, "queries a second");
    if (query.error_code != ResponseCode::kOk) return Answer{.code = query.error_code};
    const absl::MutexLock lock(&services_mutex_);
    if (std::shared_ptr<const Table> table = table_.Latest(); table != services_table_) {
      services_ = std::make_unique<ServiceZone>(table->routes, machine_id_);
      services_table_ = std::move(table);
    }
    std::optional<Answer> answer = services_->Resolve(query.question, client);
    if (!has_answered_host_ && query.question.name.ends_with(".internal") &&
        !services_table_->routes->networks.contains(client)) {
      has_answered_host_ = WriteFileAtomically(host_lookup_path_, "").ok();
    }
    return answer;
  }

  static Answer RefuseOverLimit(Ipv4Address client, absl::string_view limit) {
    LogIfError("DNS", absl::ResourceExhaustedError(
                          absl::StrCat(client.ToString(), " is over the limit of ", limit)));
    return {.code = ResponseCode::kRefused};
  }

  std::string Forward(const Query& query, const std::string& wire, Transport transport) {
    std::optional<std::string> reply = forwarder_.Forward(wire, transport);
    if (reply) return *std::move(reply);
    return EncodeReply(query, {.code = ResponseCode::kServerFailure}, transport);
  }

  const std::string machine_id_;
  const std::string host_lookup_path_;
  const std::vector<Fd>& sockets_;
  const Fd stop_event_;
  // A forwarded query is never given up, because no other process could reply to it.
  const Fd no_stop_event_{};
  TableReader table_;
  // Each zone is built at the first question after a change, so that the routes are not indexed
  // again for each change in a rollout.
  absl::Mutex services_mutex_;
  std::shared_ptr<const Table> services_table_ ABSL_GUARDED_BY(services_mutex_);
  std::unique_ptr<ServiceZone> services_ ABSL_GUARDED_BY(services_mutex_);
  bool has_answered_host_ ABSL_GUARDED_BY(services_mutex_) = false;
  absl::Mutex ingress_mutex_;
  std::shared_ptr<const Table> ingress_table_ ABSL_GUARDED_BY(ingress_mutex_);
  std::unique_ptr<IngressZone> ingress_ ABSL_GUARDED_BY(ingress_mutex_);
  std::unique_ptr<ReleasedCaddyZone> released_caddy_ ABSL_GUARDED_BY(ingress_mutex_);
  Forwarder forwarder_;
  RateLimit rate_;
  ConcurrencyLimit forwards_{kMaxForwards, kMaxForwardsPerClient};
  ConcurrencyLimit connections_{kMaxConnections, kMaxConnectionsPerClient};
  // The threads of forwarded queries and TCP connections.
  TaskGroup tasks_;
  TaskGroup listeners_;
};

}  // namespace

absl::StatusOr<std::vector<Fd>> Responder::OpenSockets(Ipv4Address address) {
  std::vector<Fd> sockets;
  for (const Port& port : kPorts) {
    UC_ASSIGN_OR_RETURN(
        Fd socket, Annotate(process::Listen(process::SocketAddress(address, port.number),
                                            port.type | SOCK_NONBLOCK),
                            absl::StrCat("serving DNS on ", address.ToString(), ":", port.number)));
    setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes, sizeof(int));
    sockets.push_back(std::move(socket));
  }
  return sockets;
}

absl::StatusOr<std::unique_ptr<Responder>> Responder::Start(const Options& options,
                                                            const std::vector<Fd>& sockets) {
  if (sockets.size() != kPorts.size())
    return absl::InvalidArgumentError("these are not the DNS sockets");
  Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid()) return ErrnoError("eventfd");
  return std::make_unique<ThreadedResponder>(options, sockets, std::move(stop_event));
}

}  // namespace uc::dns
