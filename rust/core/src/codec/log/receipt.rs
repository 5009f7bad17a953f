//! The replies to a guest's writes, for as long as the guest may lack them.
//!
//! A reply goes into the log in the same unit as its write, so whoever takes over knows which
//! requests ran and what they answered. A session's requests are numbered from 0.
//!
//! ```text
//! #RCPT <session> <oldest request still kept> <request> <offset> <a piece of the reply, in base64>
//! #RCPT <session>                                  the guest has all its replies, and has gone
//! ```

use std::collections::{BTreeMap, HashMap};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::checksum;
use crate::codec::numbers::parse_int;

const MARK: &[u8] = b"RCPT";
/// Redis refuses a log that has a line of much over 1,000 bytes.
const BYTES_A_LINE: usize = 570;

/// By the number of their request.
pub type Replies = BTreeMap<u64, Vec<u8>>;

/// Append the lines of one reply.
pub fn write_reply(log: &mut Vec<u8>, session: &[u8], oldest: u64, request: u64, reply: &[u8]) {
    for (place, piece) in reply.chunks(BYTES_A_LINE).enumerate() {
        write_start(log, session);
        for number in [oldest, request, (place * BYTES_A_LINE) as u64] {
            log.push(b' ');
            log.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        log.push(b' ');
        log.extend_from_slice(BASE64_STANDARD.encode(piece).as_bytes());
        log.extend_from_slice(b"\r\n");
    }
}

/// Append all a session's replies, with a checksum of their own, for a log that is being rewritten.
pub fn write_replies(log: &mut Vec<u8>, session: &[u8], replies: &Replies) {
    let Some(&oldest) = replies.keys().next() else { return };
    log.extend_from_slice(checksum::START);
    let start = log.len();
    replies.iter().for_each(|(&request, reply)| write_reply(log, session, oldest, request, reply));
    checksum::seal(log, start);
}

/// Append the line that ends a session.
pub fn write_end(log: &mut Vec<u8>, session: &[u8]) {
    write_start(log, session);
    log.extend_from_slice(b"\r\n");
}

fn write_start(log: &mut Vec<u8>, session: &[u8]) {
    [b"#", MARK, b" ", session].iter().for_each(|part| log.extend_from_slice(part));
}

/// Take in an annotation, of which only a well-formed receipt changes anything.
pub fn read(sessions: &mut HashMap<Vec<u8>, Replies>, line: &[u8]) -> Option<()> {
    let mut fields = line.split(|&byte| byte == b' ');
    let session = fields.next().filter(|&mark| mark == MARK).and(fields.next())?;
    if fields.clone().next().is_none() {
        return sessions.remove(session).map(drop);
    }
    let mut number = || u64::try_from(parse_int(fields.next()?)?).ok();
    let (oldest, request, offset) = (number()?, number()?, number()?);
    let piece = BASE64_STANDARD.decode(fields.next()?).ok()?;
    let replies = sessions.entry(session.to_vec()).or_default();
    while replies.first_key_value().is_some_and(|(&first, _)| first < oldest) {
        replies.pop_first();
    }
    let reply = replies.entry(request).or_default();
    reply.truncate(offset as usize);
    reply.extend(piece);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sessions_of(log: &[u8]) -> HashMap<Vec<u8>, Replies> {
        let mut sessions = HashMap::new();
        for line in log.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            assert!(line.len() < 900);
            read(&mut sessions, &line[1..line.len() - 1]);
        }
        sessions
    }

    #[test]
    fn only_the_replies_that_a_guest_may_lack_are_recovered() {
        let (mut log, long) = (Vec::new(), b"\r\n".repeat(1000));
        write_reply(&mut log, b"a", 0, 0, b"delivered");
        write_reply(&mut log, b"b", 0, 0, b"gone");
        write_reply(&mut log, b"a", 3, 3, &long);
        write_reply(&mut log, b"a", 3, 5, b":1");
        write_end(&mut log, b"b");
        let kept = Replies::from([(3, long), (5, b":1".to_vec())]);
        let expected = HashMap::from([(b"a".to_vec(), kept.clone())]);
        assert_eq!(sessions_of(&log), expected);

        // A rewrite that fails leaves its copy after the original.
        write_replies(&mut log, b"a", &kept);
        assert_eq!(sessions_of(&log), expected);
    }
}
