#include "machine/containers/streams/frame_splitter.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::streams {

absl::Status FrameSplitter::Add(absl::string_view piece) {
  constexpr size_t kHeaderBytes = 8;
  constexpr uint8_t kStderr = 2;
  constexpr uint8_t kEngine = 3;
  absl::StrAppend(&buffer_, piece);
  absl::string_view rest = buffer_;
  while (rest.size() >= kHeaderBytes) {
    const auto stream = static_cast<uint8_t>(rest[0]);
    size_t size = 0;
    for (const char byte : rest.substr(4, 4)) size = size << 8 | static_cast<uint8_t>(byte);
    if (stream > kEngine || size > kMaxFrameBytes)
      return absl::DataLossError("Docker's stream cannot be read");
    if (rest.size() < kHeaderBytes + size) break;
    const absl::string_view payload = rest.substr(kHeaderBytes, size);
    if (stream == kEngine) return absl::DataLossError(absl::StripAsciiWhitespace(payload));
    UC_RETURN_IF_ERROR(on_frame_(stream == kStderr, payload));
    rest.remove_prefix(kHeaderBytes + size);
  }
  buffer_.erase(0, buffer_.size() - rest.size());
  return absl::OkStatus();
}

}  // namespace uc::streams
