//! Requests and replies parse alike however they are split.
#![no_main]

use russet_net::{
    ProtocolError, ReplyBuffer, ReplyLimits, ReplyReader, RequestLimits, RequestParser,
};

type Request = Vec<Vec<u8>>;

fn parse(input: &[u8], step: usize, authenticated: bool) -> (Vec<Request>, Option<ProtocolError>) {
    let limits = RequestLimits { longest_bulk: 1 << 20, authenticated };
    let (mut parser, mut requests, mut start, mut end) = (RequestParser::default(), vec![], 0, 0);
    loop {
        match parser.parse(&input[start..end], limits) {
            Ok(Some((words, size))) => {
                requests.push(words.iter().map(|word| word.to_vec()).collect());
                start += size;
            }
            Ok(None) if end < input.len() => end = input.len().min(end + step),
            Ok(None) => return (requests, None),
            Err(error) => return (requests, Some(error)),
        }
    }
}

/// The whole replies, and whether what follows them is refused.
fn cut(input: &[u8], step: usize, limits: Option<ReplyLimits>) -> (Vec<Vec<u8>>, bool) {
    let (mut buffer, mut replies) = (ReplyBuffer::new(limits), Vec::new());
    for piece in input.chunks(step.max(1)) {
        buffer.feed(piece).expect("the input is short");
        loop {
            match buffer.take(<[u8]>::to_vec) {
                Ok(Some(reply)) => replies.push(reply),
                Ok(None) => break,
                Err(_) => return (replies, true),
            }
        }
    }
    (replies, false)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for (step, authenticated) in [(1, true), (7, false)] {
        assert_eq!(parse(input, step, authenticated), parse(input, input.len(), authenticated));
    }
    let limits = ReplyLimits { longest_line: 30, longest_string: 50, most_items: 20, deepest: 3 };
    for limits in [None, Some(limits)] {
        assert_eq!(cut(input, 1, limits), cut(input, input.len(), limits));
    }
    assert!(ReplyReader::new(input).count() <= input.len());
});
