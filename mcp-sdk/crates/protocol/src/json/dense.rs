//! Skips and decodes the parts of a JSON string that have many escapes, as source code does.
//!
//! Handling escapes one at a time costs a mispredicted branch for each. Here a byte is classified
//! from the four bytes before it without branching, so the compiler vectorizes each block. A block
//! with the closing quote, an invalid byte or a rare escape is left to the caller.

/// The number of escapes that a caller handles one at a time before it calls [`is_dense`].
pub(super) const SAMPLE_SIZE: usize = 8;
const BLOCK_SIZE: usize = 64;
/// The number of bytes before a block that determine whether it starts inside an escape.
const LOOKBEHIND: usize = 4;

type Window = [u8; LOOKBEHIND + BLOCK_SIZE];

/// Whether blocks are faster, given that the last [`SAMPLE_SIZE`] escapes spanned `length` bytes.
pub(super) fn is_dense(length: usize) -> bool {
    length < SAMPLE_SIZE * 16
}

/// The classification of one byte of a block.
struct Lane {
    byte: u8,
    /// Whether it follows a backslash that is not itself escaped.
    is_escaped: bool,
    needs_slow_path: bool,
}

impl Lane {
    #[inline(always)]
    fn classify(window: &Window, index: usize) -> Self {
        let byte = window[LOOKBEHIND + index];
        let backslash = |distance: usize| window[LOOKBEHIND + index - distance] == b'\\';
        let is_escaped = backslash(1) & (!backslash(2) | backslash(3));
        let is = |other: u8| byte == other;
        let is_common_escape = is(b'"') | is(b'\\') | is(b'n') | is(b'r') | is(b't');
        Self {
            byte,
            is_escaped,
            needs_slow_path: (byte < b' ')
                | (backslash(1) & backslash(2) & backslash(3) & backslash(4))
                | (is_escaped & !is_common_escape)
                | (!is_escaped & is(b'"')),
        }
    }

    #[inline(always)]
    fn starts_escape(&self) -> bool {
        !self.is_escaped & (self.byte == b'\\')
    }
}

/// Calls `consume` with each block from `offset` until it returns `false`, and returns the offset
/// after the last consumed block. Neither offset is inside an escape.
#[inline(always)]
fn consume_blocks(
    json: &[u8],
    mut offset: usize,
    mut consume: impl FnMut(&Window) -> bool,
) -> usize {
    let mut last = None;
    while let Some(window) = json
        .get(offset.wrapping_sub(LOOKBEHIND)..)
        .and_then(<[u8]>::first_chunk)
        && consume(window)
    {
        (last, offset) = (Some(window), offset + BLOCK_SIZE);
    }
    let ends_in_escape =
        last.is_some_and(|window| Lane::classify(window, BLOCK_SIZE - 1).starts_escape());
    offset - usize::from(ends_in_escape)
}

/// Returns an offset, at or after `offset`, up to which the string is valid and not closed.
pub(super) fn skip_blocks(json: &[u8], offset: usize) -> usize {
    consume_blocks(json, offset, |window| {
        let (mut needs_slow_path, mut has_escape) = (false, false);
        for index in 0..BLOCK_SIZE {
            let lane = Lane::classify(window, index);
            needs_slow_path |= lane.needs_slow_path;
            has_escape |= lane.is_escaped;
        }
        has_escape & !needs_slow_path
    })
}

/// Like [`skip_blocks`], and appends the decoded text to `out`.
pub(super) fn unescape_blocks(json: &[u8], offset: usize, out: &mut Vec<u8>) -> usize {
    let (mut decoded, mut keep_flags) = ([0; BLOCK_SIZE], [0; BLOCK_SIZE]);
    let mut compacted = [0; BLOCK_SIZE + 8];
    consume_blocks(json, offset, |window| {
        if !decode_block(window, &mut decoded, &mut keep_flags) {
            return false;
        }
        let mut length = 0;
        for (word, flags) in decoded.as_chunks().0.iter().zip(keep_flags.as_chunks().0) {
            // The multiplication gathers the low bit of each byte in the top byte.
            let keep_mask = u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            let [shift_masks @ .., kept_count] = &COMPACTION_TABLE[keep_mask as usize];
            let mut word = u64::from_le_bytes(*word);
            for (step, mask) in shift_masks.iter().enumerate() {
                word = word & !mask | (word & mask) >> (8 << step);
            }
            compacted[length..][..8].copy_from_slice(&word.to_le_bytes());
            length += *kept_count as usize;
        }
        // The caller copies text without escapes faster.
        let has_escape = length < BLOCK_SIZE;
        if has_escape {
            out.extend_from_slice(&compacted[..length]);
        }
        has_escape
    })
}

/// Writes each decoded byte with the flag 1, and 0 in both arrays for a backslash that starts an
/// escape. Returns `false` if a byte needs the slow path.
#[inline(never)] // LLVM does not vectorize it when it is inlined.
fn decode_block(
    window: &Window,
    decoded: &mut [u8; BLOCK_SIZE],
    keep_flags: &mut [u8; BLOCK_SIZE],
) -> bool {
    let to_mask = |condition: bool| u8::from(condition).wrapping_neg();
    let mut needs_slow_path = false;
    for index in 0..BLOCK_SIZE {
        let lane = Lane::classify(window, index);
        let swap = |from: u8, to: u8| to_mask(lane.is_escaped & (lane.byte == from)) & (from ^ to);
        let byte = lane.byte ^ swap(b'n', b'\n') ^ swap(b'r', b'\r') ^ swap(b't', b'\t');
        decoded[index] = byte & to_mask(!lane.starts_escape());
        keep_flags[index] = u8::from(!lane.starts_escape());
        needs_slow_path |= lane.needs_slow_path;
    }
    !needs_slow_path
}

/// For each 8-bit mask of the bytes to keep in a word: the masks of the bytes to shift down by one,
/// two and four positions, in that order, and then the number of bytes kept.
static COMPACTION_TABLE: [[u64; 4]; 256] = {
    let (mut table, mut entry) = ([[0; 4]; 256], 0);
    while entry < 256 * 8 {
        let (keep_mask, mut position) = (entry / 8, entry % 8);
        if keep_mask >> position & 1 == 1 {
            let (distance, mut step) = (position - table[keep_mask][3] as usize, 0);
            while step < 3 {
                if distance >> step & 1 == 1 {
                    table[keep_mask][step] |= 0xFF << (8 * position);
                    position -= 1 << step;
                }
                step += 1;
            }
            table[keep_mask][3] += 1;
        }
        entry += 1;
    }
    table
};
