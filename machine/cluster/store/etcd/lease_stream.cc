#include "machine/cluster/store/etcd/lease_stream.h"

#include <utility>

namespace uc::store {

LeaseStream::LeaseStream(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {
  context_.AddMetadata("hasleader", "true");
  stream_ = etcdserverpb::Lease::Stub(channel_).PrepareAsyncLeaseKeepAlive(&context_, &queue_);
}

LeaseStream::~LeaseStream() {
  context_.TryCancel();
  if (grpc::Status ending; started_) {
    stream_->Finish(&ending, this);
    Await(Deadline::max());
  }
  queue_.Shutdown();
  Await(Deadline::max());
}

bool LeaseStream::Renew(int64_t lease, Deadline deadline, etcdserverpb::LeaseState& state) {
  if (!std::exchange(started_, true)) {
    stream_->StartCall(this);
    if (!Await(deadline)) return false;
  }
  etcdserverpb::LeaseId request;
  request.set_id(lease);
  stream_->Write(request, this);
  if (!Await(deadline)) return false;
  stream_->Read(&state, this);
  return Await(deadline);
}

bool LeaseStream::Await(Deadline deadline) {
  void* tag = nullptr;
  bool ok = false;
  if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::TIMEOUT) return ok;
  // The operation refers to its caller's variables, and so must end first.
  context_.TryCancel();
  queue_.Next(&tag, &ok);
  return false;
}

}  // namespace uc::store
