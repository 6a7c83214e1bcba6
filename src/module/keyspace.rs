//! Reading counters' keys.

use crate::host::key::{Access, Key, Value};
use crate::host::{Context, Text};
use crate::rule::Name;
use crate::serial::counter::parse_stored;
use crate::serial::error::{Code, Quoted, Result, invalid};

#[inline(always)]
pub fn read(key: &Key, name: &Text) -> Result<Option<i64>> {
    const MEND: &str = "choose another template, or delete the key";
    match key.value() {
        Value::Missing => Ok(None),
        Value::Bytes(bytes) => parse_stored(bytes).map(Some).ok_or_else(|| {
            invalid!("the template's key {} does not hold a whole number of 0 or more: {MEND}", Quoted(name.bytes()))
        }),
        Value::OtherType => {
            Err(Code::WrongType.because(format!("the template's key {} is not a string: {MEND}", Quoted(name.bytes()))))
        }
    }
}

/// The value and the expiry of a key in the selected database, if it holds a counter.
pub fn counter_value(context: &Context, name: &Text) -> Option<(i64, Option<i64>)> {
    let key = Key::open(context, name, Access::Read);
    let Value::Bytes(bytes) = key.value() else { return None };
    Some((parse_stored(bytes)?, key.expiry()))
}

/// The value of a mark's key, in whichever database it is.
pub fn value_of(context: &Context, name: Name) -> Option<i64> {
    let selected = context.database();
    let is_there = !name.key.is_empty() && context.select(name.database);
    let value = is_there.then(|| counter_value(context, &Text::new(name.key))).flatten();
    context.select(selected);
    value.map(|(value, _)| value)
}
