//! Reading the log.
//!
//! This is stricter than the parser of requests, because it must tell a log that was cut short from
//! one that is damaged: a cut leaves the start of a well-formed record, and nothing after it.

use memchr::{memchr, memmem};

use super::checksum::Checker;
use crate::codec::numbers::parse_int;
use crate::codec::rdb::Damage;
use crate::codec::resp::Arguments;

/// More well-formed commands than this, within a value that seems cut, are no coincidence.
const MOST_COMMANDS_IN_A_VALUE: usize = 3;
const MOST_ENDINGS_TRIED: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Command(Arguments<'a>),
    Annotation(&'a [u8]),
}

/// Gives whole units: a record on its own, or those between a MULTI and its EXEC.
pub struct LogReader<'a> {
    bytes: &'a [u8],
    /// Where the last whole unit ends.
    end: usize,
    unit: Vec<(usize, Record<'a>)>,
    checker: Checker,
}

impl<'a> LogReader<'a> {
    /// Zeros at the end are what a file system shows for data that a power cut kept from it.
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        let zeros = bytes[start..].iter().rev().take_while(|&&byte| byte == 0).count();
        let bytes = &bytes[..bytes.len() - zeros];
        Self { bytes, end: start, unit: Vec::new(), checker: Checker::starting_at(start) }
    }

    pub fn end(&self) -> usize {
        self.end
    }

    /// The records of the latest unit, with their offsets; at the end, those of a torn one.
    pub fn unit(&self) -> &[(usize, Record<'a>)] {
        &self.unit
    }

    /// Whether russet wrote the latest unit, and not Redis or Valkey. Before a file's first checksum,
    /// that is taken to be whichever wrote the log's base, since format 1 has none.
    pub fn is_own_unit(&mut self, has_own_base: bool) -> bool {
        let is_covered = |&(offset, _): &_| self.checker.covers(self.bytes, offset);
        self.unit.first().is_some_and(is_covered)
            || (has_own_base && !self.checker.has_met_a_line())
    }

    /// Read the next unit, and say whether there was a whole one.
    pub fn advance(&mut self) -> Result<bool, Damage> {
        let mut cursor = Cursor { bytes: self.bytes, at: self.end };
        let mut in_transaction = false;
        self.unit.clear();
        loop {
            let offset = cursor.at;
            let damage = |cause| self.checker.blame(self.bytes, cause, offset);
            let record = match cursor.record() {
                Ok(record) => record,
                Err(Stop::Malformed(cause)) => return Err(damage(cause)),
                Err(Stop::CutInValue(value)) if value.has_a_wrong_length() => {
                    return Err(damage("a command's length swallows the commands after it"));
                }
                Err(_) => return self.checker.check_uncovered(self.bytes).and(Ok(false)),
            };
            let is_checksum = self.checker.check_line(self.bytes, offset)?;
            let damage = |cause| self.checker.blame(self.bytes, cause, offset);
            match (record.is(b"MULTI"), record.is(b"EXEC")) {
                (true, _) if in_transaction => return Err(damage("a transaction lacks its EXEC")),
                (_, true) if !in_transaction => return Err(damage("an EXEC has no MULTI")),
                (false, false) if is_checksum => {}
                (false, false) => self.unit.push((offset, record)),
                (begins, _) => in_transaction = begins,
            }
            if !in_transaction {
                self.end = cursor.at;
                return Ok(true);
            }
        }
    }
}

impl Record<'_> {
    fn is(&self, name: &[u8]) -> bool {
        matches!(self, Self::Command(words) if words.len() == 1 && words[0].eq_ignore_ascii_case(name))
    }
}

enum Stop<'a> {
    Cut,
    CutInValue(CutValue<'a>),
    Malformed(&'static str),
}

struct CutValue<'a> {
    stated_len: usize,
    /// From its first byte to the end of the log.
    rest: &'a [u8],
    words_after: usize,
}

