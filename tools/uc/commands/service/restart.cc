// `uc restart` restarts services, one replica at a time.
#include "tools/uc/commands/service/control.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareServiceRestart(Syntax parent) {
  DeclareControl(parent, "restart", v1::ControlRequest::ACTION_RESTART,
                 "Restart services, a replica at a time")
      .Examples({"uc restart web"});
}

}  // namespace uc::cli
