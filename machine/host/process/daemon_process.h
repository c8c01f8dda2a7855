// Process-wide settings for a long-running daemon.
#pragma once

namespace uc::process {

// Ignores SIGPIPE, turns off Abseil's deadlock detection, and limits malloc to one arena. Call this
// before any thread is started.
void PrepareDaemonProcess();

}  // namespace uc::process
