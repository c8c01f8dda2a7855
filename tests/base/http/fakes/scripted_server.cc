#include "tests/base/http/fakes/scripted_server.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "absl/strings/str_cat.h"

namespace uc::testing {

ScriptedServer::ScriptedServer(std::vector<std::string> replies)
    : listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  socket().copy(address.sun_path, sizeof address.sun_path - 1);
  UC_CHECK(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  UC_CHECK(listen(listener_.get(), 8) == 0);
  thread_ = std::thread([this, replies = std::move(replies)] {
    for (const std::string& reply : replies) Serve(reply);
  });
}

std::vector<std::string> ScriptedServer::Finish() {
  shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  return requests_;
}

void ScriptedServer::Serve(const std::string& reply) {
  const Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client.valid()) return;
  std::string head;
  char byte = 0;
  while (!head.ends_with("\r\n\r\n") && recv(client.get(), &byte, 1, 0) == 1) head += byte;
  requests_.push_back(head.substr(0, head.find(" HTTP/")));
  send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  shutdown(client.get(), SHUT_WR);
  // Closing with a body unread would reset the connection.
  while (recv(client.get(), &byte, 1, 0) == 1) {
  }
}

std::string HttpReply(int status, const std::string& body, const std::string& headers) {
  return absl::StrCat("HTTP/1.1 ", status, " X\r\nContent-Length: ", body.size(), "\r\n", headers,
                      "\r\n", body);
}

}  // namespace uc::testing
