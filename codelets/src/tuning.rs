//! The figures by which ops cut their work, each with its reason. They were measured on two cores.
//!
//! They may depend on shapes alone, never on the machine, since some of them decide the order in
//! which floats are added.

/// How many hand-placed vertices share the writing of `bytes`. Each needs 32 KiB to be worth its
/// call. Past 64 of them, their number and their size grow alike, so that few threads lose little.
#[inline]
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
/// Rows that are enough to share between threads, so that each takes its own blocks in turn.
pub(crate) const MANY_ROWS: usize = 128;

/// Up to so many columns are too few for a vector, and are reduced several blocks at a time.
pub(crate) const NARROW_COLUMNS: usize = 7;

/// The elements of a block of a scan. Its sums start from zero, so this decides how they round.
pub(crate) const SCAN_BLOCK: usize = 4096;
/// The lines that one task of a scan takes side by side. A block of more would be too large a task.
pub(crate) const MOST_SCANNED_COLUMNS: usize = 256;

/// The length of a reduction's blocks along a row, and down columns: a page or more of floats either way.
pub(crate) const ROW_BLOCK: usize = 1024;
pub(crate) const COLUMN_BLOCK: usize = 128;
/// With no more blocks than this, a second step costs more than sharing the first saves.
pub(crate) const FEW_BLOCKS: usize = 8;

/// How the right operand of a product lies in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrangement {
    Rows,
    Columns,
    Panels,
}

/// Whether a constant right operand is worth a packed copy. A few rows take dot products with contiguous columns, at the
/// memory's rate, and a small or narrow operand would be mostly padding.
pub(crate) fn packs_once(
    [m, k, n]: [usize; 3],
    panel: usize,
    has_contiguous_columns: bool,
) -> bool {
    n >= 2 * panel && k * n >= 1 << 12 && (m > 4 || !has_contiguous_columns)
}

/// How a batch of products is cut, and which operand a step packs beforehand.
pub(crate) struct ProductCuts {
    /// The rows and the columns of a piece.
    pub rows: usize,
    pub width: usize,
    pub packs_a: bool,
    pub packs_b: bool,
}

impl ProductCuts {
    pub fn new<T>(matrices: usize, [m, k, n]: [usize; 3], b: Arrangement) -> Self {
        /// Pieces that are enough to keep many threads even, and the multiplications that pay for one.
        const PIECES: usize = 64;
        const LEAST_WORK: usize = 1 << 16;
        /// From this many rows on, cutting between rows gives enough pieces, and they fuse.
        const TALL: usize = 192;
        /// The kernel's rows, and its columns at the widest level.
        const TILE: [usize; 2] = [6, 64];
        let pieces = PIECES.div_ceil(matrices).min(m.saturating_mul(k * n).div_ceil(LEAST_WORK));
        if m >= TALL {
            // A piece goes through all of its columns of `b`, which needs more rows to pay for the further off those are.
            let least = match k * n * size_of::<T>() {
                ..0x30_0000 => 3,
                0x30_0000..0x80_0000 => 8,
                // Narrow types multiply faster, and so need more.
                _ if size_of::<T>() < 4 => 32,
                _ => 16,
            };
            let rows = TILE[0]
                * (m / pieces / TILE[0])
                    .max(least)
                    .min(least.max(16).max(LEAST_WORK / TILE[0] / (k * n)));
            let bands = if least > 3 { 2 * pieces / m.div_ceil(rows) } else { 1 };
            let width = n.div_ceil(bands.max(1)).next_multiple_of(2 * TILE[1]).min(n);
            return Self {
                rows,
                width,
                packs_a: false,
                packs_b: n > 1 && rows < m && b != Arrangement::Panels,
            };
        }
        // With few rows it is `b` that must be read only once, and where it lies.
        let packs_a = b == Arrangement::Columns && m > 4 && n >= 2 * m && pieces > 1;
        let multiple = match () {
            () if b == Arrangement::Columns && size_of::<T>() >= 4 => 8 * TILE[0],
            () if b != Arrangement::Rows || (m > 4 * TILE[0] && size_of::<T>() >= 4) => TILE[1],
            // Shorter runs of each row would waste the memory's bandwidth.
            () => 2048 / size_of::<T>().max(4) / if m > 4 * TILE[0] { 2 } else { 1 },
        };
        let width = (n / pieces).max(1).next_multiple_of(multiple).min(n);
        let whole_matrices =
            if width == n { (LEAST_WORK / m.saturating_mul(k * n)).max(1) } else { 1 };
        Self { rows: m * whole_matrices, width, packs_a, packs_b: false }
    }
}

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

/// Rows of up to so many bytes are updated by ranges of the table, each of which reads all the indices.
/// With fewer updates, or a table that fits the first cache, one range is best.
pub(crate) const NARROW_ROW_BYTES: usize = 64;
pub(crate) const MANY_UPDATES: usize = 1 << 13;
pub(crate) const SMALL_TABLE_BYTES: usize = 16 << 10;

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
