#include "client/notes.h"

#include "client/transport/calls.h"
#include "uc/v1/note.grpc.pb.h"

namespace uc {

using NotesStub = v1::Notes::Stub;

absl::StatusOr<v1::Note> Notes::Put(const v1::PutNoteRequest& request,
                                    const Cancellation& cancellation) {
  return Call(transport_, &NotesStub::PutNote, request, cancellation);
}

absl::StatusOr<v1::ListNotesResponse> Notes::List(const std::string& prefix,
                                                  const Cancellation& cancellation) {
  v1::ListNotesRequest request;
  request.set_prefix(prefix);
  return Call(transport_, &NotesStub::ListNotes, request, cancellation);
}

absl::Status Notes::Delete(const v1::DeleteNoteRequest& request, const Cancellation& cancellation) {
  return Call(transport_, &NotesStub::DeleteNote, request, cancellation).status();
}

}  // namespace uc
