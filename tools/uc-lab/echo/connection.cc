#include "tools/uc-lab/echo/connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <sstream>

namespace uc::echo {
namespace {

constexpr size_t kMaxLineBytes = 64 << 10;
constexpr size_t kMaxHeaders = 200;

std::string LowerCase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

std::string Request::Header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

Connection::~Connection() { close(socket_); }

bool Connection::AwaitInput(int stop_fd) const {
  if (!buffer_.empty()) return true;
  std::array<pollfd, 2> waits = {{{socket_, POLLIN, 0}, {stop_fd, POLLIN, 0}}};
  poll(waits.data(), waits.size(), -1);
  return waits[0].revents != 0;
}

bool Connection::Fill() {
  std::array<char, 16384> chunk;
  const ssize_t count = recv(socket_, chunk.data(), chunk.size(), 0);
  if (count > 0) buffer_.append(chunk.data(), count);
  return count > 0;
}

std::optional<std::string> Connection::Read(size_t count) {
  if (count > kMaxMessageBytes) return std::nullopt;
  while (buffer_.size() < count) {
    if (!Fill()) return std::nullopt;
  }
  std::string data = buffer_.substr(0, count);
  buffer_.erase(0, count);
  return data;
}

std::optional<std::string> Connection::ReadLine() {
  size_t end = 0;
  while ((end = buffer_.find('\n')) == std::string::npos) {
    if (buffer_.size() > kMaxLineBytes || !Fill()) return std::nullopt;
  }
  std::string line = buffer_.substr(0, end);
  buffer_.erase(0, end + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::optional<std::string> Connection::ReadChunks() {
  std::string body;
  while (body.size() <= kMaxMessageBytes) {
    const std::optional<std::string> size = ReadLine();
    if (!size) break;
    const std::optional<std::string> chunk = Read(std::strtoull(size->c_str(), nullptr, 16));
    if (!chunk || !ReadLine()) break;
    if (chunk->empty()) return body;
    body += *chunk;
  }
  return std::nullopt;
}

std::optional<Request> Connection::ReadRequest() {
  Request request;
  std::string target;
  std::string version;
  std::istringstream first_line(ReadLine().value_or(""));
  if (!(first_line >> request.method >> target >> version)) return std::nullopt;
  std::istringstream parts(target);
  std::getline(parts, request.path, '?');
  std::getline(parts, request.query);

  while (true) {
    const std::optional<std::string> line = ReadLine();
    if (!line || request.headers.size() > kMaxHeaders) return std::nullopt;
    if (line->empty()) break;
    const size_t colon = line->find(':');
    const size_t value = std::min(line->find_first_not_of(' ', colon + 1), line->size());
    request.headers[LowerCase(line->substr(0, colon))] = line->substr(value);
  }
  const std::string connection_header = LowerCase(request.Header("connection"));
  request.keep_alive =
      version == "HTTP/1.0" ? connection_header == "keep-alive" : connection_header != "close";

  if (LowerCase(request.Header("expect")) == "100-continue") Write("HTTP/1.1 100 Continue\r\n\r\n");
  std::optional<std::string> body =
      LowerCase(request.Header("transfer-encoding")) == "chunked"
          ? ReadChunks()
          : Read(std::strtoull(request.Header("content-length").c_str(), nullptr, 10));
  if (!body) return std::nullopt;
  request.body = *std::move(body);
  return request;
}

bool Connection::Write(std::string_view data) const {
  while (!data.empty()) {
    const ssize_t count = send(socket_, data.data(), data.size(), MSG_NOSIGNAL);
    if (count <= 0) return false;
    data.remove_prefix(count);
  }
  return true;
}

}  // namespace uc::echo
