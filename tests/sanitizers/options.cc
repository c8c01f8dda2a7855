// The sanitizers' options. They are linked into every program of a sanitized build, because a
// daemon in the lab gets no environment variables.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

// The container check needs every user of a container to be instrumented, and Protobuf is not.
const char* __asan_default_options() {
  return "detect_stack_use_after_return=1:detect_container_overflow=0";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

// gRPC, Protobuf and OpenSSL are not instrumented. TSan would see their malloc and memcpy, but not
// the atomics that order them.
const char* __tsan_default_options() {
  return "ignore_interceptors_accesses=1:second_deadlock_stack=1";
}

// These false reports also come from uninstrumented gRPC. It passes its errors, which are Abseil's,
// between threads, and it counts the references to a reactor, whose mutex is Abseil's too.
const char* __tsan_default_suppressions() {
  return "race:grpc_core::Status\n"
         "race:grpc::ServerBidiReactor<*>::InternalBindStream\n";
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
