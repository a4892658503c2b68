#include "actors/collector/row_queue.hpp"

namespace parasol {
namespace {

constexpr std::size_t wake_cells = std::size_t{1} << 17U;
constexpr std::size_t most_cells = std::size_t{1} << 20U;

}  // namespace

void RowQueue::add(Rows& rows, const std::optional<Progress>& progress) {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return cells_ < most_cells || abandoned_; });
  const std::size_t before = cells_;
  for (std::size_t table = 0; table < table_count; ++table) {
    auto& cells = rows.cells[table];
    if (!abandoned_) {
      queued_.cells[table].insert(queued_.cells[table].end(), cells.begin(), cells.end());
      cells_ += cells.size();
    }
    cells.clear();
  }
  if (progress) progress_ = *progress;
  if (before < wake_cells && cells_ >= wake_cells) wake_reader_();
}

Progress RowQueue::take(Rows& rows) {
  for (auto& cells : rows.cells) cells.clear();
  const std::scoped_lock lock(mutex_);
  std::swap(rows, queued_);
  cells_ = 0;
  emptied_.notify_all();
  return progress_;
}

Progress RowQueue::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void RowQueue::abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  emptied_.notify_all();
}

}  // namespace parasol
