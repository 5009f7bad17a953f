//! Glob patterns, as KEYS, SCAN, PSUBSCRIBE and ACL use them.
//!
//! Every token but `*` takes exactly one byte, so a mismatch need only go back to the latest star.
//! Time is at most the product of the two lengths.

/// As in Redis, a pattern matches nothing if more runs of stars than this have tokens after them.
const MOST_STARS: usize = 1000;

/// Whether `pattern` matches the whole of `text`.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    let mut latest_star: Option<(&[u8], &[u8])> = None;
    let mut stars = 0;
    while let [byte, text_rest @ ..] = text {
        if let [b'*', after @ ..] = pattern {
            if after.is_empty() {
                return true;
            }
            stars += usize::from(after[0] != b'*');
            if stars > MOST_STARS {
                return false;
            }
            pattern = after;
            latest_star = Some((after, text_rest));
        } else if let Some(after) = take_token(pattern, *byte) {
            (pattern, text) = (after, text_rest);
        } else if let Some((after, retry)) = latest_star {
            (pattern, text) = (after, retry);
            latest_star = retry.get(1..).map(|next| (after, next));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The pattern after its first token, if that token accepts `byte`.
fn take_token(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (accepted, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    accepted.then_some(rest)
}

/// Whether a class holds `byte`, and the pattern after it. An unclosed class ends with the pattern.
fn search_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from, to, rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        found |= (from.min(to)..=from.max(to)).contains(&&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_recursion(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|n| by_recursion(rest, &text[n..])),
            (_, []) => pattern.is_empty(),
            (_, [byte, tail @ ..]) => {
                take_token(pattern, *byte).is_some_and(|rest| by_recursion(rest, tail))
            }
        }
    }

    #[test]
    fn classes_take_ranges_negation_and_escapes() {
        assert!(matches(b"[c-a]at", b"bat"));
        assert!(!matches(b"[^b]at", b"bat"));
        assert!(matches(b"x\\*[\\]]", b"x*]"));
    }

    #[test]
    fn many_stars_are_not_exponential() {
        assert!(!matches(&[b"a*".repeat(200), b"b".to_vec()].concat(), &[b'a'; 2000]));
    }

    #[test]
    fn a_pattern_with_too_many_stars_matches_nothing() {
        let text = [b'a'; 2000];
        assert!(matches(&[b"**?".repeat(MOST_STARS), b"*".to_vec()].concat(), &text));
        assert!(!matches(&b"*?".repeat(MOST_STARS + 1), &text));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn agrees_with_full_backtracking(pattern in r"[ab*?\[\]^\\-]{0,7}", text in "[ab]{0,6}") {
            let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
            prop_assert_eq!(matches(pattern, text), by_recursion(pattern, text));
        }
    }
}
