// `uc start` starts services that `uc stop` has stopped.
#include "tools/uc/commands/service/control.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareServiceStart(Syntax parent) {
  DeclareControl(parent, "start", v1::ControlRequest::ACTION_START,
                 "Start services that were stopped")
      .Examples({"uc start web worker"});
}

}  // namespace uc::cli
