#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "tests/client/fakes/fake_daemon.h"

namespace uc::testing {

// A FakeDaemon's part in lifecycle.proto.
std::unique_ptr<grpc::Service> MakeFakeServices(FakeDaemon& daemon);

}  // namespace uc::testing
