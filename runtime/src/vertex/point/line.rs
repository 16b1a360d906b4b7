//! One line of points, as the loop that `#[vertex(each)]` generates goes through it.
//!
//! The loop makes a [`Lane`] of each field. At each point it loads all of them, calls the body on those
//! copies, and stores the written ones. So a branch in the body guards no load, and can become a select.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::ahead::Lookahead;
use super::near::RawNear;
use super::{Dims, Near, Point, Reach};

/// Where one field is for the lines of a tile. Along a line, its elements lie end to end.
pub(super) struct Cursor {
    /// The element at the first point of the first line, which a `Near` need not reach.
    pub first: *mut u8,
    /// In bytes: from one line to the next, and for a share that is a slice, of each point's.
    pub across: isize,
    pub size: usize,
    /// In bytes for each dimension, counted from the last.
    pub strides: Dims<isize>,
}

/// The lines of a tile. Each field's elements for their points, and those within reach of them, are valid and its own to use.
pub struct Lines<'a> {
    pub(super) cursors: &'a [Cursor],
    pub(super) count: usize,
    /// The points of each.
    pub(super) len: usize,
    /// The tile's first point, and the dimensions across its lines and along them.
    pub(super) corner: &'a [isize],
    pub(super) dims: [usize; 2],
    pub(super) ahead: &'a Lookahead<'a>,
    /// The line, and the point in it, at which the loop ended.
    pub(super) reached: Cell<[usize; 2]>,
}

/// A line, or a part of one.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    lines: &'a Lines<'a>,
    number: usize,
    start: usize,
    len: usize,
}

impl<'a> Line<'a> {
    /// One with no points, that comes before all the lines.
    #[inline(always)]
    pub fn before(lines: &'a Lines<'a>) -> Self {
        Self { lines, number: 0, start: 0, len: 0 }
    }

    /// Moves on to the next, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        let Lines { count, len, ahead, .. } = *self.lines;
        self.start += self.len;
        if self.start == len {
            self.start = 0;
            self.number += 1;
        }
        if self.number >= count {
            self.len = 0;
            return false;
        }
        self.len = (len - self.start).min(ahead.part);
        ahead.ask(self.len);
        true
    }
}

/// The loop's place in its line, which it reports if it fails or unwinds.
pub struct Progress<'a> {
    pub at: usize,
    line: Line<'a>,
}

impl Progress<'_> {
    #[inline(always)]
    pub fn finish(self) {
        std::mem::forget(self);
    }
}

impl Drop for Progress<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.line.lines.reached.set([self.line.number, self.line.start + self.at]);
    }
}

/// The points of a line.
#[derive(Clone, Copy)]
pub struct Points<const N: usize> {
    first: [isize; N],
    steps: [isize; N],
}

impl<const N: usize> Points<N> {
    #[inline(always)]
    pub fn at(self, at: usize) -> Point<N> {
        let mut indices = self.first;
        let mut dim = 0;
        while dim < N {
            indices[dim] += self.steps[dim] & at as isize;
            dim += 1;
        }
        Point::new(indices)
    }
}

impl Line<'_> {
    #[inline(always)]
    pub fn points(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn progress(&self) -> Progress<'_> {
        Progress { at: 0, line: *self }
    }

    #[inline(always)]
    pub fn places<const N: usize>(&self) -> Points<N> {
        let mut points = Points { first: [0; N], steps: [0; N] };
        let Lines { corner, dims: [across, lane], .. } = *self.lines;
        let mut at = 0;
        while at < N {
            let dim = corner.len() - N + at;
            points.first[at] = corner[dim]
                + if dim == across { self.number as isize } else { 0 }
                + if dim == lane { self.start as isize } else { 0 };
            // A mask, since few CPUs multiply vectors of 64 bits.
            points.steps[at] = if dim == lane { -1 } else { 0 };
            at += 1;
        }
        points
    }

    #[inline(always)]
    fn first<T>(&self, field: usize) -> *mut T {
        let cursor = &self.lines.cursors[field];
        let first = cursor.first.wrapping_offset(cursor.across.wrapping_mul(self.number as isize));
        first.cast::<T>().wrapping_add(self.start)
    }

    /// An entry of a written field, or nothing past its last. As parameters of the loop's function, such
    /// slices tell the optimiser that nothing else reaches their elements.
    ///
    /// # Safety
    ///
    /// The `count` fields from `field` on are written, with elements of `T`, and each is taken once.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "each field is taken once")]
    pub unsafe fn written<T>(&self, field: usize, entry: usize, count: usize) -> &mut [T] {
        if entry >= count {
            return &mut [];
        }
        // SAFETY: a written field's elements are this line's alone.
        unsafe { std::slice::from_raw_parts_mut(self.first(field + entry), self.len) }
    }
}

