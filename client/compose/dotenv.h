// Files of variables: .env and `env_file`. No message shows any of their values.
#pragma once

#include "client/compose/diagnostics.h"
#include "client/compose/interpolation.h"

namespace uc::compose {

enum class DotenvFormat {
  // Compose's grammar: `export`, comments, quotes, escapes and interpolation.
  kCompose,
  // As `docker run --env-file` reads it: all that follows the `=` is the value.
  kRaw,
};

// Adds the file's variables to `variables`, replacing earlier ones. What the file refers to is
// looked up in `outer` first, and then in `variables`.
void ReadDotenv(const Source& source, DotenvFormat format, Scope outer, Variables& variables,
                Diagnostics& diagnostics);

}  // namespace uc::compose
