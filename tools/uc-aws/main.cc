// Connects uc-aws to the streams and signals of its process.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "client/compose/compose.h"
#include "proto/rpc/rpc.h"
#include "tools/uc-aws/commands.h"

namespace {

// Makes the first SIGINT or SIGTERM cancel `cancellation`, so that the watcher can hand its work
// back. The second signal ends the process. Call this before any other thread starts.
void CancelOnSignal(uc::Cancellation& cancellation) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, &cancellation] {
    int received = 0;
    sigwait(&signals, &received);
    cancellation.Cancel();
    sigwait(&signals, &received);
    std::_Exit(128 + received);
  }).detach();
}

}  // namespace

int main(int argc, char** argv) {
  auto parsed = uc::aws::ParseArguments({argv + 1, argv + argc}, std::cout, std::cerr);
  if (const auto* code = std::get_if<uc::aws::ExitCode>(&parsed)) return *code;
  auto& arguments = std::get<uc::aws::Arguments>(parsed);
  arguments.settings.local_socket = uc::kDaemonSocket;
  uc::Cancellation stopping;
  // The other commands need no handler: they are safe to kill at any point, and to run again.
  if (arguments.command == "watch") CancelOnSignal(stopping);
  const uc::aws::Console console = {.in = std::cin,
                                    .out = std::cout,
                                    .err = std::cerr,
                                    .in_is_terminal = isatty(STDIN_FILENO) == 1,
                                    .environment = uc::ProcessEnvironment()};
  // Exit without unwinding, because the signal thread still runs and must not outlive `stopping`.
  std::_Exit(uc::aws::Run(arguments, console, stopping));
}