/// A field, or an array of them, along one line.
///
/// # Safety
///
/// For all its methods: it is made for a field of its own kind and type. A point is below the
/// line's length. The room and the argument outlive neither the point nor the line.
#[allow(clippy::missing_safety_doc, reason = "it is given above")]
pub trait Lane: Sized {
    const FIELDS: usize = 1;
    type Room;
    type Loaded;
    type Argument<'a>
    where
        Self: 'a;

    unsafe fn of(line: &Line<'_>, field: usize) -> Self;
    unsafe fn load(&self, at: usize, room: *mut Self::Room) -> Self::Loaded;
    unsafe fn argument<'a>(&'a self, loaded: &'a mut Self::Loaded) -> Self::Argument<'a>;

    #[inline(always)]
    unsafe fn store(&self, _at: usize, _loaded: &Self::Loaded) {}

    #[inline(always)]
    fn room(&self) -> MaybeUninit<Self::Room> {
        MaybeUninit::uninit()
    }
}

pub struct Reads<T>(*const T);

impl<T> Lane for Reads<T> {
    type Room = ();
    type Loaded = T;
    type Argument<'a>
        = &'a T
    where
        T: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        Self(line.first(field))
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> T {
        // SAFETY: the point is in the line, and an element is `Copy`.
        unsafe { self.0.add(at).read() }
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut T) -> &'a T {
        loaded
    }
}

pub struct Writes<T>(*mut T);

impl<T> Lane for Writes<T> {
    type Room = ();
    type Loaded = T;
    type Argument<'a>
        = &'a mut T
    where
        T: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        Self(line.first(field))
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> T {
        // SAFETY: the point is in the line, and an element is `Copy` and never uninitialised.
        unsafe { self.0.add(at).read() }
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut T) -> &'a mut T {
        loaded
    }

    #[inline(always)]
    unsafe fn store(&self, at: usize, loaded: &T) {
        // SAFETY: as in `load`.
        unsafe { self.0.add(at).write(std::ptr::read(loaded)) }
    }
}

/// Has an entry of a written field go through its slice from [`Line::written`], as it must once that is taken.
#[inline(always)]
pub fn prefer<T>(lanes: &mut [Writes<T>], entry: usize, slice: &mut [T]) {
    if entry < lanes.len() {
        lanes[entry] = Writes(slice.as_mut_ptr());
    }
}

/// The shares of a reduced slice.
pub struct SliceWrites<T> {
    first: *mut T,
    len: usize,
}

impl<T> Lane for SliceWrites<T> {
    type Room = ();
    type Loaded = *mut [T];
    type Argument<'a>
        = &'a mut [T]
    where
        T: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        let len = line.lines.cursors[field].size / size_of::<T>();
        let whole = Line { start: 0, ..*line };
        Self { first: whole.first::<T>(field).wrapping_add(line.start * len), len }
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.first.wrapping_add(at * self.len), self.len)
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut *mut [T]) -> &'a mut [T] {
        // SAFETY: it is this point's share.
        unsafe { &mut **loaded }
    }
}

/// A neighbourhood of up to so many small elements is loaded before the body runs. Those that go unused cost nothing.
const MOST_LOADED: usize = 27;
const MOST_LOADED_BYTES: usize = 16;

const fn volume<const N: usize>(reach: [Reach; N]) -> usize {
    let mut volume = 1_usize;
    let mut dim = 0;
    while dim < N {
        volume = volume.saturating_mul((reach[dim][1] - reach[dim][0]) as usize + 1);
        dim += 1;
    }
    volume
}

