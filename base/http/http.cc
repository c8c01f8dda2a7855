#include "base/http/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr size_t kMaxBodyBytes = 64 << 20;

// The state of one request in flight, which libcurl's callbacks read and write.
struct Transfer {
  const HttpRequest& request;
  CURL* easy;
  HttpResponse response;
  std::string unsent;
  absl::Status callback_error;
};

size_t OnHeader(char* data, size_t /*size*/, size_t count, Transfer* transfer) {
  long status = 0;
  curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
  transfer->response.status = static_cast<int>(status);
  const absl::string_view line(data, count);
  if (const size_t colon = line.find(':'); colon != absl::string_view::npos) {
    transfer->response.headers[absl::AsciiStrToLower(line.substr(0, colon))] =
        std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)));
  }
  return count;
}

size_t OnBody(char* data, size_t /*size*/, size_t count, Transfer* transfer) {
  if (transfer->request.body_sink && transfer->response.ok()) {
    transfer->callback_error = transfer->request.body_sink({data, count});
  } else if (transfer->response.body.append(data, count).size() > kMaxBodyBytes) {
    transfer->callback_error = absl::ResourceExhaustedError("the response is larger than 64 MiB");
  }
  return transfer->callback_error.ok() ? count : 0;
}

size_t OnUpload(char* buffer, size_t /*size*/, size_t capacity, Transfer* transfer) {
  if (transfer->unsent.empty()) {
    absl::StatusOr<std::string> piece = transfer->request.body_source();
    if (!piece.ok()) {
      transfer->callback_error = piece.status();
      return CURL_READFUNC_ABORT;
    }
    transfer->unsent = *std::move(piece);
  }
  const size_t count = transfer->unsent.copy(buffer, capacity);
  transfer->unsent.erase(0, count);
  return count;
}

void Configure(Transfer& transfer) {
  const HttpRequest& request = transfer.request;
  CURL* easy = transfer.easy;
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  if (!request.unix_socket.empty()) {
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request.unix_socket.c_str());
  }
  if (!request.trusted_roots.empty()) {
    curl_blob roots = {const_cast<char*>(request.trusted_roots.data()),
                       request.trusted_roots.size(), CURL_BLOB_COPY};
    curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &roots);
  }
  if (const auto& signing = request.aws_signing) {
    const std::string scope = absl::StrCat("aws:amz:", signing->region, ":", signing->service);
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, scope.c_str());
    curl_easy_setopt(easy, CURLOPT_USERNAME, signing->key_id.c_str());
    curl_easy_setopt(easy, CURLOPT_PASSWORD, signing->secret.c_str());
  }
  if (request.timeout != absl::InfiniteDuration()) {
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     std::max<long>(1, absl::ToInt64Milliseconds(request.timeout)));
  }
  if (request.body_source) {
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, OnUpload);
    curl_easy_setopt(easy, CURLOPT_READDATA, &transfer);
  } else if (!request.body.empty() || request.method == "POST") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
  }
  if (request.method == "HEAD") curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
}

// Drives the transfer through libcurl's multi interface, because no other interface can be woken
// from another thread.
CURLcode Perform(CURL* easy, const Cancellation& cancellation) {
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(),
                                                                    curl_multi_cleanup);
  const Cancellation::Hook wake(cancellation, [&] { curl_multi_wakeup(multi.get()); });
  curl_multi_add_handle(multi.get(), easy);
  int running = 1;
  while (!cancellation.cancelled() && curl_multi_perform(multi.get(), &running) == CURLM_OK &&
         running > 0) {
    curl_multi_poll(multi.get(), nullptr, 0, /*timeout_ms=*/60'000, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi.get(), &queued);
  const CURLcode code = done == nullptr ? CURLE_ABORTED_BY_CALLBACK : done->data.result;
  curl_multi_remove_handle(multi.get(), easy);
  return code;
}

}  // namespace

absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      return absl::InvalidArgumentError("an HTTP header cannot hold a line break");
    }
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(),
                                                                 curl_easy_cleanup);
  UC_CHECK(easy != nullptr);
  Transfer transfer = {.request = request, .easy = easy.get()};
  Configure(transfer);
  curl_easy_setopt(easy.get(), CURLOPT_HTTPHEADER, headers.get());

  const CURLcode code = Perform(easy.get(), *request.cancellation);
  UC_RETURN_IF_ERROR(transfer.callback_error);
  if (code == CURLE_OK) return std::move(transfer.response);
  if (request.cancellation->cancelled()) return absl::CancelledError("cancelled");
  if (code == CURLE_OPERATION_TIMEDOUT) {
    return absl::DeadlineExceededError(
        absl::StrCat("no answer in ", absl::FormatDuration(request.timeout)));
  }
  return absl::UnavailableError(curl_easy_strerror(code));
}

std::string UrlEncode(absl::string_view text, absl::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(keep, c)) {
      encoded.push_back(c);
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace uc
