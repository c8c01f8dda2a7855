// Buffered reading and writing of a socket, with just enough HTTP/1 for the echo server.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace uc::echo {

// An HTTP/1 request, with its whole body.
struct Request {
  std::string method;
  std::string path;
  std::string query;
  // The headers, by lower-case name.
  std::map<std::string, std::string> headers;
  std::string body;
  bool keep_alive = true;

  // Returns the header's value, or an empty string if it is absent. `name` must be in lower case.
  std::string Header(const std::string& name) const;
};

// Owns a connected socket, and reads it through a buffer. Calls block, and the class is not
// thread-safe. A read returns nullopt once the peer has closed the connection or sent malformed
// data.
class Connection {
 public:
  static constexpr size_t kMaxMessageBytes = 64 << 20;

  explicit Connection(int socket) : socket_(socket) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Waits for input. Returns false if `stop_fd` becomes readable while there is no input.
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
