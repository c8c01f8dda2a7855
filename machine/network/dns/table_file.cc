#include "machine/network/dns/table_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"

namespace uc::dns {
namespace {

// However small the table is, the file may grow by this much before it is replaced.
constexpr size_t kMinAppendedBytes = 64 << 10;

// A record is the size of an update, followed by that update.
using RecordSize = uint32_t;

std::string RecordOf(const std::string& update) {
  const auto size = static_cast<RecordSize>(update.size());
  return absl::StrCat(absl::string_view(reinterpret_cast<const char*>(&size), sizeof(size)),
                      update);
}

// Removes the first record from `bytes` and returns its update, unless the record is incomplete.
std::optional<absl::string_view> ConsumeRecord(absl::string_view& bytes) {
  RecordSize size = 0;
  if (bytes.size() < sizeof(size)) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof(size));
  if (bytes.size() - sizeof(size) < size) return std::nullopt;
  const absl::string_view update = bytes.substr(sizeof(size), size);
  bytes.remove_prefix(sizeof(size) + size);
  return update;
}

}  // namespace

absl::Status TableWriter::Write(const Table& table) {
  if (!file_.valid()) return Replace(table);
  const std::string update = EncodeUpdate(written_, table);
  written_ = table;
  if (update.empty()) return absl::OkStatus();
  if (update.size() > bytes_until_replacement_) return Replace(table);
  bytes_until_replacement_ -= update.size();
  const absl::Status appended = WriteAll(file_.get(), RecordOf(update));
  if (!appended.ok()) file_.Reset();
  return Annotate(appended, path_);
}

absl::Status TableWriter::Replace(const Table& table) {
  file_.Reset();
  const std::string record = RecordOf(EncodeUpdate({}, table));
  UC_RETURN_IF_ERROR(WriteFileAtomically(path_, record));
  file_.Reset(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_.valid()) return ErrnoError(path_);
  written_ = table;
  bytes_until_replacement_ = std::max(record.size(), kMinAppendedBytes);
  return absl::OkStatus();
}

std::shared_ptr<const Table> TableReader::Latest() {
  const absl::MutexLock lock(&mutex_);
  LogIfError("reading the DNS table", CatchUp());
  return table_;
}

absl::Status TableReader::CatchUp() {
  struct stat status = {};
  if (stat(path_.c_str(), &status) != 0) return ErrnoError(path_);
  if (status.st_ino != inode_) {
    Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.valid() || fstat(file.get(), &status) != 0) return ErrnoError(path_);
    file_ = std::move(file);
    inode_ = status.st_ino;
    offset_ = 0;
  }
  if (status.st_size <= offset_) return absl::OkStatus();

  std::string bytes(status.st_size - offset_, '\0');
  const ssize_t size = pread(file_.get(), bytes.data(), bytes.size(), offset_);
  if (size < 0) return ErrnoError(path_);
  absl::string_view rest(bytes.data(), size);
  while (const std::optional<absl::string_view> update = ConsumeRecord(rest)) {
    Table table = offset_ == 0 ? Table() : *table_;
    UC_RETURN_IF_ERROR(ApplyUpdate(*update, table));
    table_ = std::make_shared<Table>(std::move(table));
    offset_ += static_cast<off_t>(sizeof(RecordSize) + update->size());
  }
  return absl::OkStatus();
}

}  // namespace uc::dns
