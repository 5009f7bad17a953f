//! The quoting of inline requests, redis.conf lines and shell input.

/// Split a line into words, or `None` if its quotes do not balance.
///
/// Double quotes take C escapes and `\xHH`; single quotes take only `\'`. A closing quote must end
/// its word.
pub fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(start) = rest.iter().position(|&byte| !is_space(byte)) {
        let mut word = Vec::new();
        rest = take_word(&rest[start..], &mut word)?;
        words.push(word);
    }
    Some(words)
}

/// Write bytes as one double-quoted word of printable ASCII, which [`split`] reads back.
pub fn quote(bytes: &[u8]) -> Vec<u8> {
    let mut word = vec![b'"'];
    for &byte in bytes {
        match byte {
            7 => word.extend(b"\\a"),
            8 => word.extend(b"\\b"),
            b'\'' => word.push(byte),
            _ => word.extend(byte.escape_ascii()),
        }
    }
    word.push(b'"');
    word
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn take_word<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        match rest {
            [] | [b' ' | b'\t' | b'\r' | b'\n', ..] => return Some(rest),
            [mark @ (b'"' | b'\''), tail @ ..] => {
                let after = take_quoted(tail, *mark, word)?;
                return after.first().is_none_or(|&next| is_space(next)).then_some(after);
            }
            [byte, tail @ ..] => {
                word.push(*byte);
                rest = tail;
            }
        }
    }
}

fn take_quoted<'a>(mut rest: &'a [u8], mark: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, tail) = match rest {
            [] => return None,
            [b'\\', code, tail @ ..] if mark == b'"' => unescape(*code, tail),
            [b'\\', b'\'', tail @ ..] => (b'\'', tail),
            [byte, tail @ ..] if *byte == mark => return Some(tail),
            [byte, tail @ ..] => (*byte, tail),
        };
        word.push(byte);
        rest = tail;
    }
}

fn unescape(code: u8, rest: &[u8]) -> (u8, &[u8]) {
    let hex = |at: usize| char::from(*rest.get(at)?).to_digit(16);
    match (code, hex(0), hex(1)) {
        (b'x', Some(high), Some(low)) => ((high * 16 + low) as u8, &rest[2..]),
        (b'n', ..) => (b'\n', rest),
        (b'r', ..) => (b'\r', rest),
        (b't', ..) => (b'\t', rest),
        (b'a', ..) => (7, rest),
        (b'b', ..) => (8, rest),
        _ => (code, rest),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotes_must_balance_and_end_their_word() {
        assert_eq!(split(br"a 'b\'c'  ").unwrap(), [&b"a"[..], b"b'c"]);
        assert_eq!(split(br#"a "b"#), None);
        assert_eq!(split(br#""a"b"#), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_quoted_word_reads_back(bytes in any::<Vec<u8>>()) {
            prop_assert_eq!(split(&quote(&bytes)), Some(vec![bytes]));
        }
    }
}
