//! The figures by which ops cut their work, each with its reason. They were measured on two cores.
//!
//! They may depend on shapes alone, never on the machine, since some of them decide the order in
//! which floats are added.

/// How many hand-placed vertices share the writing of `bytes`. Each needs 32 KiB to be worth its
/// call. Past 64 of them, their number and their size grow alike, so that few threads lose little.
pub(crate) fn parts_for(bytes: usize) -> usize {
    let smallest = bytes / (32 << 10);
    smallest.min(smallest.saturating_mul(64).isqrt()).max(1)
}

/// The most bands that `dynamic_update` cuts its target into, for each part of the window. Each is
/// called on every run, whether or not the window meets it.
pub(crate) const BANDS_PER_PART: usize = 8;
/// So many bands cost nothing, however small the window.
pub(crate) const FEW_BANDS: usize = 256;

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

/// With up to this many classes of rows, each finds its updates by reading every index. With more,
/// the indices are first sorted by class, in chunks that stay in the first-level cache.
pub(crate) const FEW_CLASSES: usize = 8;
pub(crate) const SORTED_CHUNK: usize = 2048;

/// The most classes of rows that pay in `update_add`. Finding an update costs each class about as
/// much as adding a cache line, until there are enough to sort by. Narrower rows also share lines
/// between threads, which is harmless only in a table so large that a line has seldom stayed in the
/// last thread's cache.
pub(crate) fn update_classes(rows: usize, row_bytes: usize) -> usize {
    const SPARSE_TABLE_BYTES: usize = 8 << 20;
    let is_sparse = rows * row_bytes >= SPARSE_TABLE_BYTES;
    match row_bytes / 64 {
        lines if lines > FEW_CLASSES / 2 => SORTED_CHUNK / 4,
        lines if is_sparse => (row_bytes / size_of::<f32>()).min(FEW_CLASSES).max(lines),
        lines => lines,
    }
}
