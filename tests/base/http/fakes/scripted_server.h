// A fake HTTP server for tests of HTTP clients.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/fd.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {

// Listens on a unix socket of its own, and answers each request with the next of the given replies.
// The server runs on its own thread, and closes the connection after each reply.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies);
  ~ScriptedServer() { Finish(); }

  std::string socket() const { return folder_.path() + "/http.sock"; }

  // Stops listening, and returns the method and the path of each request.
  std::vector<std::string> Finish();

 private:
  void Serve(const std::string& reply);

  ScratchFolder folder_;
  Fd listener_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

// Returns the text of an HTTP response. Each line of `headers` must end in CRLF.
std::string HttpReply(int status, const std::string& body, const std::string& headers = "");

}  // namespace uc::testing
