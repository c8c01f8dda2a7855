#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/fd.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {

// On a unix socket of its own, gives each reply in turn to one request, and then hangs up.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies);
  ~ScriptedServer() { Finish(); }

  std::string socket() const { return folder_.path() + "/http.sock"; }

  // Stops listening, and returns the first line of each request.
  std::vector<std::string> Finish();

 private:
  void Serve(const std::string& reply);

  ScratchFolder folder_;
  Fd listener_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

// Each of `headers` ends in CRLF.
std::string HttpReply(int status, const std::string& body, const std::string& headers = "");

}  // namespace uc::testing
