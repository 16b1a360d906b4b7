//! Sizes past which Tilewright refuses at once, with an error.

/// Dimensions of a tensor.
pub const MAX_RANK: usize = 32;
/// Tiles of a target.
pub const MAX_TILES: usize = 1 << 16;
/// Workers on each tile of a target.
pub const MAX_WORKERS: usize = 256;
/// Threads of an engine.
pub const MAX_THREADS: usize = 1024;
/// Loops and branches inside one another. Sequences do not count.
pub const MAX_NESTING: usize = 128;
/// Separate pieces of one irregular view, and of one tensor's tile mapping.
pub const MAX_PIECES: usize = 1 << 24;
/// Size of an element type, in bytes. Elements are passed by value, so each must fit on a stack.
pub const MAX_ELEMENT_BYTES: usize = 1 << 14;
/// Alignment of an element type, in bytes.
pub const MAX_ALIGN: usize = 64;

pub(crate) fn check_pieces(count: usize) -> super::Result<()> {
    if count <= MAX_PIECES { Ok(()) } else { Err(too_many_pieces()) }
}

/// Refuses work on `count` things that will each take so many bytes, if the system would not give those.
/// Rust's collections could only abort.
pub(crate) fn check_room(count: usize, bytes_each: usize, work: &str) -> super::Result<()> {
    const NEGLIGIBLE: usize = 16 << 20;
    let (bytes, mut probe) = (count.saturating_mul(bytes_each), Vec::<u8>::new());
    if bytes > NEGLIGIBLE && std::hint::black_box(&mut probe).try_reserve_exact(bytes).is_err() {
        return Err(super::Error::resource(format!(
            "cannot get {bytes} bytes of memory for {work}"
        )));
    }
    Ok(())
}

/// For a list of pieces that has grown from `before` to `count`, and may go on growing.
pub(crate) fn check_growth(before: usize, count: usize) -> super::Result<()> {
    const PIECE_BYTES: usize = 384;
    check_pieces(count)?;
    let has_doubled = count.leading_zeros() < before.leading_zeros();
    check_room(if has_doubled { count } else { 0 }, PIECE_BYTES, "the separate pieces of a view")
}

pub(crate) fn too_many_pieces() -> super::Error {
    super::Error::resource(format!(
        "a view falls into more than {MAX_PIECES} separate pieces, or more than there is memory for\n\
         help: copy it into a tensor of its own, and take further views of that"
    ))
}
