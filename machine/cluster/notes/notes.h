// The implementation of note.proto. A note is a small value that the store keeps for another
// program.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/note.pb.h"

namespace uc::notes {

// Stores a note, and also deletes some of the notes that have expired.
absl::StatusOr<v1::Note> PutNote(const store::Mirror& mirror, const v1::PutNoteRequest& request,
                                 absl::Time now);
absl::StatusOr<v1::ListNotesResponse> ListNotes(const store::Mirror& mirror,
                                                const v1::ListNotesRequest& request,
                                                absl::Time now);
absl::StatusOr<v1::DeleteNoteResponse> DeleteNote(const store::Mirror& mirror,
                                                  const v1::DeleteNoteRequest& request,
                                                  absl::Time now);

}  // namespace uc::notes
