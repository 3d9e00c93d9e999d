//! Newline-delimited messages, with a limit on the length of a line.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

/// The bytes that are kept from each end of an overlong line, to find its id.
const EXCERPT_BYTES: usize = 256;

pub enum Line {
    /// A line that is not blank, without its line ending.
    Text(Vec<u8>),
    /// The start of a line that exceeds the limit. The rest is skipped.
    TooLong(Vec<u8>),
}

pub struct LineReader<R> {
    reader: BufReader<R>,
    max_length: usize,
    line: Vec<u8>,
    is_skipping: bool,
    /// The last bytes read of the line that is being skipped.
    tail: Vec<u8>,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(reader: R, max_length: usize) -> Self {
        Self {
            reader: BufReader::with_capacity(64 * 1024, reader),
            max_length,
            line: Vec::new(),
            is_skipping: false,
            tail: Vec::new(),
        }
    }

    /// Returns the next line, or `None` at the end of input. Cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let available = self.reader.fill_buf().await?;
            if available.is_empty() {
                return Ok(self.take_line());
            }
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            if !self.is_skipping {
                self.line.extend_from_slice(&available[..length]);
            }
            self.reader.consume(length + usize::from(end.is_some()));
            if self.line.len() > self.max_length {
                self.is_skipping = end.is_none();
                return Ok(Some(Line::TooLong(self.truncate_line())));
            }
            if end.is_some() {
                self.is_skipping = false;
                if let Some(line) = self.take_line() {
                    return Ok(Some(line));
                }
            }
        }
    }

    /// The memory that the incomplete line occupies.
    pub fn buffered_bytes(&self) -> usize {
        self.line.capacity()
    }

    /// Discards the incomplete line, and returns its start. The rest is skipped.
    pub fn discard_line(&mut self) -> Vec<u8> {
        self.is_skipping = true;
        self.truncate_line()
    }

    fn truncate_line(&mut self) -> Vec<u8> {
        let line = std::mem::take(&mut self.line);
        self.tail = line[line.len().saturating_sub(EXCERPT_BYTES)..].to_vec();
        line[..line.len().min(EXCERPT_BYTES)].to_vec()
    }

    /// Skips the rest of the line that was just reported as too long, and returns its end.
    pub async fn read_tail(&mut self) -> io::Result<&[u8]> {
        while self.is_skipping {
            let available = self.reader.fill_buf().await?;
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            self.is_skipping = end.is_none() && length > 0;
            self.tail
                .extend_from_slice(&available[length.saturating_sub(EXCERPT_BYTES)..length]);
            self.tail
                .drain(..self.tail.len().saturating_sub(EXCERPT_BYTES));
            self.reader.consume(length + usize::from(end.is_some()));
        }
        Ok(&self.tail)
    }

    fn take_line(&mut self) -> Option<Line> {
        let mut line = std::mem::take(&mut self.line);
        line.truncate(line.trim_ascii_end().len());
        (!line.is_empty()).then_some(Line::Text(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_overlong_line_is_reported_once_and_the_next_is_read() {
        let input = format!("one\r\n\n{}\ntwo", "x".repeat(200_000));
        let mut lines = LineReader::new(input.as_bytes(), 1000);
        let mut actual = Vec::new();
        while let Some(line) = lines.next().await.unwrap() {
            actual.push(match line {
                Line::Text(text) => String::from_utf8(text).unwrap(),
                Line::TooLong(start) => format!("too long: {}", start.len()),
            });
        }
        assert_eq!(actual, ["one", "too long: 256", "two"]);
    }
}
