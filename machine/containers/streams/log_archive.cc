#include "machine/containers/streams/log_archive.h"

#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/disk.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"

namespace uc::streams {
namespace {

constexpr char kArchiveFormat[] = "uc-log-1";

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

GzipFile OpenGzip(const std::string& path, const char* mode) {
  return {gzopen(path.c_str(), mode), gzclose};
}

std::string ReadFirstLine(const GzipFile& file) {
  std::array<char, 1024> line = {};
  return file != nullptr && gzgets(file.get(), line.data(), line.size()) != nullptr ? line.data()
                                                                                    : "";
}

}  // namespace

LogLimits LogLimits::For(const std::string& path) {
  LogLimits limits;
  if (const std::optional<DiskUsage> disk = MeasureDisk(path))
    limits.bytes = std::min(limits.bytes, disk->total_bytes / 40);
  return limits;
}

absl::Status LogArchive::Keep(docker::EngineStreams& engine, const v1::Replica& replica,
                              const Cancellation& cancellation) const {
  const std::string partial = PathOf(replica.name()) + ".partial";
  GzipFile file(nullptr, gzclose);
  const auto write = [&](absl::string_view piece) {
    return gzfwrite(piece.data(), 1, piece.size(), file.get()) == piece.size()
               ? absl::OkStatus()
               : ErrnoError(partial);
  };
  const auto take = [&](absl::string_view piece) -> absl::Status {
    if (file == nullptr) {
      UC_ASSIGN_OR_RETURN(const docker::StreamTarget container,
                          engine.InspectTarget(replica.name()));
      UC_RETURN_IF_ERROR(MakeFolders(folder_));
      file = OpenGzip(partial, "wb1e");
      if (file == nullptr) return ErrnoError(partial);
      UC_RETURN_IF_ERROR(write(absl::StrCat(
          kArchiveFormat, " ", replica.project(), " ", replica.service(), " ", replica.slot(), " ",
          replica.revision(), " ", replica.role(), " ", container.terminal ? 1 : 0, "\n")));
    }
    return write(piece);
  };
  absl::Status status = engine.ReadLog(replica.name(), {}, take, cancellation);
  if (file == nullptr)
    return absl::IsUnimplemented(status) || absl::IsNotFound(status) ? absl::OkStatus() : status;
  // A part of a log is worth more than none.
  if (gzclose(file.release()) != Z_OK ||
      rename(partial.c_str(), PathOf(replica.name()).c_str()) != 0) {
    status.Update(ErrnoError(partial));
    RemoveAll(partial).IgnoreError();
  }
  return status;
}

std::optional<LogArchive::Entry> LogArchive::Find(const std::string& name) const {
  struct stat info = {};
  if (stat(PathOf(name).c_str(), &info) != 0) return std::nullopt;
  std::istringstream line(ReadFirstLine(OpenGzip(PathOf(name), "rbe")));
  Entry entry = {.removed_at = absl::TimeFromTimespec(info.st_mtim)};
  v1::Replica& replica = entry.replica;
  std::string format;
  uint32_t slot = 0;
  uint64_t revision = 0;
  int role = 0;
  line >> format >> *replica.mutable_project() >> *replica.mutable_service() >> slot >> revision >>
      role >> entry.terminal;
  if (!line || format != kArchiveFormat) return std::nullopt;
  replica.set_name(name);
  replica.set_slot(slot);
  replica.set_revision(revision);
  replica.set_role(static_cast<v1::Replica::Role>(role));
  return entry;
}

std::multimap<absl::Time, std::string> LogArchive::Select(
    const v1::ReadLogsRequest& request) const {
  // A name begins with its project and service, which spares opening most files.
  const auto may_select = [&](absl::string_view name) {
    return std::ranges::any_of(request.selectors(), [&](const v1::ReplicaSelector& one) {
      if (!one.name().empty()) return one.name() == name;
      return one.project().empty() || absl::StartsWith(name, one.project() + "." + one.service());
    });
  };
  std::multimap<absl::Time, std::string> names;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder_, error)) {
    const std::string name = file.path().stem();
    if (file.path().extension() != ".gz" || !may_select(name)) continue;
    const std::optional<Entry> entry = Find(name);
    if (entry && Selects(request, entry->replica) &&
        entry->removed_at + absl::Seconds(1) >= FromProto(request.since()))
      names.emplace(entry->removed_at, name);
  }
  return names;
}

absl::Status LogArchive::Read(const std::string& name, const docker::Engine::ByteSink& sink,
                              const Cancellation& cancellation) const {
  const GzipFile file = OpenGzip(PathOf(name), "rbe");
  if (ReadFirstLine(file).empty()) return absl::NotFoundError("its log is no longer kept");
  std::string buffer(32 << 10, '\0');
  while (!cancellation.cancelled()) {
    const size_t count = gzfread(buffer.data(), 1, buffer.size(), file.get());
    if (count == 0) {
      int error = Z_OK;
      gzerror(file.get(), &error);
      return error == Z_OK ? absl::OkStatus() : absl::DataLossError("its kept log is damaged");
    }
    UC_RETURN_IF_ERROR(sink({buffer.data(), count}));
  }
  return absl::CancelledError("the reading is over");
}

void LogArchive::Prune(const LogLimits& limits, absl::Time now) const {
  std::multimap<absl::Time, std::pair<std::string, int64_t>, std::greater<>> newest_first;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder_, error)) {
    struct stat info = {};
    if (stat(file.path().c_str(), &info) == 0)
      newest_first.emplace(absl::TimeFromTimespec(info.st_mtim),
                           std::pair(file.path(), info.st_blocks * 512));
  }
  int64_t bytes = 0;
  size_t files = 0;
  for (const auto& [time, file] : newest_first) {
    bytes += file.second;
    if (++files > limits.files || bytes > limits.bytes || now - time > limits.age)
      LogIfError("removing an old log", RemoveAll(file.first));
  }
}

}  // namespace uc::streams
