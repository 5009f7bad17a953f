//! Documents against serde_json's tree.

use proptest::prelude::*;
use serde_json::{Value as Model, json};

use super::*;
use crate::structures::SmallBytes;
use crate::testing::seeded;

fn parsed(text: &str) -> Json {
    Json::parse(text.as_bytes(), None).unwrap()
}

fn printed(value: JsonRef) -> String {
    let mut printer = Printer::new(None);
    String::from_utf8(printer.text(|printer| printer.value(value)).unwrap().to_vec()).unwrap()
}

fn model_of(value: JsonRef) -> Model {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    match value {
        JsonRef::Null => Model::Null,
        JsonRef::Bool(flag) => flag.into(),
        JsonRef::Number(Number::Int(integer), _) => integer.into(),
        JsonRef::Number(Number::Big(integer), _) => integer.into(),
        JsonRef::Number(Number::Float(float), _) => float.into(),
        JsonRef::String(string) => text(string).into(),
        JsonRef::Array(array) => array.iter().map(model_of).collect(),
        JsonRef::Object(object) => object.iter().map(|(n, v)| (text(n), model_of(v))).collect(),
    }
}

fn encoded(value: JsonRef) -> Vec<u8> {
    let mut bytes = Vec::new();
    cbor::encode(value, &mut |block| bytes.extend_from_slice(block));
    bytes
}

fn number() -> impl Strategy<Value = Model> {
    prop_oneof![
        (any::<i64>(), 0..64_u32).prop_map(|(integer, shift)| json!(integer >> shift)),
        (-4000..4000, 0..5)
            .prop_map(|(digits, places)| json!(f64::from(digits) / 10_f64.powi(places))),
        Just(json!(u64::MAX)),
    ]
}

/// Values on both sides of each bound: a packed value's, a leaf's and a level's.
fn value() -> impl Strategy<Value = Model> {
    let length = || prop::sample::select(vec![0, 1, 3, 64, 65, 255, 256, 1025, 2100]);
    let leaf = prop_oneof![
        4 => number(),
        1 => prop::sample::select(vec![json!(null), json!(true), json!("é\n\"")]),
        1 => length().prop_map(|len| json!("s".repeat(len))),
        1 => length().prop_map(|len| (0..len).map(|n| json!(n % 100)).collect()),
        1 => length().prop_map(|len| (0..len).map(|n| json!(n as f64 / 10.0)).collect()),
        1 => length().prop_map(|len| (0..len).map(|n| json!([n])).collect()),
        1 => length().prop_map(|len| (0..len / 4).map(|n| (format!("k{n}"), json!(n))).collect()),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Model::from),
            prop::collection::btree_map("k[0-3]", inner, 0..4).prop_map(Model::from_iter),
        ]
    })
}

/// Go down by the given choices, as far as there are children.
fn descend<'a>(mut model: &'a mut Model, choices: &[usize]) -> (&'a mut Model, Location) {
    let mut location = Location::default();
    for &choice in choices {
        if let Some(len @ 1..) = model.as_array().map(Vec::len) {
            location.0.push(Step::Index(choice % len));
            model = &mut model[choice % len];
        } else if let Some(object) = model.as_object().filter(|object| !object.is_empty()) {
            let name = object.keys().nth(choice % object.len()).unwrap().clone();
            location.0.push(Step::Name(SmallBytes::new(name.as_bytes())));
            model = &mut model[name];
        }
    }
    (model, location)
}

fn merge(model: &mut Model, patch: &Model) {
    let Some(patch) = patch.as_object() else { return *model = patch.clone() };
    if !model.is_object() {
        *model = json!({});
    }
    for (name, value) in patch {
        match value.is_null() {
            true => drop(model.as_object_mut().unwrap().remove(name)),
            false => merge(&mut model[name], value),
        }
    }
}

