#include "absl/time/clock.h"
#include "machine/cluster/notes/notes.h"
#include "machine/server/control/services.h"
#include "uc/v1/note.grpc.pb.h"

namespace uc::control {
namespace {

// Implements the service Notes of note.proto.
class NoteService final : public MemberService<v1::Notes::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status PutNote(grpc::ServerContext*, const v1::PutNoteRequest* request,
                       v1::Note* response) override {
    return Serve(uc::notes::PutNote, *request, response);
  }

  grpc::Status ListNotes(grpc::ServerContext*, const v1::ListNotesRequest* request,
                         v1::ListNotesResponse* response) override {
    return Serve(uc::notes::ListNotes, *request, response);
  }

  grpc::Status DeleteNote(grpc::ServerContext*, const v1::DeleteNoteRequest* request,
                          v1::DeleteNoteResponse* response) override {
    return Serve(uc::notes::DeleteNote, *request, response);
  }

 private:
  template <typename Call, typename Request, typename Response>
  grpc::Status Serve(Call call, const Request& request, Response* response) {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return call(member.mirror(), request, absl::Now());
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeNoteService(MemberSource source) {
  return std::make_unique<NoteService>(std::move(source));
}

}  // namespace uc::control
