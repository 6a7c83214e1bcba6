//! Patterns as `SCAN` reads them. The crates for globs give `/` and braces a meaning, and keys have both.

pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let (mut pattern, mut text, mut retry) = (pattern, text, None);
    loop {
        if let [b'*', rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, text)));
            continue;
        }
        let Some((&byte, text_rest)) = text.split_first() else { return pattern.is_empty() };
        (pattern, text) = match (after_match(pattern, byte), retry) {
            (Some(rest), _) => (rest, text_rest),
            // The last star takes one more byte.
            (None, Some((after_star, from))) => *retry.insert((after_star, &from[1..])),
            (None, None) => return false,
        };
    }
}

/// The rest of the pattern, if its first item matches `byte`.
fn after_match(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_match, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (is_in, rest) = in_class(class, byte);
            (!is_in, rest)
        }
        [b'[', class @ ..] => in_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    is_match.then_some(rest)
}

fn in_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut is_in = false;
    loop {
        let (one, other, rest) = match class {
            [b'\\', only, rest @ ..] => (only, only, rest),
            [b']', rest @ ..] | rest @ [] => return (is_in, rest),
            [one, b'-', other, rest @ ..] => (one, other, rest),
            [only, rest @ ..] => (only, only, rest),
        };
        is_in |= (one.min(other)..=one.max(other)).contains(&&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn stars_classes_and_escapes_match_as_in_scan() {
        let matches = |pattern: &str, text: &str| super::matches(pattern.as_bytes(), text.as_bytes());
        for (pattern, yes, no) in [
            ("*", "a/{b}", None),
            ("t?:*-1", "t7:2027-1-1", Some("t7:2027-12")),
            ("[a-c][^0-4]*x*", "b5yxx", Some("b4x")),
            ("{s}\\*[\\]]", "{s}*]", Some("{s}a]")),
        ] {
            assert!(matches(pattern, yes) && no.is_none_or(|no| !matches(pattern, no)), "{pattern}");
        }
        assert!(!matches(&"*a".repeat(100), &"a".repeat(99)));
    }
}
