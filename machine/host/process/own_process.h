#pragma once

namespace uc {

// Sets this process up as a daemon. Call it before any thread is started.
void PrepareOwnProcess();

}  // namespace uc