impl CutValue<'_> {
    /// Whether the log reads well to its very end if the value is taken to be shorter.
    fn has_a_wrong_length(&self) -> bool {
        let starts_something =
            |&len: &usize| matches!(self.rest.get(len + 2), Some(b'$' | b'*' | b'#'));
        let endings = memmem::find_iter(self.rest, b"\r\n").filter(starts_something);
        endings.take(MOST_ENDINGS_TRIED).any(|len| match self.commands_after(len) {
            None | Some(0) => false,
            Some(count) => {
                count > MOST_COMMANDS_IN_A_VALUE || differ_in_one_digit(len, self.stated_len)
            }
        })
    }

    fn commands_after(&self, len: usize) -> Option<usize> {
        let (mut cursor, mut count) = (Cursor { bytes: self.rest, at: len + 2 }, 0);
        (0..self.words_after).try_for_each(|_| cursor.word(0).map(drop)).ok()?;
        while cursor.at < self.rest.len() {
            count += usize::from(matches!(cursor.record().ok()?, Record::Command(_)));
        }
        Some(count)
    }
}

fn differ_in_one_digit(first: usize, second: usize) -> bool {
    let (first, second) = (first.to_string(), second.to_string());
    first.len() == second.len()
        && first.bytes().zip(second.bytes()).filter(|(a, b)| a != b).count() == 1
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn record(&mut self) -> Result<Record<'a>, Stop<'a>> {
        if let [b'#', rest @ ..] = &self.bytes[self.at..] {
            let line = &rest[..memchr(b'\n', rest).ok_or(Stop::Cut)?];
            self.at += line.len() + 2;
            return Ok(Record::Annotation(line.strip_suffix(b"\r").unwrap_or(line)));
        }
        let count = self.number(b'*', "a command does not start with its number of words")?;
        if count == 0 {
            return Err(Stop::Malformed("a command is empty"));
        }
        let mut words = Arguments::new();
        for words_after in (0..count).rev() {
            words.push(self.word(words_after)?);
        }
        Ok(Record::Command(words))
    }

    #[inline]
    fn word(&mut self, words_after: usize) -> Result<&'a [u8], Stop<'a>> {
        let stated_len = self.number(b'$', "a command's word does not start with its length")?;
        let rest = &self.bytes[self.at..];
        match rest.split_at_checked(stated_len) {
            Some((word, [b'\r', b'\n', ..])) => {
                self.at += stated_len + 2;
                Ok(word)
            }
            None | Some((_, [] | [b'\r'])) => {
                Err(Stop::CutInValue(CutValue { stated_len, rest, words_after }))
            }
            Some(_) => Err(Stop::Malformed("a command's word is not as long as it says")),
        }
    }

    #[inline]
    fn number(&mut self, marker: u8, otherwise: &'static str) -> Result<usize, Stop<'a>> {
        let (&first, rest) = self.bytes[self.at..].split_first().ok_or(Stop::Cut)?;
        let (digits, after) =
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        match (parse_int(digits), after) {
            (Some(number), [b'\r', b'\n', ..]) if first == marker => {
                self.at += digits.len() + 3;
                usize::try_from(number).map_err(|_| Stop::Malformed(otherwise))
            }
            (_, [] | [b'\r']) if first == marker => Err(Stop::Cut),
            _ => Err(Stop::Malformed(otherwise)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::checksum;
    use super::*;
    use crate::codec::resp::write_request;

    /// A log, and where each of its units ends.
    fn log_of(units: &[&[&str]]) -> (Vec<u8>, Vec<usize>) {
        let (mut log, mut ends) = (Vec::new(), vec![0]);
        for unit in units {
            for line in *unit {
                match line.as_bytes() {
                    note @ [b'#', ..] => log.extend([note, b"\r\n"].concat()),
                    _ => write_request(&mut log, &line.split(' ').collect::<Vec<_>>()),
                }
            }
            ends.push(log.len());
        }
        (log, ends)
    }

    fn end_of(log: &[u8]) -> Result<usize, Damage> {
        let mut reader = LogReader::new(log, 0);
        while reader.advance()? {}
        Ok(reader.end())
    }

    #[test]
    fn a_cut_at_any_byte_leaves_the_units_before_it() {
        let (log, ends) = log_of(&[
            &["#TS:1"],
            &["SET a \0\0"],
            &["multi", "SET b x\r\n*1\r\n$4\r\nEXEC\r\ny", "#note", "INCR c", "exec"],
            &["DEL a"],
        ]);
        for cut in 0..=log.len() {
            let expected = ends.iter().copied().rfind(|&end| end <= cut);
            assert_eq!(end_of(&log[..cut]).ok(), expected);
            assert_eq!(end_of(&[&log[..cut], &[0; 99]].concat()).ok(), expected);
        }
    }

    #[test]
    fn a_damaged_length_is_not_taken_for_a_cut() {
        let (log, _) = log_of(&[&["SET a 0123456789ab"], &["DEL a"]]);
        let damaged = String::from_utf8(log).unwrap().replace("$12", "$92");
        assert_eq!(end_of(damaged.as_bytes()).unwrap_err().offset, 0);

        let (log, _) = log_of(&[&["SET a 0123456789ab EX 1"], &["DEL a"; 4]]);
        let damaged = String::from_utf8(log).unwrap().replace("$12", "$99999");
        assert!(end_of(damaged.as_bytes()).is_err());
    }

    /// Values of many lengths, so that some changed digit lands on the end of a later record.
    fn sealed_log() -> Vec<u8> {
        let mut log = checksum::START.to_vec();
        for len in 0..45 {
            let (start, set) = (log.len(), format!("SET key {}", "7".repeat(len)));
            let unit: &[&str] = if len % 9 == 0 { &["MULTI", &set, "#a", "EXEC"] } else { &[&set] };
            log.extend(log_of(&[unit]).0);
            checksum::seal(&mut log, start);
        }
        log
    }

    fn commands_of(log: &[u8]) -> Result<Vec<Vec<u8>>, Damage> {
        let (mut reader, mut commands) = (LogReader::new(log, 0), Vec::new());
        while reader.advance()? {
            commands.extend(reader.unit().iter().filter_map(|(_, record)| match record {
                Record::Command(words) => Some(words.join(&b' ')),
                Record::Annotation(_) => None,
            }));
        }
        Ok(commands)
    }

    #[test]
    fn no_changed_byte_changes_a_command_unnoticed() {
        let log = sealed_log();
        let expected = commands_of(&log).unwrap();
        for at in 0..log.len() {
            for byte in *b"0123456789#*$\r\nx\0" {
                let mut damaged = log.clone();
                damaged[at] = byte;
                match commands_of(&damaged) {
                    Ok(commands) => assert_eq!(commands, expected, "{byte} at {at}"),
                    Err(damage) => assert!(damage.offset <= at + 20, "{damage} for {at}"),
                }
            }
        }
    }

    #[test]
    fn a_sealed_log_may_be_cut_anywhere_and_go_on_without_checksums() {
        let log = sealed_log();
        let mut holding_a_log = Vec::new();
        write_request(&mut holding_a_log, &[b"SET", &b"copy"[..], &log]);
        for cut in 0..=log.len() {
            let kept = &log[..end_of(&log[..cut]).unwrap()];
            let longer = [kept, &holding_a_log, &log].concat();
            assert_eq!(end_of(&longer).ok(), Some(longer.len()));
        }
    }

    #[test]
    fn a_sealed_log_may_be_read_on_from_the_end_of_any_stretch() {
        let log = sealed_log();
        for line in memmem::find_iter(&log, b"#CRC") {
            let mut reader = LogReader::new(&log, line + memchr(b'\n', &log[line..]).unwrap() + 1);
            while reader.advance().unwrap() {}
            assert_eq!(reader.end(), log.len());
        }
    }

    #[test]
    fn transactions_must_pair_up() {
        assert!(end_of(&log_of(&[&["MULTI", "DEL a", "MULTI", "DEL b", "EXEC"]]).0).is_err());
        assert!(end_of(&log_of(&[&["DEL a", "EXEC"]]).0).is_err());
    }
}