fn change_both(
    json: &mut Json,
    model: &mut Model,
    choices: &[usize],
    kind: usize,
    at: usize,
    new: &Model,
) {
    let (target, mut location) = descend(model, choices);
    let added = [parsed(&new.to_string())];
    let value = added[0].root();
    let change = match (kind, &mut *target) {
        (0..3, Model::Array(items)) => {
            let at = at % (items.len() + 1);
            items.insert(at, new.clone());
            Change::InsertElements(at, &added)
        }
        (3, Model::Array(items)) if !items.is_empty() => {
            let at = at % items.len();
            items.remove(at);
            Change::RemoveElement(at)
        }
        (4, Model::Array(items)) => {
            let kept = at % (items.len() / 2 + 1)..items.len() - at / 7 % (items.len() / 2 + 1);
            *items = items[kept.clone()].to_vec();
            Change::KeepElements(kept)
        }
        (0..3, Model::Object(members)) => {
            members.insert("added".into(), new.clone());
            Change::AddMember(b"added", value)
        }
        (3..5, Model::Object(members)) if !members.is_empty() => {
            let name = members.keys().nth(at % members.len()).unwrap().clone();
            members.remove(&name);
            location.0.push(Step::Name(SmallBytes::new(name.as_bytes())));
            Change::Remove
        }
        (0..5, Model::String(string)) => {
            string.push_str("appended");
            Change::AppendText(b"appended")
        }
        (5, _) => {
            merge(target, new);
            Change::Merge(value)
        }
        _ => {
            *target = new.clone();
            Change::Replace(value)
        }
    };
    json.apply(&location, &change);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn edits_agree_with_a_tree_and_leave_clones_alone(
        mut model in value(),
        edits in prop::collection::vec(
            (prop::collection::vec(0..5000_usize, 0..4), 0..7_usize, 0..5000_usize, prop_oneof![number(), value()]),
            0..12,
        ),
    ) {
        let mut json = parsed(&model.to_string());
        for (choices, kind, at, new) in edits {
            let (clone, before) = (json.clone(), model.clone());
            change_both(&mut json, &mut model, &choices, kind, at, &new);
            prop_assert_eq!(&model_of(json.root()), &model);
            prop_assert_eq!(model_of(clone.root()), before);
        }
        let loaded = cbor::decode(&encoded(json.root())).unwrap();
        prop_assert_eq!(model_of(loaded.root()), model);
        prop_assert_eq!(encoded(loaded.root()), encoded(json.root()));
    }

    #[test]
    fn a_double_near_a_single_is_kept_exactly(single in any::<f32>(), scale in -50..25, distance in -3..3_i64) {
        let near = f64::from(single % 2.0) * 2_f64.powi(scale);
        let float = f64::from_bits(near.to_bits().wrapping_add_signed(distance));
        prop_assume!(float.is_finite());
        let mut bytes = Vec::new();
        let packing = packing::Packing::pack(&[Number::Float(float)], Cell::F64, &mut bytes);
        prop_assert_eq!(packing.read(&bytes).as_f64().to_bits(), float.to_bits());
    }

    #[test]
    fn a_decimal_is_printed_alike_in_an_array_and_alone(digits in any::<i32>(), shift in 0..31, places in 0..10) {
        let float = f64::from(digits >> shift) / 10_f64.powi(places);
        let alone = printed(JsonRef::Number(Number::Float(float), None));
        prop_assert_eq!(printed(parsed(&format!("[0.1,{alone}]")).root()), format!("[0.1,{alone}]"));
    }

    #[test]
    fn damaged_cbor_is_refused_or_gives_a_sound_document(model in value(), at in any::<usize>(), byte in any::<u8>()) {
        let mut bytes = encoded(parsed(&model.to_string()).root());
        let at = at % bytes.len().min(40);
        bytes[at] = byte;
        if let Ok(json) = cbor::decode(&bytes) {
            prop_assert!(Json::parse(printed(json.root()).as_bytes(), None).is_ok());
        }
    }
}

#[test]
fn an_array_takes_the_narrowest_type_in_the_order_of_its_elements() {
    let cases = [
        ("[1,127]", Some(Cell::I8)),
        ("[200,1]", Some(Cell::U8)),
        ("[1,200]", Some(Cell::I16)),
        ("[200,40000]", Some(Cell::U16)),
        ("[4000000000,-1]", Some(Cell::I64)),
        ("[200,18446744073709551615]", Some(Cell::U64)),
        ("[1,18446744073709551615]", None),
        ("[0.5,1.0]", Some(Cell::F16)),
        ("[0.5,131072.0]", Some(Cell::F32)),
        ("[0.5,0.1]", Some(Cell::F64)),
        ("[1,0.5]", None),
    ];
    for (text, cell) in cases {
        assert_eq!(parsed(text).root().as_array().unwrap().cell(), cell, "{text}");
    }
}

#[test]
fn doubles_take_only_the_bytes_that_they_need() {
    let bytes_each = |number: fn(f64) -> f64| {
        let numbers: Vec<_> = (1..=10_240).map(|n| number(f64::from(n).sin())).collect();
        parsed(&json!(numbers).to_string()).heap_size() / numbers.len()
    };
    assert_eq!(bytes_each(|sine| (sine * 1e6).round() / 1e6), 4);
    assert_eq!(bytes_each(|sine| f64::from(sine as f32)), 4);
    assert_eq!(bytes_each(|sine| sine), 8);
}

#[test]
fn the_deepest_document_and_path_need_little_stack() {
    let work = || {
        let filler = "x".repeat(3000);
        let text = format!("{}\"{filler}\"{}", r#"{"a":["#.repeat(63), "]}".repeat(63));
        let mut json = parsed(&text);
        assert_eq!(printed(cbor::decode(&encoded(json.root())).unwrap().root()), text);
        let path = format!(
            "$..[?{}@=~'{}x{}'{}]",
            "(".repeat(63),
            "(".repeat(99),
            ")".repeat(99),
            ")".repeat(63)
        );
        let found = Path::parse(path.as_bytes()).unwrap().locate(json.root(), |_| true).unwrap();
        let clone = json.relocated();
        json.apply(found[0].as_ref().unwrap(), &Change::Replace(JsonRef::Null));
        assert!(!json.root().is_same_as(clone.root()));
    };
    std::thread::Builder::new().stack_size(32 << 10).spawn(work).unwrap().join().unwrap();
}