/// The first offsets within a reach, in row-major order.
const fn offsets<const N: usize>(reach: [Reach; N]) -> [[isize; N]; MOST_LOADED] {
    let mut offsets = [[0; N]; MOST_LOADED];
    let mut position = 0;
    while position < MOST_LOADED {
        let mut rest = position as isize;
        let mut dim = N;
        while dim > 0 {
            dim -= 1;
            let [least, most] = reach[dim];
            offsets[position][dim] = least + rest % (most - least + 1);
            rest /= most - least + 1;
        }
        position += 1;
    }
    offsets
}

/// A vertex's struct has the reach of each `Near` as a constant, so that loops over it unroll early.
pub trait Reaches<const PARAMETER: usize, const N: usize> {
    const REACH: [Reach; N];
}

pub struct Nears<T, const N: usize, V, const PARAMETER: usize> {
    centre: *const T,
    strides: [isize; N],
    vertex: PhantomData<V>,
}

impl<T, const N: usize, V: Reaches<PARAMETER, N>, const PARAMETER: usize> Lane
    for Nears<T, N, V, PARAMETER>
{
    type Room = [T; MOST_LOADED];
    type Loaded = RawNear<T, N>;
    type Argument<'a>
        = &'a Near<T, N>
    where
        Self: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        let mut strides = [0; N];
        unrolled!(dims: N, |dim| strides[dim] = line.lines.cursors[field].strides[N - 1 - dim]);
        Self { centre: line.first(field), strides, vertex: PhantomData }
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, room: *mut Self::Room) -> RawNear<T, N> {
        let here = RawNear {
            centre: self.centre.wrapping_add(at),
            strides: self.strides,
            reach: V::REACH,
        };
        if const { volume(V::REACH) > MOST_LOADED || size_of::<T>() > MOST_LOADED_BYTES } {
            return here;
        }
        let offsets = const { &offsets(V::REACH) };
        // SAFETY: each offset is within reach, and each position within the room.
        unsafe {
            unrolled!(entries: volume(V::REACH), |position| {
                room.cast::<T>().add(position).write(here.address(*offsets.as_ptr().add(position)).read())
            })
        };
        RawNear::dense(room.cast(), V::REACH)
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut RawNear<T, N>) -> &'a Near<T, N> {
        // SAFETY: all within its reach is valid, in the room or in the field.
        unsafe { loaded.as_near() }
    }
}

macro_rules! array_of {
    ($type:ty, $count:ident, |$entry:ident| $value:expr) => {{
        let mut array = MaybeUninit::<[$type; $count]>::uninit();
        let first = array.as_mut_ptr().cast::<$type>();
        unrolled!(entries: $count, |$entry| first.add($entry).write($value));
        array.assume_init()
    }};
}

impl<L: Lane, const COUNT: usize> Lane for [L; COUNT] {
    const FIELDS: usize = COUNT;
    type Room = [L::Room; COUNT];
    type Loaded = [L::Loaded; COUNT];
    type Argument<'a>
        = [L::Argument<'a>; COUNT]
    where
        L: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        // SAFETY: as the caller promises, for each entry.
        unsafe { array_of!(L, COUNT, |entry| L::of(line, field + entry)) }
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, room: *mut Self::Room) -> Self::Loaded {
        let (lanes, rooms) = (self.as_ptr(), room.cast::<L::Room>());
        // SAFETY: as the caller promises, for each entry.
        unsafe {
            array_of!(L::Loaded, COUNT, |entry| (*lanes.add(entry)).load(at, rooms.add(entry)))
        }
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut Self::Loaded) -> Self::Argument<'a> {
        let (lanes, all) = (self.as_ptr(), loaded.as_mut_ptr());
        // SAFETY: as the caller promises, for each entry, and each is borrowed once.
        unsafe {
            array_of!(L::Argument<'a>, COUNT, |entry| (*lanes.add(entry))
                .argument(&mut *all.add(entry)))
        }
    }

    #[inline(always)]
    unsafe fn store(&self, at: usize, loaded: &Self::Loaded) {
        let (lanes, all) = (self.as_ptr(), loaded.as_ptr());
        // SAFETY: as the caller promises, for each entry.
        unsafe {
            unrolled!(entries: COUNT, |entry| (*lanes.add(entry)).store(at, &*all.add(entry)))
        }
    }
}
