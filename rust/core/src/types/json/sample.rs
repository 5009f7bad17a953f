use super::{Change, Json, Number, Path};
use crate::types::tests::Sample;

impl Sample for Json {
    fn with_elements(count: usize) -> Self {
        let joined = |item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(",");
        let rows = joined(|n| format!(r#"{{"id":{n},"name":"row number {n}"}}"#));
        let (names, floats) =
            (joined(|n| format!(r#""name {n}":{n}"#)), joined(|n| format!("{n}.1")));
        let text = format!(r#"{{"rows":[{rows}],"names":{{{names}}},"floats":[{floats}]}}"#);
        Self::parse(text.as_bytes(), None).unwrap()
    }

    fn change(&mut self) {
        for path in ["$.rows[500].id", "$.names['name 500']", "$.floats[500]"] {
            let found =
                Path::parse(path.as_bytes()).unwrap().locate(self.root(), |_| true).unwrap();
            let number = if path.contains("floats") { Number::Float(0.5) } else { Number::Int(-1) };
            self.apply(found[0].as_ref().unwrap(), &Change::Renumber(number));
        }
    }
}
