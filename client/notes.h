// Small values that the cluster keeps for other programs: the calls of note.proto.
#pragma once

#include <string>

#include "client/client.h"
#include "uc/v1/note.pb.h"

namespace uc {

// Reads and writes notes. A program can use them to share work between its instances, or to resume
// work. The class is thread-safe, and must not outlive the client.
class Notes {
 public:
  explicit Notes(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::Note> Put(const v1::PutNoteRequest& request,
                               const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListNotesResponse> List(
      const std::string& prefix, const Cancellation& cancellation = Cancellation::Never());
  absl::Status Delete(const v1::DeleteNoteRequest& request,
                      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
