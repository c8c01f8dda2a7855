// Runs the command line in this process, against a cluster in memory.
#pragma once

#include <list>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "testing/cluster.h"
#include "tests/base/fakes/testing.h"
#include "tests/client/fakes/scripted_daemon.h"
#include "tools/uc/cli.h"
#include "uc/v1/admin.pb.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/lifecycle.pb.h"
#include "uc/v1/setup.pb.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::cli {

using testing::Reply;
using testing::ScriptedDaemon;

class Cli : public ::testing::Test {
 protected:
  Cli() {
    environment_ = {{"HOME", folder_.path()}, {"UC_CONNECT", daemon_.connection().ToString()}};
  }

  int RunWords(const std::vector<std::string>& arguments) {
    std::istringstream in(input_);
    std::ostringstream out;
    std::ostringstream err;
    const int code = Main(arguments, {.in = in,
                                      .out = out,
                                      .err = err,
                                      .in_is_terminal = terminal_,
                                      .out_is_terminal = terminal_,
                                      .err_is_terminal = terminal_,
                                      .environment = environment_,
                                      .working_folder = folder_.path()});
    out_ = out.str();
    err_ = err.str();
    return code;
  }

  int Uc(const std::string& line) { return RunWords(absl::StrSplit(line, ' ', absl::SkipEmpty())); }

  // As typed at a terminal.
  int Answering(const std::string& input, const std::string& line) {
    terminal_ = true;
    input_ = input;
    return Uc(line);
  }

  nlohmann::json Json(const std::string& line) {
    EXPECT_EQ(Uc(line), 0) << err_;
    return nlohmann::json::parse(out_);
  }

  // Returns the deployment of the latest Deploy call.
  const v1::Deployment& Deployed() { return Latest<v1::DeployRequest>("Deploy"); }

  // Returns the deployment of the latest MakePlan call.
  const v1::Deployment& Planned() { return Latest<v1::MakePlanRequest>("MakePlan"); }

  template <typename Request>
  const v1::Deployment& Latest(const std::string& call) {
    const std::vector<Request> requests = daemon_.Requests<Request>(call);
    return seen_.emplace_back(requests.at(requests.size() - 1).deployment());
  }

  testing::ScratchFolder folder_;
  std::unique_ptr<testing::Cluster> cluster_ =
      testing::Cluster::Start({.domain = "lab.test"}).value();
  const std::string app_digest_ = cluster_->Publish("app:1").value();
  const std::string db_digest_ = cluster_->Publish("db:1").value();
  ScriptedDaemon daemon_{folder_.path() + "/m1.sock", cluster_->connection()};
  std::list<v1::Deployment> seen_;
  Environment environment_;
  bool terminal_ = false;
  std::string input_;
  std::string out_;
  std::string err_;
};

}  // namespace uc::cli
