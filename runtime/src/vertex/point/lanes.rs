//! What the generated loop over one line reads and writes through.
//!
//! The loop makes a [`Lane`] of each field. At each point it loads all of them, calls the body on those
//! copies, and stores the written ones. So a branch in the body guards no load, and can become a select.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::near::RawNear;
use super::{Line, Near, Reach};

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

/// A lane that writes through slices. As parameters of the loop's function, those tell the optimiser that nothing
/// else reaches their elements.
pub trait Written<T>: Lane {
    const SLICES: usize;

    /// Where one of them is.
    fn slice(line: &Line<'_>, field: usize, number: usize) -> *mut [T];

    /// Goes through that slice from now on, as it must once that is borrowed. There may be no such number.
    fn prefer(&mut self, number: usize, slice: &mut [T]);
}

/// One of a lane's slices, or nothing past its last.
///
/// # Safety
///
/// The lane suits the field, and each slice is taken once.
#[inline(always)]
#[expect(clippy::mut_from_ref, reason = "each slice is taken once")]
pub unsafe fn written<'a, T, L: Written<T>>(
    _: PhantomData<L>,
    line: &'a Line<'_>,
    field: usize,
    number: usize,
) -> &'a mut [T] {
    // SAFETY: a written field's elements are this line's alone.
    if number < L::SLICES { unsafe { &mut *L::slice(line, field, number) } } else { &mut [] }
}

/// Copies an element. One of a few words, such as a pixel, goes a word at a time: only such loads and stores vectorise.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy<T>(from: *const T, to: *mut T) {
    const MOST_WORDS: usize = 4;
    macro_rules! in_words {
        ($($word:ty),*) => {$(
            if const { align_of::<T>() == size_of::<$word>() && size_of::<T>() > size_of::<$word>() && size_of::<T>() <= MOST_WORDS * size_of::<$word>() } {
                // SAFETY: an element has no padding, so it is so many aligned words.
                return unsafe { unrolled!(words: size_of::<T>() / size_of::<$word>(), |at| to.cast::<$word>().add(at).write(from.cast::<$word>().add(at).read())) };
            }
        )*};
    }
    in_words!(u8, u16, u32, u64);
    // SAFETY: as the caller promises.
    unsafe { to.write(from.read()) }
}

