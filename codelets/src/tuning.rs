//! The figures by which ops cut their work, each with its reason. They were measured on two cores.
//!
//! They may depend on shapes alone, never on the machine, since some of them decide the order in
//! which floats are added.

/// The bytes that a hand-placed vertex should write, to be worth its call.
pub(crate) const PART_BYTES: usize = 32 << 10;
/// The most vertices that share one such write.
pub(crate) const MOST_PARTS: usize = 32;
/// The most bands that `dynamic_update` cuts its target into. Each is called on every run, whether
/// or not the window meets it.
pub(crate) const MOST_BANDS: usize = 256;

/// Windows below this many bytes are so small that storing all their places would show.
pub(crate) const SMALL_WINDOW_BYTES: usize = 256;
/// Picks in one row from which it is worth sharing that row between threads.
pub(crate) const LONG_ROW: usize = 1 << 15;

/// Results that are enough to share between threads. For fewer, a long dimension is reduced in
/// blocks first.
pub(crate) const MANY_RESULTS: usize = 1 << 14;
/// The length of those blocks along a row, and down columns: a page or more of floats either way.
pub(crate) const ROW_BLOCK: usize = 1024;
pub(crate) const COLUMN_BLOCK: usize = 128;
/// With no more blocks than this, a second step costs more than sharing the first saves.
pub(crate) const FEW_BLOCKS: usize = 8;

/// A block of a product packs all of its `b` again, which fewer rows than this would not pay for.
pub(crate) const LEAST_BLOCK_ROWS: usize = 64;
/// Past this many, packing is already negligible.
pub(crate) const MOST_BLOCK_ROWS: usize = 256;
/// Blocks of a product that are enough to keep the threads even.
pub(crate) const PRODUCT_BLOCKS: usize = 16;

/// The bands of columns that `update_add` cuts rows of this size into. A band is a page, so that
/// the hardware prefetcher follows it, but a short row is cut into up to four quarter pages.
pub(crate) fn update_bands(row_bytes: usize) -> usize {
    const PAGE: usize = 4096;
    (row_bytes / PAGE).max((row_bytes / (PAGE / 4)).min(4))
}

/// The most classes of rows that pay in `update_add`. Every class reads every index, so there is one
/// for each cache line of a row. Narrower rows share lines between threads, which is harmless only
/// in a table so large that a line has seldom stayed in the last thread's cache.
pub(crate) fn update_classes(rows: usize, row_bytes: usize) -> usize {
    const SPARSE_TABLE_BYTES: usize = 8 << 20;
    const MOST_SHARING_LINES: usize = 8;
    let is_sparse = rows * row_bytes >= SPARSE_TABLE_BYTES;
    let sharing_lines =
        if is_sparse { (row_bytes / size_of::<f32>()).min(MOST_SHARING_LINES) } else { 0 };
    sharing_lines.max(row_bytes / 64)
}
