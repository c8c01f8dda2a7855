// Runs restic on one repository.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "uc/v1/backup.pb.h"

namespace uc {

// Fails unless restic could be given the repository. No error repeats a secret.
absl::Status ValidateRepository(const v1::BackupRepository& repository);

// One repository, with a private folder for the files that restic and ssh need. No secret is ever
// an argument. Not thread-safe.
//
// A call fails with Aborted if another restic has locked the repository, with NotFound if there
// seems to be no repository, and with DataLoss if a snapshot has been made that lacks some files.
class Restic {
 public:
  using Sink = std::function<absl::Status(absl::string_view)>;
  using Producer = std::function<absl::Status(const Sink&)>;

  struct Options {
    // Where the private folder is made.
    std::string temporary_folder;
    // Empty means that restic keeps no cache.
    std::string cache_folder;
    // The words before "restic" on its command line.
    std::vector<std::string> launcher;
    const Cancellation* cancellation = &Cancellation::Never();
  };

  struct Call {
    std::vector<std::string> arguments;
    // Writes restic's input. If it fails, restic is killed before it sees the end of the input.
    Producer input;
    // Takes restic's output, in place of Run's result.
    Sink output;
    absl::Duration timeout = absl::InfiniteDuration();
  };

  static absl::StatusOr<std::unique_ptr<Restic>> Open(const v1::BackupRepository& repository,
                                                      Options options);
  Restic(const Restic&) = delete;
  Restic& operator=(const Restic&) = delete;
  ~Restic();

  // Returns restic's output.
  absl::StatusOr<std::string> Run(const Call& call) const;

  // Lists the snapshots that uc has made, oldest first. It takes no lock, and so writes nothing.
  absl::StatusOr<std::vector<v1::Snapshot>> ListSnapshots() const;

  // Makes a snapshot with the tags of `snapshot`, and returns its id. It holds `snapshot.paths`, or
  // else what `input` writes, as a file at the first of them.
  absl::StatusOr<std::string> Backup(const v1::Snapshot& snapshot, const Producer& input = nullptr,
                                     absl::Duration timeout = absl::InfiniteDuration()) const;

  // Passes the one file of a snapshot that was made from an input to `sink`.
  absl::Status Dump(const v1::Snapshot& snapshot, const Sink& sink) const;

  // Returns the keys that the SFTP server is known by, once a call has reached it.
  std::string KnownHosts() const;

 private:
  Restic(Options options, std::string folder)
      : options_(std::move(options)), folder_(std::move(folder)) {}

  absl::Status Prepare(const v1::BackupRepository& repository);
  absl::Status FailureOf(int exit_code) const;

  const Options options_;
  const std::string folder_;
  std::vector<std::string> argv_;
  std::map<std::string, std::string> environment_;
};

// Converts between a snapshot and restic's tags, or its listing in JSON.
std::vector<std::string> TagsOf(const v1::Snapshot& snapshot);
absl::StatusOr<std::vector<v1::Snapshot>> ParseSnapshots(const std::string& json);

}  // namespace uc
