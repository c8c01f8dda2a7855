// The server in the lab's echo images. See docs/development/lab.md.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "tools/uc-lab/echo/connection.h"
#include "tools/uc-lab/echo/grpc.h"
#include "tools/uc-lab/echo/websocket.h"

namespace uc::echo {
namespace {

constexpr uint16_t kPort = 8080;

sockaddr_in AddressOf(uint32_t host) {
  return {.sin_family = AF_INET, .sin_port = htons(kPort), .sin_addr = {htonl(host)}};
}

bool IsReadable(int fd) {
  pollfd wait = {fd, POLLIN, 0};
  return poll(&wait, 1, 0) == 1;
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return quoted + '"';
}

// Answers HTTP, WebSocket, gRPC and UDP requests with the version and the identity of this replica.
// Each connection gets a thread of its own.
class Server {
 public:
  // The server stops when `stop_fd` becomes readable.
  Server(const std::string& version, int stop_fd) : stop_fd_(stop_fd) {
    std::array<char, 256> hostname{};
    gethostname(hostname.data(), hostname.size() - 1);
    const char* machine = std::getenv("UC_MACHINE_ID");
    identity_ = "\"version\": " + Quoted(version) + ", \"replica\": " + Quoted(hostname.data()) +
                ", \"machine\": " + Quoted(machine == nullptr ? "" : machine);
  }

  // Accepts connections. Returns once the server has been stopped and has answered the requests in
  // flight.
  void Serve(int listener) {
    std::array<pollfd, 2> waits = {{{listener, POLLIN, 0}, {stop_fd_, POLLIN, 0}}};
    while (poll(waits.data(), waits.size(), -1) < 0 || waits[1].revents == 0) AcceptAll(listener);
    AcceptAll(listener);
    close(listener);
    for (int open = connections_; open > 0; open = connections_) connections_.wait(open);
  }

  // Answers each UDP datagram on `socket`. Never returns.
  void ServeDatagrams(int socket) const {
    while (true) {
      std::array<char, 1024> text{};
      sockaddr_in sender = {};
      socklen_t size = sizeof(sender);
      auto* address = reinterpret_cast<sockaddr*>(&sender);
      if (recvfrom(socket, text.data(), text.size() - 1, 0, address, &size) < 0) continue;
      const std::string reply = "{" + identity_ + ", \"text\": " + Quoted(text.data()) + "}\n";
      sendto(socket, reply.data(), reply.size(), 0, address, size);
    }
  }

 private:
  void AcceptAll(int listener) {
    for (int socket = 0; (socket = accept(listener, nullptr, nullptr)) >= 0;) {
      ++connections_;
      std::thread([this, socket] {
        ServeConnection(socket);
        --connections_;
        connections_.notify_all();
      }).detach();
    }
  }

  void ServeConnection(int socket) const {
    Connection connection(socket);
    while (connection.AwaitInput(stop_fd_)) {
      const std::optional<Request> request = connection.ReadRequest();
      if (!request) return;
      if (request->method == "PRI") {
        ServeGrpc(connection, "{" + identity_ + "}", stop_fd_);
        return;
      }
      if (request->path == "/ws" && !request->Header("sec-websocket-key").empty()) {
        EchoWebSocket(connection, *request, stop_fd_);
        return;
      }
      if (!Respond(connection, *request)) return;
    }
  }

  // Answers one HTTP request, and returns whether the connection stays open.
  bool Respond(const Connection& connection, const Request& request) const {
    if (const size_t at = request.query.find("ms=");
        request.path == "/slow" && at != std::string::npos) {
      const int64_t delay = std::strtol(request.query.c_str() + at + 3, nullptr, 10);
      std::this_thread::sleep_for(std::chrono::milliseconds(delay));
    }
    const std::string body = "{" + identity_ + ", \"method\": " + Quoted(request.method) +
                             ", \"host\": " + Quoted(request.Header("host")) +
                             ", \"path\": " + Quoted(request.path) +
                             ", \"received\": " + std::to_string(request.body.size()) + "}\n";
    const bool keep_alive = request.keep_alive && !IsReadable(stop_fd_);
    return connection.Write(
               "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: " +
               std::to_string(body.size()) +
               "\r\nConnection: " + (keep_alive ? "keep-alive" : "close") + "\r\n\r\n" +
               (request.method == "HEAD" ? "" : body)) &&
           keep_alive;
  }

  const int stop_fd_;
  std::string identity_;
  std::atomic<int> connections_ = 0;
};

int CheckHealth() {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  Connection connection(fd);
  const sockaddr_in address = AddressOf(INADDR_LOOPBACK);
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    std::perror("echo-server: connecting to port 8080");
    return 1;
  }
  connection.Write("GET /health HTTP/1.0\r\n\r\n");
  return connection.ReadLine() == "HTTP/1.1 200 OK" ? 0 : 1;
}

// Returns a listening TCP socket, or -1 on failure.
int Listen() {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  const sockaddr_in address = AddressOf(INADDR_ANY);
  const bool bound =
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  return bound && listen(listener, SOMAXCONN) == 0 ? listener : -1;
}

// Returns a descriptor that becomes readable at SIGTERM or SIGINT. Nobody reads the signal from it,
// so it stays readable for every thread.
int WatchStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, 0);
}

int RunServer() {
  std::string version = "unknown";
  std::ifstream("/etc/echo-version") >> version;
  if (version == "broken") {
    std::fputs("echo-server: this version is broken on purpose, and cannot start\n", stderr);
    return 1;
  }
  Server server(version, WatchStopSignals());
  const int listener = Listen();
  const int datagrams = socket(AF_INET, SOCK_DGRAM, 0);
  const sockaddr_in any = AddressOf(INADDR_ANY);
  if (listener < 0 || bind(datagrams, reinterpret_cast<const sockaddr*>(&any), sizeof(any)) != 0) {
    std::perror("echo-server: listening on port 8080");
    return 1;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("echo-server %s listens on port %d\n", version.c_str(), kPort);
  std::thread([&server, datagrams] { server.ServeDatagrams(datagrams); }).detach();
  server.Serve(listener);
  std::puts("echo-server stopped");
  // A detached thread may still be using the server, so exit without destroying it.
  _exit(0);
}

}  // namespace
}  // namespace uc::echo

int main(int argc, char** argv) {
  if (argc == 1) return uc::echo::RunServer();
  if (argc == 2 && std::string_view(argv[1]) == "--check") return uc::echo::CheckHealth();
  std::fputs("usage: echo-server [--check]\n", stderr);
  return 2;
}
