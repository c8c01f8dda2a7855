// Tells TSan what gRPC's uninstrumented completion queues guarantee: a batch starts before its tag
// comes out of the queue. The linker's --wrap routes every call through these wrappers, including
// gRPC's own calls.

#include "grpc/grpc.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void __tsan_acquire(void* address);
void __tsan_release(void* address);

// These symbols are weak, because some programs do not link gRPC.
[[gnu::weak]] decltype(grpc_call_start_batch) __real_grpc_call_start_batch;
[[gnu::weak]] decltype(grpc_completion_queue_next) __real_grpc_completion_queue_next;

grpc_call_error __wrap_grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t count,
                                             void* tag, void* reserved) {
  if (tag != nullptr) __tsan_release(tag);
  return __real_grpc_call_start_batch(call, ops, count, tag, reserved);
}

grpc_event __wrap_grpc_completion_queue_next(grpc_completion_queue* queue, gpr_timespec deadline,
                                             void* reserved) {
  const grpc_event event = __real_grpc_completion_queue_next(queue, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE && event.tag != nullptr) __tsan_acquire(event.tag);
  return event;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