/// # Safety
///
/// As for [`std::ptr::read`].
#[inline(always)]
unsafe fn read<T>(from: *const T) -> T {
    let mut element = MaybeUninit::uninit();
    // SAFETY: as the caller promises, and all of it is then written.
    unsafe {
        copy(from, element.as_mut_ptr());
        element.assume_init()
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
        Self(line.first(field, 1))
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> T {
        // SAFETY: the point is in the line, and an element is `Copy`.
        unsafe { read(self.0.add(at)) }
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
        Self(line.first(field, 1))
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> T {
        // SAFETY: the point is in the line, and an element is `Copy` and never uninitialised.
        unsafe { read(self.0.add(at)) }
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut T) -> &'a mut T {
        loaded
    }

    #[inline(always)]
    unsafe fn store(&self, at: usize, loaded: &T) {
        // SAFETY: as in `load`.
        unsafe { copy(loaded, self.0.add(at)) }
    }
}

impl<T> Written<T> for Writes<T> {
    const SLICES: usize = 1;

    #[inline(always)]
    fn slice(line: &Line<'_>, field: usize, _: usize) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(line.first(field, 1), line.points())
    }

    #[inline(always)]
    fn prefer(&mut self, number: usize, slice: &mut [T]) {
        if number == 0 {
            self.0 = slice.as_mut_ptr();
        }
    }
}

/// A vertex's struct has the step of each field that has one, or is a `Near`, as a constant.
pub trait Stepping<const PARAMETER: usize> {
    const STEP: &'static [usize];
    /// A vertex with steps has its lines along the last dimension.
    const IN_LINE: usize = if let [.., last] = Self::STEP { *last } else { 1 };
}

/// An input with a step and no neighbours.
pub struct Samples<T, V, const PARAMETER: usize>(*const T, PhantomData<V>);

impl<T, V: Stepping<PARAMETER>, const PARAMETER: usize> Lane for Samples<T, V, PARAMETER> {
    type Room = ();
    type Loaded = T;
    type Argument<'a>
        = &'a T
    where
        Self: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        Self(line.first(field, V::IN_LINE), PhantomData)
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, _: *mut ()) -> T {
        // SAFETY: the point is in the line, and an element is `Copy`.
        unsafe { read(self.0.add(at * V::IN_LINE)) }
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut T) -> &'a T {
        loaded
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
        let len = line.cursor(field).size / size_of::<T>();
        Self { first: line.first(field, len), len }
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
pub trait Reaches<const PARAMETER: usize, const N: usize>: Stepping<PARAMETER> {
    const REACH: [Reach; N];
}

const fn is_loaded<T, const N: usize>(reach: [Reach; N]) -> bool {
    volume(reach) <= MOST_LOADED && size_of::<T>() <= MOST_LOADED_BYTES
}

/// Those of a whole step of narrow elements, if the reach is as wide, or else zero. Such elements are loaded as one
/// word and shifted apart, since the optimiser would load any that lacks its neighbours one lane at a time.
const fn word_bytes<T, const N: usize>(reach: [Reach; N], step: usize) -> usize {
    let is_narrow = size_of::<T>() <= 2 && step > 1;
    if is_narrow && (reach[N - 1][1] - reach[N - 1][0]) as usize + 1 >= step {
        size_of::<T>() * step
    } else {
        0
    }
}

/// For each of the [`offsets`], its place in its word. The last word of a row ends where the reach does.
const fn places_in_words<const N: usize>(reach: [Reach; N], step: usize) -> [usize; MOST_LOADED] {
    let width =
        if let [.., [least, most]] = reach.as_slice() { (*most - *least) as usize + 1 } else { 1 };
    let mut places = [0; MOST_LOADED];
    let mut position = 0;
    while position < MOST_LOADED && step <= width {
        let column = position % width;
        places[position] =
            if column < width / step * step { column % step } else { column + step - width };
        position += 1;
    }
    places
}

/// # Safety
///
/// The element is at this place in a valid `Word`, which holds a whole number of them.
#[inline(always)]
unsafe fn copy_from_word<T, Word>(from: *const T, place: usize, to: *mut T) {
    // SAFETY: as the caller promises.
    unsafe {
        let word = from.sub(place).cast::<Word>().read_unaligned();
        to.write((&raw const word).cast::<T>().add(place).read_unaligned());
    }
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
        unrolled!(dims: N, |dim| strides[dim] = line.cursor(field).strides[N - 1 - dim]);
        if const { !V::STEP.is_empty() } {
            // As a constant, it lets the loads of a line become shuffles.
            strides[N - 1] = size_of::<T>() as isize;
        }
        Self { centre: line.first(field, V::IN_LINE), strides, vertex: PhantomData }
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, room: *mut Self::Room) -> RawNear<T, N> {
        let here = RawNear {
            centre: self.centre.wrapping_add(at * V::IN_LINE),
            strides: self.strides,
            reach: V::REACH,
        };
        if const { !is_loaded::<T, N>(V::REACH) } {
            return here;
        }
        let offsets = const { &offsets(V::REACH) };
        let places = const { &places_in_words(V::REACH, V::IN_LINE) };
        // SAFETY: each offset is within reach, as is the word around it, and each position within the room.
        unsafe {
            unrolled!(entries: volume(V::REACH), |position| {
                let (from, to) = (here.address(*offsets.as_ptr().add(position)), room.cast::<T>().add(position));
                match const { word_bytes::<T, N>(V::REACH, V::IN_LINE) } {
                    2 => copy_from_word::<T, u16>(from, *places.as_ptr().add(position), to),
                    4 => copy_from_word::<T, u32>(from, *places.as_ptr().add(position), to),
                    8 => copy_from_word::<T, u64>(from, *places.as_ptr().add(position), to),
                    _ => copy(from, to),
                }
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

/// A written `Near`, whose reach is the block of its step.
pub struct Blocks<T, const N: usize, V, const PARAMETER: usize> {
    all: Nears<T, N, V, PARAMETER>,
    /// If a block is loaded, where each of its rows begins.
    rows: [*mut T; MOST_LOADED],
}

impl<T, const N: usize, V: Reaches<PARAMETER, N>, const PARAMETER: usize>
    Blocks<T, N, V, PARAMETER>
{
    /// Of an element of a loaded block.
    #[inline(always)]
    unsafe fn address(&self, at: usize, position: usize) -> *mut T {
        // SAFETY: the point is in the line, and the position in the block.
        unsafe {
            (*self.rows.as_ptr().add(position / V::IN_LINE))
                .add(at * V::IN_LINE + position % V::IN_LINE)
        }
    }
}

impl<T, const N: usize, V: Reaches<PARAMETER, N>, const PARAMETER: usize> Lane
    for Blocks<T, N, V, PARAMETER>
{
    type Room = [T; MOST_LOADED];
    type Loaded = RawNear<T, N>;
    type Argument<'a>
        = &'a mut Near<T, N>
    where
        Self: 'a;

    #[inline(always)]
    unsafe fn of(line: &Line<'_>, field: usize) -> Self {
        // SAFETY: as the caller promises.
        let all = unsafe { Nears::<T, N, V, PARAMETER>::of(line, field) };
        let first = RawNear { centre: all.centre, strides: all.strides, reach: V::REACH };
        let offsets = const { &offsets(V::REACH) };
        let mut rows = [std::ptr::null_mut(); MOST_LOADED];
        unrolled!(entries: Self::SLICES, |row| rows[row] = first.address(offsets[row * V::IN_LINE]).cast_mut());
        Self { all, rows }
    }

    #[inline(always)]
    unsafe fn load(&self, at: usize, room: *mut Self::Room) -> RawNear<T, N> {
        // SAFETY: as the caller promises, and each position is within the room.
        unsafe {
            if const { Self::SLICES == 0 } {
                return self.all.load(at, room);
            }
            unrolled!(entries: Self::SLICES * V::IN_LINE, |position| copy(self.address(at, position), room.cast::<T>().add(position)))
        };
        RawNear::dense(room.cast(), V::REACH)
    }

    #[inline(always)]
    unsafe fn argument<'a>(&'a self, loaded: &'a mut RawNear<T, N>) -> &'a mut Near<T, N> {
        // SAFETY: the block is this point's alone, in the room or in the field.
        unsafe { loaded.as_near_mut() }
    }

    #[inline(always)]
    unsafe fn store(&self, at: usize, loaded: &RawNear<T, N>) {
        // SAFETY: as in `load`. A block begins at its point, so its centre is the start of the room.
        unsafe {
            unrolled!(entries: Self::SLICES * V::IN_LINE, |position| copy(loaded.centre.add(position), self.address(at, position)))
        }
    }
}

impl<T, const N: usize, V: Reaches<PARAMETER, N>, const PARAMETER: usize> Written<T>
    for Blocks<T, N, V, PARAMETER>
{
    const SLICES: usize =
        if is_loaded::<T, N>(V::REACH) { volume(V::REACH) / V::IN_LINE } else { 0 };

    #[inline(always)]
    fn slice(line: &Line<'_>, field: usize, number: usize) -> *mut [T] {
        // SAFETY: it only finds addresses.
        let rows = unsafe { Self::of(line, field) }.rows;
        std::ptr::slice_from_raw_parts_mut(rows[number], line.points() * V::IN_LINE)
    }

    #[inline(always)]
    fn prefer(&mut self, number: usize, slice: &mut [T]) {
        if number < Self::SLICES {
            self.rows[number] = slice.as_mut_ptr();
        }
    }
}

impl<T, L: Written<T>, const COUNT: usize> Written<T> for [L; COUNT] {
    const SLICES: usize = COUNT * L::SLICES;

    #[inline(always)]
    fn slice(line: &Line<'_>, field: usize, number: usize) -> *mut [T] {
        L::slice(line, field + number / L::SLICES.max(1), number % L::SLICES.max(1))
    }

    #[inline(always)]
    fn prefer(&mut self, number: usize, slice: &mut [T]) {
        if number < Self::SLICES {
            self[number / L::SLICES.max(1)].prefer(number % L::SLICES.max(1), slice);
        }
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
