//! The heap that arguments take, whatever their shape.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::*;

thread_local!(static CURRENT_AND_PEAK: Cell<(isize, isize)> = const { Cell::new((0, 0)) });

/// Counts for each thread. A block that grows counts twice while it moves.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    let (current, peak) = CURRENT_AND_PEAK.get();
    CURRENT_AND_PEAK.set((current + change, peak.max(current + change)));
}

// SAFETY: each call goes to the system's allocator as it is.
#[expect(unsafe_code, reason = "an allocator has no safe form")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }
}

/// A list that keeps no item, so that the function's own value takes no memory.
struct Dropped<T>(std::marker::PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Dropped<T> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Nothing<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Deserialize<'de> for Nothing<T> {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                T::deserialize(from).map(|_| Self(Default::default()))
            }
        }
        Vec::<Nothing<T>>::deserialize(from).map(|_| Self(Default::default()))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Row {
    #[serde(alias = "n")]
    #[schemars(range(max = 9))]
    a_rather_long_name: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
struct Typed {
    count: Option<u8>,
    order: Option<Order>,
    shape: Option<Shape>,
    #[schemars(with = "Option<Vec<u64>>")]
    ids: Option<Dropped<u64>>,
    #[schemars(with = "Option<Vec<Row>>")]
    rows: Option<Dropped<Row>>,
}

/// `outline` with `@` replaced by about `size` bytes of `unit`, in which `#` is a counter.
fn message(template: &str, unit: &str, size: usize) -> String {
    let mut filling = String::new();
    for counter in 0.. {
        filling += &unit.replace('#', &format!("{counter}"));
        if filling.len() > size {
            break;
        }
    }
    template.replace('@', &filling)
}

/// The message and all else stay under five times the message. The first shape, which takes the
/// most, is also tried at ten times the size.
fn assert_bounded_memory<T: DeserializeOwned>(input: &Input, shapes: &[(&str, &str, bool)]) {
    // The first call prepares the schema.
    drop(input.decode::<T>(r#"{"other":1}"#, DecodeOptions::FORM));
    for (index, (template, unit, is_accepted)) in shapes.iter().enumerate() {
        for size in [135_000, 1_350_000]
            .into_iter()
            .take(if index == 0 { 2 } else { 1 })
        {
            let raw = message(template, unit, size);
            CURRENT_AND_PEAK.set((0, 0));
            let outcome = input.decode::<T>(&raw, DecodeOptions::FORM).map(drop);
            let ratio = 1.0 + CURRENT_AND_PEAK.get().1 as f64 / raw.len() as f64;
            println!("{ratio:.2} for {size} bytes of {unit} in {template}");
            assert!(
                ratio < 5.0,
                "{ratio} for {size} bytes of {unit} in {template}"
            );
            assert_eq!(
                outcome.is_ok(),
                *is_accepted,
                "{template} {unit}: {outcome:?}"
            );
        }
    }
}

const NESTED: &str = r#"{"":{"":[[[{}]]]}},"#;

#[test]
fn wrong_arguments_take_little_memory() {
    let shapes = [
        (r#"{"count":{@"":0}}"#, r#""":0,"#, false),
        (r#"{"count":[@0]}"#, NESTED, false),
        (r#"{"count":"@"}"#, "\x7f\x7f\x7f\x7f", false),
        (r#"{"order":"\n@"}"#, "aaaaaaaa", false),
        (r#"{"shape":{"kind":"label","text":[@0]}}"#, NESTED, false),
        (r#"{"shape":{"kind":"empty","other":[@0]}}"#, NESTED, false),
        (r#"{"ids":[@0]}"#, "1e15,", false),
    ];
    assert_bounded_memory::<Typed>(&input::<Typed>(), &shapes);
}

#[test]
fn coerced_and_ignored_arguments_take_little_memory() {
    let shapes = [
        (r#"{"shape":"{@\"kind\":\"empty\"}"}"#, r#"\"\":0,"#, true),
        (r#"{"other":[@0]}"#, NESTED, true),
        (r#"{@"count":"1"}"#, r##""#":0,"##, true),
        (r#"{"rows":[@{}]}"#, r#"{"n":1},"#, true),
        (r#"{"ids":"[@\n0]"}"#, "1e3,", true),
    ];
    assert_bounded_memory::<Typed>(&input::<Typed>(), &shapes);
}

#[test]
fn a_flattened_struct_buffers_nothing_that_it_would_drop() {
    let shapes = [
        (r#"{"query":"","other":[@0]}"#, NESTED, false),
        (r#"{"query":[@0],"query":""}"#, NESTED, false),
        (r#"{"query":"","x":[@0]}"#, NESTED, false),
    ];
    type Flattened = Flat<One<Option<BTreeMap<String, u8>>>>;
    assert_bounded_memory::<Flattened>(&input::<Flattened>(), &shapes);
}

#[test]
fn validation_takes_little_memory() {
    let schema = json!({
        "properties": {
            "set": {"uniqueItems": true},
            "listed": {"enum": [[1], {"a": 1}]},
            "tree": {"$ref": "#/$defs/tree"},
        },
        "$defs": {"tree": {"oneOf": [
            {"type": "array", "items": {"$ref": "#/$defs/tree"}},
            {"type": "object", "unevaluatedProperties": {"$ref": "#/$defs/tree"}},
        ]}},
    });
    let shapes = [
        (r#"{"set":[@0]}"#, "#,", false),
        (r#"{"set":[@0]}"#, "0,", false),
        (r#"{"listed":[@0]}"#, NESTED, false),
        (r#"{"tree":[@{}]}"#, NESTED, true),
    ];
    assert_bounded_memory::<IgnoredAny>(&Input::from_schema(into_object(schema)).unwrap(), &shapes);
}
