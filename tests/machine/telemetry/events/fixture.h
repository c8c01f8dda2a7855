// Helpers that the tests of events share.
#pragma once

#include <string>

#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

}  // namespace uc::testing
