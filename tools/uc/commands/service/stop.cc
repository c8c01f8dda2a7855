// `uc stop` stops services, and keeps them stopped.
#include "tools/uc/commands/service/control.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareServiceStop(Syntax parent) {
  DeclareControl(parent, "stop", v1::ControlRequest::ACTION_STOP,
                 "Stop services, and keep them stopped")
      .Examples({"uc stop web", "uc stop -s SIGINT -t 30 worker"});
}

}  // namespace uc::cli
