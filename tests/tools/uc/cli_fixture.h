// Runs the command line in this process, against a fake daemon.
#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/base/fakes/testing.h"
#include "tests/client/fakes/fake_daemon.h"
#include "tools/uc/cli.h"

namespace uc::cli {

class Cli : public ::testing::Test {
 protected:
  Cli() {
    daemon_.Found();
    daemon_.images.registry = {{"app:1", testing::Digest('1')}, {"db:1", testing::Digest('2')}};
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

  const v1::Deployment& Deployed() const { return daemon_.deploys.back().deployment(); }

  testing::ScratchFolder folder_;
  testing::FakeDaemon daemon_{folder_.path(), "m1"};
  Environment environment_;
  bool terminal_ = false;
  std::string input_;
  std::string out_;
  std::string err_;
};

}  // namespace uc::cli
