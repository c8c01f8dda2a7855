#include "base/archive/libarchive.h"

#include <archive.h>
#include <archive_entry.h>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace uc {

void ArchiveDeleter::operator()(archive* handle) const { archive_free(handle); }

void ArchiveDeleter::operator()(archive_entry* entry) const { archive_entry_free(entry); }

std::string ArchiveError(archive* handle) {
  return std::string(absl::NullSafeStringView(archive_error_string(handle)));
}

bool SawEndMarker(archive* reader) {
  return archive_filter_bytes(reader, 0) - archive_read_header_position(reader) >= kTarBlockBytes;
}

MemoryTarWriter::MemoryTarWriter(Compression compression, size_t max_bytes)
    : max_bytes_(max_bytes), handle_(archive_write_new()) {
  archive_write_set_format_gnutar(get());
  archive_write_set_bytes_per_block(get(), 0);
  if (compression == Compression::kGzip) {
    archive_write_add_filter_gzip(get());
    archive_write_set_filter_option(get(), "gzip", "timestamp", nullptr);
  }
  const auto append = [](archive*, void* context, const void* data, size_t size) -> la_ssize_t {
    MemoryTarWriter& self = *static_cast<MemoryTarWriter*>(context);
    self.output_.append(static_cast<const char*>(data), size);
    return self.size() > self.max_bytes_ ? ARCHIVE_FATAL : static_cast<la_ssize_t>(size);
  };
  UC_CHECK(archive_write_open(get(), this, nullptr, append, nullptr) == ARCHIVE_OK);
}

// Freeing the handle would fill an unfinished entry with zeros, so further writes are made to fail.
MemoryTarWriter::~MemoryTarWriter() { max_bytes_ = 0; }

}  // namespace uc
