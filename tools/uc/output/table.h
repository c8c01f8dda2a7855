#pragma once

#include <string>
#include <vector>

#include "tools/uc/output/text.h"

namespace uc::cli {

// Rows of cells. The first row is the header.
using Table = std::vector<Words>;

// Aligns the rows, whose cells go through Style::Show. To fit a terminal, it first cuts long cells.
// Then it leaves out columns, and names them below the table: those in `expendable` first, in that
// order, and then from the right.
std::string FormatTable(const Table& rows, const Style& style,
                        const std::vector<std::string>& expendable = {});

// One way to present a list, as the arguments of FormatTable.
struct TableLayout {
  Table rows;
  Words expendable;
};

// Formats the layout that leaves out the fewest columns, and then cuts the fewest. Of several such
// layouts the first wins, as it always does in a pipe.
std::string FormatBestLayout(const std::vector<TableLayout>& layouts, const Style& style);

}  // namespace uc::cli
