use super::{Group, Stream, StreamId};
use crate::types::Limits;
use crate::types::tests::Sample;

impl Sample for Stream {
    fn with_elements(count: usize) -> Self {
        let (mut stream, mut group) = (Self::default(), Group::default());
        group.add_consumer(b"reader", 0, None);
        group.index_by_age();
        for number in 1..=count as u128 {
            stream.entries.push(
                number.into(),
                &["field", &format!("element:{number:032}")],
                &Limits::default(),
            );
            group.assign(number.into(), b"reader", 0, 1);
        }
        for number in 1..=count as u128 / 10 {
            let (producer, request) = ((number / 20).to_be_bytes(), number.to_be_bytes());
            stream.producers.record(&producer, &request, number.into(), 0);
        }
        stream.groups.add(b"group", group);
        stream
    }

    fn change(&mut self) {
        self.groups.edit(b"group", |group| group.acknowledge(StreamId::from(7)));
        self.entries.delete(StreamId::from(7));
        self.groups.edit(b"group", |group| group.release(StreamId::from(8), 1));
        self.producers.record(&7u128.to_be_bytes(), b"new", StreamId::from(8), 0);
    }
}
