//! Requests parse alike however they are split, and any bytes can be read as replies.
#![no_main]

use russet_core::codec::resp::{ProtocolError, ReplyReader, RequestLimits, RequestParser};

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

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for (step, authenticated) in [(1, true), (7, false)] {
        assert_eq!(parse(input, step, authenticated), parse(input, input.len(), authenticated));
    }
    assert!(ReplyReader::new(input).count() <= input.len());
});
