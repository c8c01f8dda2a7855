#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/client.h"
#include "testing/cluster.h"
#include "tests/base/fakes/testing.h"
#include "tests/client/fakes/scripted_daemon.h"

namespace uc {

// A cluster in memory, with a socket for each of its machines m1 and m2.
class Sdk : public ::testing::Test {
 protected:
  using Code = absl::StatusCode;
  using Reply = testing::Reply;

  Sdk() { m2_.Always("GetCluster", Reply::Of({"machine { id: 'id-m2' name: 'm2' }"})); }

  Client ClientOf(std::vector<Connection> connections, const DialOptions& dial = {}) {
    return Client({.connections = std::move(connections),
                   .dial = dial,
                   .reconnect_window = absl::ZeroDuration(),
                   .on_warning = [this](const std::string& text) { warnings_.push_back(text); }});
  }

  const absl::Status down_ = absl::UnavailableError("going down");
  testing::ScratchFolder folder_;
  std::unique_ptr<testing::Cluster> cluster_ = testing::Cluster::Start().value();
  testing::ScriptedDaemon m1_{folder_.path() + "/m1.sock", cluster_->connection()};
  testing::ScriptedDaemon m2_{folder_.path() + "/m2.sock", cluster_->connection()};
  std::vector<std::string> warnings_;
};

}  // namespace uc
