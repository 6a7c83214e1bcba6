//! The names of the keys that a call uses, which in a cluster must share the template's slot.

use super::error::{Result, invalid};

pub const TOKENS: &[u8] = b"seqno:once:";

fn has_braces(template: &[u8]) -> bool {
    memchr::memchr2(b'{', b'}', template).is_some()
}

/// Refuses a template with braces unless they make a hash tag that every rendering keeps.
fn check_tag(template: &[u8]) -> Result<()> {
    let tag = memchr::memchr(b'{', template)
        .map(|open| &template[open + 1..])
        .and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]));
    match tag {
        Some(tag) if tag.contains(&b'%') => Err(invalid!(
            "template has a field inside its hash tag, so its cluster slot would change: move the field out of the braces"
        )),
        Some([_, ..]) => Ok(()),
        _ => Err(invalid!(
            "template has a stray or empty brace, so no key can share its cluster slot: remove it, or make a hash tag like {{shop7}}"
        )),
    }
}

/// The counter's key: the prefix, or else what this writes into `room`.
pub fn counter<'a>(room: &'a mut Vec<u8>, prefix: &'a [u8], template: &[u8], cluster: bool) -> Result<&'a [u8]> {
    if prefix.starts_with(TOKENS) {
        return Err(invalid!("template starts with seqno:once:, which is kept for ONCE tokens: choose another prefix"));
    }
    if !cluster || prefix == template {
        return Ok(prefix);
    }
    if has_braces(template) {
        return check_tag(template).map(|()| prefix);
    }
    room.clear();
    for part in [prefix, b"{", template, b"}"] {
        room.extend_from_slice(part);
    }
    Ok(room)
}

/// Writes a token's key. The template's length keeps the templates and tokens of two calls from running together.
pub fn token(key: &mut Vec<u8>, template: &[u8], token: &[u8], cluster: bool) -> Result<()> {
    let tagged = has_braces(template);
    if tagged && cluster {
        check_tag(template)?;
    }
    let (open, close): (&[u8], &[u8]) = if tagged { (b":", b":") } else { (b"{", b"}:") };
    key.clear();
    for part in [TOKENS, itoa::Buffer::new().format(template.len()).as_bytes(), open, template, close, token] {
        key.extend_from_slice(part);
    }
    Ok(())
}
