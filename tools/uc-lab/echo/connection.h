#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace uc::echo {

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string body;
  bool keep_alive = true;

  // Empty if absent.
  std::string Header(const std::string& name) const;
};

// A connected socket, which it owns. Reads return nothing once the peer is gone or talks nonsense.
class Connection {
 public:
  static constexpr size_t kMaxMessageBytes = 64 << 20;

  explicit Connection(int socket) : socket_(socket) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Waits for input. Returns false if `stop_fd` becomes readable while there is none.
  bool AwaitInput(int stop_fd) const;

  std::optional<std::string> Read(size_t count);
  std::optional<std::string> ReadLine();
  std::optional<Request> ReadRequest();
  bool Write(std::string_view data) const;

 private:
  bool Fill();
  std::optional<std::string> ReadChunks();

  int socket_;
  std::string buffer_;
};

}  // namespace uc::echo
