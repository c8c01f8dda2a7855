#include "tools/uc/output/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace uc::cli {
namespace {

constexpr size_t kColumnGap = 2;
// A column is left out rather than cut to less than this width.
constexpr size_t kLeastUsefulCell = 32;

struct TableColumn {
  const std::string& header() const { return cells.front(); }
  bool IsCut() const {
    return std::ranges::any_of(cells, [&](const std::string& cell) { return Width(cell) > width; });
  }
  bool IsBlank() const {
    return cells.size() > 1 && std::all_of(cells.begin() + 1, cells.end(),
                                           [](const std::string& cell) { return cell == "-"; });
  }

  std::vector<std::string> cells;
  size_t width = 0;
};

using TableColumns = std::vector<TableColumn>;

TableColumns ColumnsOf(const Table& rows, const Style& style) {
  TableColumns columns(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i].cells.push_back(i >= row.size() || row[i].empty() ? "-" : style.Show(row[i]));
      columns[i].width = std::max(columns[i].width, Width(columns[i].cells.back()));
    }
  }
  return columns;
}

// Returns the table's width if no column is wider than `widest`.
size_t TableWidth(const TableColumns& columns, size_t widest) {
  size_t width = 0;
  for (const TableColumn& column : columns) width += std::min(column.width, widest) + kColumnGap;
  return width - kColumnGap;
}

// Returns the headers of the columns that had something to show and have been left out.
std::vector<std::string> FitColumns(TableColumns& columns, size_t room,
                                    const std::vector<std::string>& expendable) {
  std::vector<std::string> left_out;
  while (columns.size() > 1 && TableWidth(columns, kLeastUsefulCell) > room) {
    auto victim = std::find_if(columns.begin() + 1, columns.end(),
                               [](const TableColumn& column) { return column.IsBlank(); });
    for (auto next = expendable.begin(); victim == columns.end() && next != expendable.end();
         ++next) {
      victim = std::ranges::find(columns, *next, &TableColumn::header);
    }
    if (victim == columns.end()) --victim;
    if (!victim->IsBlank()) left_out.push_back(victim->header());
    columns.erase(victim);
  }
  size_t widest = room;
  while (TableWidth(columns, widest) > room) --widest;
  for (TableColumn& column : columns) column.width = std::min(column.width, widest);
  return left_out;
}

}  // namespace

std::string FormatTable(const Table& rows, const Style& style,
                        const std::vector<std::string>& expendable) {
  TableColumns columns = ColumnsOf(rows, style);
  std::vector<std::string> left_out;
  if (style.columns > 0) left_out = FitColumns(columns, style.columns, expendable);
  std::string table;
  for (size_t row = 0; row < rows.size(); ++row) {
    std::string line;
    for (const TableColumn& column : columns) {
      line += PadRight(Truncate(column.cells[row], column.width), column.width + kColumnGap);
    }
    absl::StripTrailingAsciiWhitespace(&line);
    absl::StrAppend(&table, style.Paint(row == 0 ? Color::kBold : Color::kNone, line), "\n");
  }
  if (left_out.empty()) return table;
  const std::string note =
      absl::StrCat("No room for ", absl::StrJoin(left_out, ", "), "; a pipe gets every column.");
  for (const std::string& line : WrapWords(note, style.columns)) {
    absl::StrAppend(&table, style.Paint(Color::kDim, Truncate(line, style.columns)), "\n");
  }
  return table;
}

std::string FormatBestLayout(const std::vector<TableLayout>& layouts, const Style& style) {
  const auto loss = [&](const TableLayout& layout) {
    TableColumns columns = ColumnsOf(layout.rows, style);
    const size_t left_out = FitColumns(columns, style.columns, layout.expendable).size();
    return std::pair(left_out, std::ranges::count_if(columns, &TableColumn::IsCut));
  };
  const TableLayout& best =
      style.columns == 0 ? layouts.front() : *std::ranges::min_element(layouts, {}, loss);
  return FormatTable(best.rows, style, best.expendable);
}

}  // namespace uc::cli
