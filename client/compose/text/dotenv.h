// Reads files of variables: .env and `env_file`. No message shows a variable's value.
#pragma once

#include "client/compose/text/diagnostics.h"
#include "client/compose/text/interpolation.h"

namespace uc::compose {

enum class DotenvFormat {
  // Compose's grammar: `export`, comments, quotes, escapes and interpolation.
  kCompose,
  // The grammar of `docker run --env-file`: everything after the `=` is the value.
  kRaw,
};

// Adds the file's variables to `variables`, replacing earlier values. A variable that the file
// refers to is looked up in `outer` first, and then in `variables`.
void ReadDotenv(const Source& source, DotenvFormat format, Scope outer, Variables& variables,
                Diagnostics& diagnostics);

}  // namespace uc::compose
